"""Find KEEL's partitions, `name-5-1tra.dat` and so on, in files, folders and zips."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

# A name that starts with a dot is no table: macOS adds such files to a zip.
PARTITION = re.compile(r"(?P<prefix>(?!\.).*?)(?P<number>\d+)(?P<side>tra|tst)\.dat")
SIDES = ("tra", "tst")  # KEEL's endings for training and test files
# A zip is refused if its partitions unpack to more bytes than this: it could fill the
# disk.
MAX_UNPACKED = 2**31
# This matches the number of folds at the end of a prefix, such as -5- in yeast4-5-.
_N_FOLDS = re.compile(r"([-_]\d+)?[-_]?$")


class PartitionFiles(NamedTuple):
    """Files in one folder whose names differ only in their number and side."""

    folder: Path
    prefix: str
    files: list[Path]

    @property
    def set_name(self) -> str:
        """The data set's name, as the files give it."""
        return _N_FOLDS.sub("", self.prefix, count=1)

    def in_pairs(self) -> list[Path]:
        """Return each training file followed by its test file, by their numbers."""
        matches = (PARTITION.fullmatch(path.name) for path in self.files)
        numbers = sorted({match["number"] for match in matches if match}, key=int)
        names = [f"{self.prefix}{n}{side}.dat" for n in numbers for side in SIDES]
        paths = [self.folder / name for name in names]
        for path in paths:
            if path not in self.files:
                raise ValueError(
                    f"{self.files[0]} is one of a data set's KEEL partitions, and "
                    f"{path.name} is not among them; give every pair, or their folder"
                )
        return paths


def is_collection(path: Path) -> bool:
    """Tell whether a path is a folder or a zip, which may hold partitions."""
    return path.is_dir() or (path.suffix.lower() == ".zip" and path.is_file())


def group_files(paths: Iterable[Path]) -> list[PartitionFiles]:
    """Sort the partitions among `paths` into their data sets."""
    groups = defaultdict(list)
    for path in paths:
        if match := PARTITION.fullmatch(path.name):
            groups[path.parent, match["prefix"]].append(path)
    return [PartitionFiles(*key, files) for key, files in groups.items()]


@contextmanager
def sets_in(path: Path) -> Iterator[dict[str, PartitionFiles]]:
    """Give the data sets of a folder or a zip, by name.

    A zip is unpacked into a temporary folder, which is removed on leaving the context.
    """
    if path.is_dir():
        yield _by_name(path, given=path)
        return
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, path.stem)
        _unpack(path, folder)
        yield _by_name(folder, given=path)


def _by_name(folder: Path, given: Path) -> dict[str, PartitionFiles]:
    """Name each set by its own folder; if it shares that with others, by its files."""
    file_sets = group_files(sorted(folder.glob("*.dat")))
    file_sets = file_sets or group_files(sorted(folder.rglob("*.dat")))
    if not file_sets:
        raise ValueError(
            f"{given} should hold KEEL partitions (name-5-1tra.dat, name-5-1tst.dat, "
            "...), but has none; name other tables file by file"
        )
    folders = [file_set.folder for file_set in file_sets]
    by_name: dict[str, PartitionFiles] = {}
    for file_set in file_sets:
        is_alone = folders.count(file_set.folder) == 1
        name = file_set.folder.resolve().name if is_alone else file_set.set_name
        if name in by_name:  # The statistical tests would count one set twice.
            raise ValueError(
                f"{given} has two partitionings called {name}, with "
                f"{by_name[name].files[0].name} and {file_set.files[0].name}; give one"
            )
        by_name[name] = file_set
    return by_name


def _unpack(archive: Path, folder: Path) -> None:
    """Write a zip's partitions into `folder`, and nothing outside it."""
    try:
        with ZipFile(archive) as zipped:
            members = [
                member
                for member in zipped.infolist()
                if PARTITION.fullmatch(PurePosixPath(member.filename).name)
            ]
            if sum(member.file_size for member in members) > MAX_UNPACKED:
                raise ValueError(
                    f"{archive} holds more than {MAX_UNPACKED // 2**30} GB of "
                    "partitions; unpack it, and give the folder"
                )
            zipped.extractall(folder, members)  # It drops `..` and a leading `/`.
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"{archive} is damaged or cannot be read ({error})") from None
