"""The one way in which a command looks after patient data.

It hands `guard` what it is about to read, and writes through the result. Git then sees neither the one nor the other,
and whoever may not read all of the inputs cannot read the outputs.
"""

import os
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

from mrid.console import say
from mrid.errors import MridError
from mrid.git_exclusion import TABLES, GitRefusalError, hide_from_git

GROUP_AND_OTHERS = stat.S_IRWXG | stat.S_IRWXO

# Linux gives a POSIX access control list as an extended attribute: a version, then each entry's kind, rights and id.
ACCESS_LIST, DEFAULT_LIST = "system.posix_acl_access", "system.posix_acl_default"
LIST_VERSION, LIST_ENTRY = struct.pack("<I", 2), struct.Struct("<HHI")
USER, OWN_GROUP, GROUP, MASK, OTHERS = 0x02, 0x04, 0x08, 0x10, 0x20

Party = tuple[int, int]  # USER or GROUP, and its id


def guard(*inputs: object) -> "PatientData":
    """`inputs` are files and folders, or None. Anything else is data in memory, which only its owner may see."""
    return PatientData().add(*inputs)


class PatientData:
    def __init__(self) -> None:
        self._named: list[Path] = []
        self._listed: list[str] = []
        self._hidden_folders: tuple[str, ...] = ()
        self._is_in_memory = False

    def add(self, *inputs: object) -> "PatientData":
        self._is_in_memory |= any(not isinstance(one, Path | None) for one in inputs)
        paths = [one.absolute() for one in inputs if isinstance(one, Path) and os.access(one, os.F_OK)]
        paths = [path for path in dict.fromkeys(paths) if path not in self._named]
        self._named += paths
        seen = _hide_inputs(paths)
        for folder in filter(Path.is_dir, paths):
            real = folder.resolve()
            if not (real in seen or os.access(real / ".git", os.F_OK) or Path.cwd().is_relative_to(real)):
                self._hidden_folders += (f"{folder}/",)
            self.add_listed(
                folder, (file for file in folder.glob("[!.]*") if file.suffix.lower() in (*TABLES, ".json"))
            )
        return self

    def add_listed(self, folder: Path, names: Iterable[str | Path]) -> None:
        """Add a cohort's many files, by paths that start from `folder`. Git ignores the folders that they lie in."""
        start = folder.absolute()
        files = [os.path.join(start, name) for name in names]  # noqa: PTH118 (Path is slow)
        self._listed += files
        # A folder that was named, or that holds a named file, may hold the user's own work too.
        beside = [path / "*" if path.is_dir() else path for path in self._named]
        _hide_inputs(
            [Path(file) for file in files if "/../" in file or not file.startswith(self._hidden_folders)], beside
        )

    def check(self, output: Path, option: str) -> None:
        """Make its folder and try it now, so that no long work ends in a file that cannot be saved."""
        if output.exists() and any(map(output.samefile, self._named)):
            raise MridError(f"{option} {output} would overwrite the input. Choose another file.")
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=output.parent).close()
        except OSError as error:
            raise MridError(f"Cannot write {option} {output} ({error.strerror}). Choose another folder.") from None

    def prepare(self, output: Path, option: str) -> None:
        """Before any work, for an output that will hold patient data."""
        self.check(output, option)
        _hide_output(output)

    @contextmanager
    def writing(self, *outputs: Path) -> Iterator[None]:
        """These files or folders, which the block makes in one folder, are as private as the inputs."""
        for output in outputs:
            _hide_output(output)
        folder = next(filter(Path.is_dir, outputs[0].absolute().parents))
        bits = self._closed_bits(folder)
        try:
            with _creating_without(bits):
                yield
        finally:
            if _read_list(folder, DEFAULT_LIST):  # It took the place of the umask.
                for output in filter(Path.exists, outputs):
                    for path in (output, *output.rglob("*")):
                        _close(path, bits)

    def close(self, *folders: Path) -> list[Path]:
        """Make these folders as private as the inputs, with all that is in them. Returns those that were not."""
        bits = self._closed_bits(*folders)
        return [folder for folder in folders if _close(folder, bits)]

    def _closed_bits(self, *destinations: Path) -> int:
        """The mode bits of those who may not read all of the inputs, for copies in these folders."""
        parties = {party for folder in destinations for party in _behind_the_group_bits(folder)}

        @cache
        def unreachable(parent: Path) -> int:
            real = parent.resolve()
            return _denied(real, stat.S_IXOTH, parties) | (unreachable(real.parent) if real != real.parent else 0)

        closed = GROUP_AND_OTHERS * self._is_in_memory
        for path in chain(self._named, map(Path, self._listed)):
            if closed == GROUP_AND_OTHERS:
                break
            with suppress(OSError, ValueError):  # What cannot be found is not copied.
                closed |= _denied(path, stat.S_IROTH, parties)
                closed |= unreachable((path.resolve() if path.is_symlink() else path).parent)
        return closed


