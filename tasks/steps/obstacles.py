"""What a step's code shows of why it could not run from a copy, even in a branch that no trial takes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from prefect_pulse.policy.patches import Patch
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import code_files, is_code, own_code, source_of

_WORD = re.compile(r"(?<![\w:/.~}>)*-])[\w./~-]{1,300}")
_HOME = re.compile(r"""expanduser|\.home\(\)|homedir|\$\{?HOME\b|["']HOME["']|XDG_|gettempdir|(?<![\w])~/""")
_UPWARD = re.compile(r"__file__\)(?:\.resolve\(\))?(?:((?:\.parent\b)+)|\.parents\[(\d)\])")
_SYSTEM = re.compile(r"/(?:usr|bin|sbin|lib\w*|etc|dev|proc|sys)(?:/|$)|.*/bin/[\w.]+$")
_MOST_SCRIPTS = 200


def in_the_code(step: Step, setting: Setting, patch: Patch) -> Iterator[str]:
    """The sandbox has nothing outside the folder, so a file there would just seem not to exist."""
    folder = setting.workflow.folder
    texts = _scripts(step, folder) | patch.after(folder)
    if any(setting.secrets.redact(text) != text for text in texts.values()):
        yield "its code holds something like a credential, which is blanked in the sandbox"
    given = [step.run or "", *map(str, setting.params_of(step).values())]
    given += setting.secrets.settings(step.variables).values()
    if any(_reaches_out(text, folder, name) for name, text in [*texts.items(), *(("", text) for text in given)]):
        yield "it may use a file outside the folder, which the sandbox does not have"


def _scripts(step: Step, folder: Path) -> dict[str, str]:
    """Those that it runs, and those that they name in turn, as a shell script does."""
    names, texts = own_code(step, folder), {}
    for name in names:  # grows as it is read
        texts[name] = source_of(folder / name)
        words = (word for word in _WORD.findall(texts[name]) if is_code(word) and len(names) < _MOST_SCRIPTS)
        for path in (path for word in words for path in _meanings(word, folder, name)):
            if path.is_relative_to(folder) and os.path.isfile(path):  # noqa: PTH113 - Path's own raises for a long name
                called = code_files(Step(id="called", run=f"./{path.relative_to(folder)}"), folder)
                names += [it for it in called if it not in names]
    return texts


def _reaches_out(text: str, folder: Path, script: str) -> bool:
    depth = len(Path(script).parts)
    climbs = (len(steps) // len(".parent") or int(index) + 1 for steps, index in _UPWARD.findall(text))
    return bool(_HOME.search(text)) or any(up > depth for up in climbs) or _names_a_place_outside(text, folder, script)


def _names_a_place_outside(text: str, folder: Path, file: str) -> bool:
    words = {word for word in _WORD.findall(text) if word.startswith(("/", "..", "~/")) and word.strip("/.")}
    paths = (path for word in words for path in _meanings(os.path.expanduser(word), folder, file))  # noqa: PTH111
    outside = (path for path in paths if not path.is_relative_to(folder) and not _SYSTEM.match(str(path)))
    return any(os.path.lexists(it) or (len(it.parts) > 3 and os.path.lexists(it.parent)) for it in outside)


def _meanings(word: str, folder: Path, script: str) -> list[Path]:
    """From the folder, or from beside the script."""
    return [Path(os.path.normpath(start / word)) for start in (folder, (folder / script).parent if script else folder)]
