"""Finding MIMIC's parts, however they were downloaded, unpacked or resized."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from mrid.errors import MridError

METADATA = re.compile(r"mimic-cxr-[\d.]+-metadata\.csv(\.gz)?")
SPLIT = re.compile(r"mimic-cxr-[\d.]+-split\.csv(\.gz)?")
REPORTS_ZIP = re.compile(r"mimic-cxr-reports.*\.zip")

GROUP = re.compile(r"p\d\d")
PATIENT = re.compile(r"p\d{8}")
VERSION = re.compile(r"\d+\.\d+\.\d+")
IMAGE_NAME = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{8}){4}\.(?i:jpe?g|png)")
# Patients, images and scene graphs, of which a folder may hold hundreds of thousands.
NUMEROUS = re.compile(r"p\d{8}|[0-9a-f]{8}-")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
# Beside the images we enter only folders with such names: the neighbours may be somebody's whole disk.
NEIGHBOUR = re.compile(
    r"(?:mimic[-_]cxr|(?:mimic[-_](?:cxr[-_])?)?(?:reports|notes)|ms[-_]cxr[-_]t|chest[-_]imagenome)(?:[-_][\d.]+)?"
    r"|ms-cxr-t-.*|chest-imagenome-.*|physionet\.org",
    re.IGNORECASE,
)

MAX_DEPTH = 7
MAX_FOLDERS = 2_000
MAX_ENTRIES = 1_000
PATIENTS_SAMPLED = 20


@dataclass(frozen=True)
class ImageTree:
    """MIMIC's images: in its `p19/p19000001/s59000001/` folders, or all in one as some resized copies are."""

    root: Path
    suffix: str
    flat: bool = False

    def file(self, relative: str) -> Path:
        """Where `p19/p19000001/s59000001/<dicom_id>.jpg` lies in this copy."""
        path = Path(relative.removeprefix("files/")).with_suffix(self.suffix)
        return self.root / (path.name if self.flat else path)


class Survey:
    """What lies under some folders, nearest first, without walking through the patients."""

    def __init__(self, *tops: Path) -> None:
        self.files: list[Path] = []
        self.image_trees: list[ImageTree] = []
        self.report_trees: list[Path] = []
        queue = [(top, 0) for top in tops]
        for folder, depth in islice(queue, MAX_FOLDERS):
            entries = _entries(folder)
            self.files += [entry for entry in entries if entry.is_file()]
            self._note_trees(folder, entries)
            inner = [entry for entry in entries if entry.is_dir() and not GROUP.fullmatch(entry.name)]
            if depth < MAX_DEPTH:
                # Of two releases, the later one comes first.
                inner.sort(key=lambda entry: entry.name if VERSION.fullmatch(entry.name) else "", reverse=True)
                queue += [(entry, depth + 1) for entry in inner if not PATIENT.fullmatch(entry.name)]

    def find(self, name: re.Pattern[str]) -> Path | None:
        return _first_named(self.files, name)

    def _note_trees(self, folder: Path, entries: list[Path]) -> None:
        if flat := _first_named(entries, IMAGE_NAME):
            self.image_trees.append(ImageTree(folder, flat.suffix, flat=True))
        contents = list(_patient_contents(entry for entry in entries if GROUP.fullmatch(entry.name)))
        if any(entry.suffix == ".txt" for entry in contents):
            self.report_trees.append(folder)
        images = (file for study in contents for file in _entries(study) if file.suffix.lower() in IMAGE_SUFFIXES)
        if image := next(images, None):
            self.image_trees.append(ImageTree(folder, image.suffix))


class Download:
    """`data.path` and its surroundings. Each method finds one part, or says which download holds it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.inside = Survey(folder)
        # data.path may be the images' own folder, with the tables one level up.
        is_image_folder = any(tree.root == folder for tree in self.inside.image_trees) and not self.inside.find(
            METADATA
        )
        self._above = _entries(folder.parent) if is_image_folder else []
        project = folder.parent if is_image_folder else folder
        levels = [project.parent, project.parent.parent] if VERSION.fullmatch(project.name) else [project.parent]
        near = [*self._above, *(entry for level in levels for entry in _entries(level))]
        self.beside = Survey(*(entry for entry in near if NEIGHBOUR.fullmatch(entry.name) and entry != project))
        self.beside.files[:0] = [entry for entry in near if entry.is_file()]

    @property
    def is_mimic(self) -> bool:
        tables = (self.inside.find(name) for name in (METADATA, SPLIT, REPORTS_ZIP))
        return any(tables) or bool(self.inside.image_trees or self.inside.report_trees)

    def find(self, name: re.Pattern[str]) -> Path | None:
        return self.inside.find(name) or self.beside.find(name)

    def table(self, name: re.Pattern[str], usual_name: str) -> Path:
        if found := self.inside.find(name) or _first_named(self._above, name):
            return found
        raise MridError(
            f"{usual_name} is not under {self.folder}. It is part of the MIMIC-CXR-JPG download "
            "(physionet.org/content/mimic-cxr-jpg), not of MIMIC-CXR. Put it there, gzipped or not."
        )

    def images(self) -> ImageTree:
        if not self.inside.image_trees:
            raise MridError(
                f"No images such as files/p10/p10000000/s50000000/<dicom_id>.jpg are under {self.folder}. They are "
                "part of the MIMIC-CXR-JPG download (physionet.org/content/mimic-cxr-jpg). Set data.path to its folder."
            )
        # With a resized copy next to the original, the original is the one called `files`.
        return min(self.inside.image_trees, key=lambda tree: tree.root.name != "files")

    def reports(self) -> Path:
        if found := find_reports(self.inside) or find_reports(self.beside):
            return found
        raise MridError(
            f"mimic-cxr-reports.zip is neither under nor beside {self.folder}. The reports are part of the MIMIC-CXR "
            "download (physionet.org/content/mimic-cxr), not of MIMIC-CXR-JPG. Fetch that one file, and put it there "
            "or set data.reports to it."
        )


def find_reports(survey: Survey) -> Path | None:
    return survey.find(REPORTS_ZIP) or next(iter(survey.report_trees), None)


def _first_named(paths: Iterable[Path], name: re.Pattern[str]) -> Path | None:
    return next((path for path in paths if name.fullmatch(path.name)), None)


def _patient_contents(groups: Iterable[Path]) -> Iterator[Path]:
    for group in groups:
        patients = (entry for entry in _entries(group) if PATIENT.fullmatch(entry.name))
        for patient in islice(patients, PATIENTS_SAMPLED):
            yield from _entries(patient)


def _entries(folder: Path) -> list[Path]:
    """What a folder holds, with only a sample of what is numerous. One that we may not read holds nothing."""
    try:
        names = [name for name in os.listdir(folder) if not name.startswith((".", "__MACOSX"))]  # noqa: PTH208 - faster
    except OSError:
        return []
    names.sort(key=lambda name: (bool(NUMEROUS.match(name)), name))
    return [folder / name for name in names[:MAX_ENTRIES]]
