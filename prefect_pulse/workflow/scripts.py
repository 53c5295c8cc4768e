"""Which files a step's commands run, as far as their text shows."""

import os
import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, groupby
from pathlib import Path, PurePosixPath

from prefect_pulse.workflow.paths import MAX_PATH
from prefect_pulse.workflow.plan import Step

_INTERPRETER = re.compile(r"(python[\d.]*|(ba|z|da)?sh|node|ruby|perl|php|Rscript)$")
_PREAMBLE = re.compile(r"(\w+=.*|env|exec|time|nice|uv|poetry|pipenv|run)$")
_SCRIPT_SUFFIXES = {".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".php", ".R"}
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+\(?([\w., \t]+)", re.MULTILINE)
_MAX_SOURCE_BYTES = 1_000_000


def entry_files(step: Step, folder: Path) -> list[str]:
    """The prompt and the scripts that must exist for the step and its checks to start."""
    commands = filter(None, (step.run, *step.checks, step.verify))
    scripts = [script for command in commands for script in _scripts_in(command, folder)]
    return list(dict.fromkeys([step.prompt, *scripts] if step.prompt else scripts))


def code_files(step: Step, folder: Path) -> list[str]:
    """The entry files that exist, and the folder's own Python modules that they import."""
    found = [name for name in entry_files(step, folder) if _is_file(folder / name)]
    for name in found:  # grows as it is read
        if name.endswith(".py"):
            found.extend(module for module in _imported_by(name, folder) if module not in found)
    return found


def own_code(step: Step, folder: Path) -> list[str]:
    """The step's prompt and scripts, without those that only check it."""
    return code_files(step.model_copy(update={"checks": [], "verify": None}), folder)


def checks_of(step: Step) -> Step:
    """The step with nothing left to run but its checks and its verify command."""
    return step.model_copy(update={"run": None, "prompt": None})


def interpreter_of(step: Step) -> str:
    """The Python that its command names, or else the one on its path."""
    words = (word for words in _simple_commands(step.run or "") for word in words)
    return next((word for word in words if re.fullmatch(r"python[\d.]*", PurePosixPath(word).name)), "python3")


def is_code(name: str) -> bool:
    return PurePosixPath(name).suffix in _SCRIPT_SUFFIXES


def source_of(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_MAX_SOURCE_BYTES).decode(errors="replace")


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path's own raises for a name that is too long


def _scripts_in(command: str, folder: Path) -> Iterator[str]:
    directory, outer = "", []
    for words in _simple_commands(command):
        match list(dropwhile(_PREAMBLE.match, words)):
            case ["("]:
                outer.append(directory)
            case [")"] if outer:
                directory = outer.pop()
            case ["cd", target] if len(directory) < MAX_PATH:
                directory = str(PurePosixPath(directory, target))
            case [program, "-m", module, *_] if _is_interpreter(program):
                yield from _module_files(module, folder, directory)
            case [program, *arguments]:
                script = _script(program, arguments)
                if script and not re.search(r"[$*?~`]", directory + script):
                    yield os.path.normpath(PurePosixPath(directory, script))


def _simple_commands(command: str) -> Iterator[list[str]]:
    """The words of each command, and each character of an operator alone. A here-document ends the search."""
    lexer = shlex.shlex(command.replace("\\\n", " ").partition("<<")[0], posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    try:
        words = list(lexer)
    except ValueError:  # an open quote: the shell will say so when the step runs
        return
    for is_operator, group in groupby(words, key=lambda word: bool(word) and not word.strip("();|&\n")):
        run = list(group)
        yield from map(list, "".join(run)) if is_operator else [run]


def _is_interpreter(program: str) -> bool:
    return bool(_INTERPRETER.match(PurePosixPath(program).name))


def _script(program: str, arguments: list[str]) -> str | None:
    if not _is_interpreter(program):
        is_own_program = "/" in program and not program.startswith("/")
        return program if is_own_program or PurePosixPath(program).suffix in _SCRIPT_SUFFIXES else None
    first = next((word for word in arguments if word in ("-c", "-e") or not word.startswith("-")), "")
    return first if PurePosixPath(first).suffix in _SCRIPT_SUFFIXES else None


def _module_files(module: str, folder: Path, directory: str) -> list[str]:
    base = str(PurePosixPath(directory, *module.split(".")))
    return [name for name in (f"{base}.py", f"{base}/__init__.py", f"{base}/__main__.py") if _is_file(folder / name)]


def _imported_by(script: str, folder: Path) -> list[str]:
    modules = []
    for package, names in _IMPORT.findall(source_of(folder / script)):
        modules += [package, *(f"{package}.{name.split()[0]}" for name in names.split(",") if name.strip())]
    roots = {"", str(PurePosixPath(script).parent)}
    return sorted(
        {
            name
            for module in modules
            if module.strip(".")
            for root in roots
            for name in _module_files(module, folder, root)
        }
    )
