"""The file system that a sandbox sees, as bubblewrap's arguments. It starts empty, and only what is named is added."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from prefect_pulse.settings import settings
from prefect_pulse.tasks.sandbox import limits
from prefect_pulse.tasks.sandbox.interpreters import PARTS

_ETC = (
    "alternatives ld.so.cache localtime timezone os-release services protocols mime.types locale.alias fonts "
    "ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates crypto-policies pki/ca-trust pki/tls/cert.pem "
    "pki/tls/certs/ca-bundle.crt pki/tls/openssl.cnf python3* java* R ImageMagick* chromium.d"
)
_TOKEN_FILES = ("pip.conf", ".condarc", ".npmrc", "uv.toml", ".env", "node_modules/npm/npmrc")
_MOST_LINKS = 40


def private_home() -> Path:
    """Empty, but where the real one is, so that ~ leads to the folder and the interpreter as it does outside."""
    return Path.home() if len(Path.home().parts) > 1 and Path.home().is_absolute() else Path("/home/pulse")


def arguments(copy: Path, origin: Path, wanted: Iterable[Path], made: Mapping[str, Path], blank: Path) -> list[str]:
    """`wanted` are mounted read-only at their own paths, and `made` files at the paths given for them."""
    links: dict[Path, str] = {}
    origin, home = _follow(origin, links), _follow(private_home(), links)
    hidden = {home, settings().home.expanduser().resolve(), *_projects_around(origin)}
    shown = _outermost({_follow(path, links) for path in (*_system(), *wanted) if os.path.exists(path)}, hidden, origin)  # noqa: PTH110
    mounts = {path: ["--ro-bind", str(path)] for path in shown}
    mounts |= {path: ["--size", "4096", "--tmpfs"] for path in hidden if not shown.isdisjoint(path.parents)}
    mounts |= {
        path: ["--size", str(limits.TEMPORARY_BYTES), "--tmpfs"] for path in (Path("/tmp"), Path("/dev/shm"), home)
    }
    mounts |= {origin: ["--bind", str(copy)]}
    for link, target in links.items():
        if (holder := _holder(link, mounts)) == origin:
            if link.resolve() in shown:  # such as a .venv that is a link to elsewhere
                mounts[link] = ["--ro-bind", str(link.resolve())]
        elif holder not in shown and link not in mounts:
            mounts[link] = ["--symlink", target]
    mounts = {
        path: how for path, how in mounts.items() if _holder(path, mounts) != origin or _make_room(copy, path, origin)
    }
    for folder in [path for path, how in mounts.items() if how[0] == "--ro-bind"]:
        files = (folder / name for name in _TOKEN_FILES)
        mounts |= {file: ["--ro-bind", str(blank)] for file in files if os.path.isfile(file) and not file.is_symlink()}  # noqa: PTH113
    mounts |= {Path(path): ["--ro-bind", str(file)] for path, file in made.items()}
    in_order = [word for path in sorted(mounts) for word in (*mounts[path], str(path))]
    sealed = [word for path in ("/proc", "/dev", "/") for word in ("--remount-ro", path)]
    return ["--proc", "/proc", "--dev", "/dev", *in_order, *sealed, "--chdir", str(origin)]


def _system() -> list[Path]:
    """Not all of /usr, since projects are kept in /usr/src and /usr/local, and tokens in /usr/local/etc."""
    parts = [
        Path(root, part)
        for root in ("/", "/usr", "/usr/local")
        for part in PARTS
        if root != "/" or "bin" in part or "lib" in part
    ]
    return [*parts, *(path for name in _ETC.split() for path in Path("/etc").glob(name))]


def _projects_around(origin: Path) -> list[Path]:
    return [origin, *(folder for folder in origin.parents[:-1] if os.path.exists(folder / ".git"))]  # noqa: PTH110


def _outermost(paths: set[Path], hidden: set[Path], origin: Path) -> set[Path]:
    """Without those that another of them already shows, and without any that is itself to be hidden."""
    paths = paths - hidden - {Path("/")}
    return {path for path in paths if _holder(path, paths | hidden) not in paths}


def _holder(path: Path, mounted: Iterable[Path]) -> Path | None:
    return next((parent for parent in path.parents if parent in mounted), None)


def _follow(path: Path, links: dict[Path, str], depth: int = 0) -> Path:
    """The real path. Each link on the way is noted, so that the same name leads there inside."""
    real = Path("/")
    for part in path.absolute().parts[1:]:
        real = real.parent if part == ".." else real / part
        if depth < _MOST_LINKS and os.path.islink(real):  # noqa: PTH114
            links[real] = str(real.readlink())
            real = _follow(real.parent / links[real], links, depth + 1)
    return real


def _make_room(copy: Path, path: Path, origin: Path) -> bool:
    """Makes a mount point in the copy, through no link that a command left. A file would pass for one it wrote."""
    if not path.is_dir():
        return False
    for part in path.relative_to(origin).parts:
        copy /= part
        if copy.is_symlink() or copy.is_file():
            copy.unlink()
        copy.mkdir(exist_ok=True)
    return True
