"""A saved bundle's record, read and replaced without loading its weights or PyTorch."""

import shutil
from pathlib import Path

from mrid.bundle.card import model_card
from mrid.bundle.schema import CARD, CONFIG, Record
from mrid.files import read_json, write_json, write_text


def read_record(folder: Path) -> Record:
    return Record.model_validate(read_json(folder / CONFIG)["record"])


def copy_with_record(source: Path, record: Record, folder: Path) -> None:
    """The checksums go with the files, so a fault in either is found when the copy is loaded."""
    config = read_json(source / CONFIG)
    copy_files(source, folder, but=CONFIG)
    write_text(folder / CARD, model_card(record))
    write_json(folder / CONFIG, config | {"record": record.model_dump()})  # last, as in `Bundle.save`


def copy_files(source: Path, folder: Path, but: str | None = None) -> list[Path]:
    """Not by `copytree`, which would copy the modes of DVC's read-only cache, or of a stranger's open folder."""
    copies = []
    for file in filter(Path.is_file, source.rglob("*")):
        if (name := file.relative_to(source).as_posix()) != but:
            copies.append(copy := folder / name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source != folder:
                shutil.copyfile(file, copy)
    return copies
