"""The file system that a sandbox sees, as bubblewrap's arguments. It starts empty, and only what is named is added."""

import os
from collections.abc import Container, Iterable
from pathlib import Path

from prefect_pulse.settings import settings
from prefect_pulse.tasks.sandbox import limits
from prefect_pulse.tasks.sandbox.interpreters import PARTS

_ROOT = "bin sbin lib lib32 lib64"
_ETC = (
    "alternatives ld.so.cache localtime timezone os-release services protocols mime.types locale.alias fonts "
    "ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates crypto-policies pki/ca-trust pki/tls/cert.pem "
    "pki/tls/certs/ca-bundle.crt pki/tls/openssl.cnf python3* java* R ImageMagick*"
)
_TOKEN_FILES = ("pip.conf", "uv.toml", ".condarc", ".npmrc", ".env", "node_modules/npm/npmrc")
_MOST_LINKS = 40


def private_home() -> Path:
    """Empty, but where the real one is, so that ~ leads to the folder and the interpreter as it does outside."""
    return Path.home() if len(Path.home().parts) > 1 and Path.home().is_absolute() else Path("/home/pulse")


class Mounts:
    def __init__(self, copy: Path, origin: Path, wanted: Iterable[Path]) -> None:
        """`wanted` are shown read-only, as the system is, each under the name that it has outside."""
        self._copy = copy
        self._links: dict[Path, str] = {}
        self.origin, home = self._follow(origin), self._follow(private_home())
        self._hidden = {home, settings().home.expanduser().resolve(), self.origin, *_repositories_around(self.origin)}
        paths = {self._follow(path) for path in (*_system(), *wanted) if os.access(path, os.F_OK)}
        paths -= {*self._hidden, Path("/")}
        self._shown = {path: path for path in paths if _holder(path, paths | self._hidden) not in paths}
        """What is read-only at each place."""
        self._empty = {path: 4096 for path in self._hidden if path.exists() and _holder(path, self._shown)}
        self._empty |= dict.fromkeys((Path("/tmp"), Path("/dev/shm"), home), limits.TEMPORARY_BYTES)
        """The size of the empty folder at each place."""
        self._show_linked_libraries()

    def show(self, file: Path, at: str | Path) -> None:
        self._shown[Path(at)] = file

    def has_all_of(self, folder: Path) -> bool:
        """Otherwise it is there only as the way to something else, or as an empty one of its own."""
        return _holder(folder / "any", {*self._shown, *self._empty}) in self._shown

    def token_files(self) -> list[Path]:
        """Settings of package managers that lie inside what is shown."""
        files = (place / name for place, source in self._shown.items() if source.is_dir() for name in _TOKEN_FILES)
        return [file for file in files if os.access(file, os.R_OK) and file.is_file() and not file.is_symlink()]

    def arguments(self) -> list[str]:
        places = {place: ["--size", str(size), "--tmpfs"] for place, size in self._empty.items()}
        places |= {place: ["--ro-bind", str(source)] for place, source in self._shown.items()}
        places[self.origin] = ["--bind", str(self._copy)]
        in_copy = [place for place in places if _holder(place, places) == self.origin]
        for place in (place for place in in_copy if not self._make_mount_point(place)):
            del places[place]
        for link, target in self._links.items():
            if link not in places and _holder(link, places) in (None, *self._empty.keys() - {self.origin}):
                places[link] = ["--symlink", target]
        outermost_first = [word for place in sorted(places) for word in (*places[place], str(place))]
        sealed = [word for place in ("/proc", "/dev", "/") for word in ("--remount-ro", place)]
        return ["--proc", "/proc", "--dev", "/dev", *outermost_first, *sealed, "--chdir", str(self.origin)]

    def _follow(self, path: Path, depth: int = 0) -> Path:
        """The real path. Each link on the way is noted, so that the same name leads there inside."""
        real = Path("/")
        for part in path.absolute().parts[1:]:
            real = real.parent if part == ".." else real / part
            if depth < _MOST_LINKS and os.path.islink(real):  # noqa: PTH114 (Path's raises where it may not look)
                self._links[real] = str(real.readlink())
                real = self._follow(real.parent / self._links[real], depth + 1)
        return real

    def _show_linked_libraries(self) -> None:
        """A .venv may be a link to elsewhere. The copy has no such link, so what it leads to is mounted there."""
        for link in [link for link in self._links if _holder(link, {*self._shown, self.origin}) == self.origin]:
            real = link.resolve()
            if real in self._shown and any(path.is_relative_to(real) for path in self._hidden):
                del self._shown[real]
            elif real in self._shown:
                self._shown[link] = real

    def _make_mount_point(self, place: Path) -> bool:
        """Through no link that a command has left. Never for a file, which would pass for one that it wrote."""
        if not place.is_dir():
            return False
        folder = self._copy
        for part in place.relative_to(self.origin).parts:
            folder /= part
            if folder.is_symlink() or folder.is_file():
                folder.unlink()
            folder.mkdir(exist_ok=True)
        return True


def _system() -> list[Path]:
    """Not all of /usr, since projects are kept in /usr/src and /usr/local, and tokens in /usr/local/etc."""
    return [
        *(Path("/", name) for name in _ROOT.split()),
        *(Path(root, part) for root in ("/usr", "/usr/local") for part in PARTS),
        *(path for name in _ETC.split() for path in Path("/etc").glob(name)),
    ]


def _repositories_around(origin: Path) -> list[Path]:
    return [folder for folder in origin.parents[:-1] if os.access(folder / ".git", os.F_OK)]


def _holder(path: Path, places: Container[Path]) -> Path | None:
    """The nearest of these places that the path lies in."""
    return next((parent for parent in path.parents if parent in places), None)
