"""Writes a phantom to disk. The bytes depend on the seed, the number of patients and `timed`, and on nothing else."""

import csv
import gzip
import io
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from mrid.console import track
from mrid.cores import available_cores
from mrid.errors import MridError
from mrid.files import atomic_path
from mrid.sources.phantom import layouts
from mrid.sources.phantom.layouts import Row
from mrid.sources.phantom.patient import make_patient
from mrid.sources.phantom.report import write_report

JPEG_QUALITY = 85
PATIENTS_PER_TASK = 16
MIN_PATIENTS = 3  # one for each split


@dataclass
class Records:
    """All but the images: table rows, and archive members by name."""

    metadata: list[Row] = field(default_factory=list)
    split: list[Row] = field(default_factory=list)
    progression: list[Row] = field(default_factory=list)
    reports: dict[str, str] = field(default_factory=dict)
    scene_graphs: dict[str, str] = field(default_factory=dict)


def write_phantom(folder: Path, patients: int, seed: int = 0, workers: int | None = None, timed: bool = False) -> int:
    """Draw `patients` patients into `folder`, on every core unless told otherwise. Returns the number of films."""
    if patients < MIN_PATIENTS:
        raise MridError(f"A phantom of {patients} cannot fill three splits. Ask for {MIN_PATIENTS} patients or more.")
    drawn = track(
        _draw_patients(partial(_draw_patient, folder, seed, timed), patients, workers), "Drawing the phantom", patients
    )
    # MIMIC's tables are sorted by id, which says nothing about time.
    records = sorted(drawn, key=lambda one: one.split[0]["subject_id"])
    _write_table(folder / layouts.METADATA, [row for one in records for row in one.metadata])
    _write_table(folder / layouts.SPLIT, [row for one in records for row in one.split])
    _write_table(folder / layouts.PROGRESSION, [row for one in records for row in one.progression])
    _write_table(folder / layouts.SIMILARITY, layouts.similarity_rows(seed))
    _write_archive(folder / layouts.REPORTS, [member for one in records for member in one.reports.items()])
    _write_archive(folder / layouts.SCENE_GRAPHS, [member for one in records for member in one.scene_graphs.items()])
    return sum(len(one.metadata) for one in records)


def _draw_patients(draw: Callable[[int], Records], patients: int, workers: int | None) -> Iterator[Records]:
    workers = min(workers or available_cores(), patients // PATIENTS_PER_TASK)
    if workers <= 1:
        yield from map(draw, range(patients))
        return
    with ProcessPoolExecutor(workers) as pool:
        yield from pool.map(draw, range(patients), chunksize=PATIENTS_PER_TASK)


def _draw_patient(folder: Path, seed: int, timed: bool, index: int) -> Records:
    patient = make_patient(seed, index, timed)
    records = Records()
    for visit in sorted(patient.visits, key=lambda visit: visit.study_id):
        study = layouts.study_path(patient, visit)
        images = folder / layouts.IMAGES / study
        images.mkdir(parents=True, exist_ok=True)
        records.reports[f"files/{study}.txt"] = write_report(patient, visit)
        if row := layouts.progression_row(patient, visit):
            records.progression.append(row)
        for film in visit.films:
            patient.draw(visit, film).save(images / f"{film.image_id}.jpg", quality=JPEG_QUALITY)
            records.metadata.append(layouts.metadata_row(patient, visit, film))
            records.split.append(layouts.split_row(patient, visit, film))
            if film is visit.frontal:
                name = f"scene_graph/{film.image_id}_SceneGraph.json"
                records.scene_graphs[name] = layouts.scene_graph(patient, visit, film)
    return records


def _write_table(path: Path, rows: list[Row]) -> None:
    text = io.StringIO()
    table = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    table.writeheader()
    table.writerows(rows)
    content = text.getvalue().encode()
    with atomic_path(path) as partial_path:
        partial_path.write_bytes(gzip.compress(content, 6, mtime=0) if path.suffix == ".gz" else content)


def _write_archive(path: Path, members: list[tuple[str, str]]) -> None:
    with atomic_path(path) as partial_path, zipfile.ZipFile(partial_path, "w") as archive:
        for name, text in members:
            # A bare ZipInfo is dated 1980, where a bare name would be dated now.
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