def as_private_as(folder: Path) -> AbstractContextManager[None]:
    """For work in a folder that `PatientData.close` may have closed, so that a file moved out of it stays closed."""
    return _creating_without(~folder.stat().st_mode & GROUP_AND_OTHERS if folder.exists() else 0)


def _hide_inputs(paths: list[Path], beside: list[Path] | None = None) -> list[Path]:
    """They are read even if git goes on seeing them: they may be public, or in somebody else's repository."""
    try:
        seen = hide_from_git(paths, beside)
    except GitRefusalError as error:
        say(f"Warning: {error}")
        return []
    if files := sum(map(Path.is_file, seen)):
        say(
            f"Warning: Git already tracks {files:,} of the files to be read. Keep patients' out with `git rm --cached`."
        )
    return seen


def _hide_output(output: Path) -> None:
    if hide_from_git([output]):
        raise MridError(f"Git tracks {output.name}, which would hold patient data. Choose another name.")


@contextmanager
def _creating_without(bits: int) -> Iterator[None]:
    """No file or folder made in the block, by this process or its children, gets these mode bits."""
    before = os.umask(GROUP_AND_OTHERS)
    os.umask(before | bits)
    try:
        yield
    finally:
        os.umask(before)


def _behind_the_group_bits(folder: Path) -> set[Party]:
    """Whom the group bits let into `folder` and its new files. Under a list, they cap the rights of all it names."""
    status = folder.stat()
    entries = chain(_read_list(folder, ACCESS_LIST), _read_list(folder, DEFAULT_LIST))
    named = {(kind, who) for kind, rights, who in entries if rights and kind in (USER, GROUP)}
    return {(GROUP, status.st_gid if status.st_mode & stat.S_ISGID else os.getegid()), *named}


def _denied(path: Path, need: int, parties: set[Party]) -> int:
    """The mode bits that a copy must lack. `need` is a bit of the others' part of a mode.

    Anyone may be in any group, so a party is let in only if all may be, or if `path` lets it in by name.
    """
    status = path.stat()
    may: dict[Party, bool] = {}
    for kind, rights, who in _read_list(path, ACCESS_LIST) or [(OWN_GROUP, need, 0)]:
        if kind in (USER, OWN_GROUP, GROUP):
            party = (GROUP, status.st_gid) if kind == OWN_GROUP else (kind, who)
            may[party] = may.get(party) or bool(rights & need & status.st_mode >> 3)
    if status.st_mode & need and all(may.values()):
        return 0
    # A user's own entry comes before those of their groups.
    bars_a_user = not all(allowed for (kind, _), allowed in may.items() if kind == USER)
    may |= {(USER, status.st_uid): True, (USER, os.geteuid()): True}
    are_let_in = all(may.get(party) and not (bars_a_user and party[0] == GROUP) for party in parties)
    return stat.S_IRWXO if are_let_in else GROUP_AND_OTHERS


def _close(path: Path, bits: int) -> bool:
    """Take these bits from its mode, and from what a folder hands down. Returns whether the mode had any."""
    if entries := _read_list(path, DEFAULT_LIST):
        group_bits = MASK if any(kind == MASK for kind, _, _ in entries) else OWN_GROUP
        lost = {group_bits: bits >> 3, OTHERS: bits & stat.S_IRWXO}
        packed = (LIST_ENTRY.pack(kind, rights & ~lost.get(kind, 0), who) for kind, rights, who in entries)
        with suppress(PermissionError):  # In a colleague's folder, the mode is enough to keep the others out.
            os.setxattr(path, DEFAULT_LIST, LIST_VERSION + b"".join(packed))
    if (mode := stat.S_IMODE(path.stat().st_mode)) & bits:
        path.chmod(mode & ~bits)
    return bool(mode & bits)


def _read_list(path: Path, name: str) -> list[tuple[int, int, int]]:
    """Empty if the file, its file system or the operating system has none."""
    with suppress(OSError, AttributeError):
        return list(LIST_ENTRY.iter_unpack(os.getxattr(path, name)[len(LIST_VERSION) :]))
    return []
