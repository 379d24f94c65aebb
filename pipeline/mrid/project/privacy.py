"""Keeping raw data that lies inside the project out of git."""

import os
from collections.abc import Iterator
from pathlib import Path

from mrid.console import say
from mrid.errors import MridError
from mrid.params.data import PHANTOM
from mrid.params.schema import Params
from mrid.sources.load import Dataset

DATA_KEYS = ("path", "reports", "ms_cxr_t", "chest_imagenome", "progression_labels")


def ignore_raw_data(root: Path, params: Params, dataset: Dataset) -> None:
    """Add each top-level file or folder that holds any to `.gitignore`, which collaborators get too."""
    if dataset.source.kind != "manifest" and dataset.source.image_root.resolve() == root:
        raise MridError("The data lies loose in the project, where git would take it. Move it into a folder.")
    inside = (path for path in _locations(root, params, dataset) if path != root and path.is_relative_to(root))
    if not (patterns := {_pattern(path.relative_to(root)) for path in inside}):
        return
    listed = (root / ".gitignore").read_text(encoding="utf-8").splitlines() if (root / ".gitignore").exists() else []
    if exposed := sorted(patterns - {line.rstrip("/") for line in listed}):
        with (root / ".gitignore").open("a", encoding="utf-8") as ignored:
            ignored.write("\n# Raw data\n" + "".join(f"{pattern}\n" for pattern in exposed))
        say(f"The data lies inside the project, so .gitignore now lists {', '.join(exposed)}.")


def _locations(root: Path, params: Params, dataset: Dataset) -> Iterator[Path]:
    named = [*(getattr(params.data, key) for key in DATA_KEYS), params.evaluate.annotation]
    yield from ((root / Path(name).expanduser()).resolve() for name in named if name not in (None, PHANTOM))
    source = dataset.source
    yield from (path.resolve() for path in (source.reports.location, source.chest_imagenome) if path)
    if source.kind == "manifest":  # its images may lie anywhere
        yield from (Path(os.path.normpath(source.image_root / path)) for path in source.images["path"])
    else:
        yield source.image_root.resolve()


def _pattern(relative: Path) -> str:
    """The whole top-level folder, since a file's own name may identify a patient."""
    name = "".join(f"\\{character}" if character in "\\*?[ " else character for character in relative.parts[0])
    is_loose_image = len(relative.parts) == 1 and relative.suffix.lower() in (".png", ".jpg", ".jpeg", ".dcm", ".dicom")
    return f"/*{relative.suffix}" if is_loose_image else f"/{name}"
