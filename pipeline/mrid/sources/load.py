"""From `data.path` to a checked dataset: what it is, what is wrong with it, and which images to pack."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.locations import configured_path
from mrid.params.schema import DATA_KEYS, PHANTOM, DataParams
from mrid.privacy import PatientData, guard
from mrid.sources.cohort.leaks import check_no_copies
from mrid.sources.cohort.pairs import names_its_prior
from mrid.sources.cohort.splits import require_scored_split, require_train_and_val
from mrid.sources.cohort.user_labels import read_user_labels
from mrid.sources.mimic import dataset as mimic
from mrid.sources.mimic.progression import stamp_comparisons
from mrid.sources.reader import Reader, Request
from mrid.sources.readers import choose_reader
from mrid.sources.source import FRONTAL_VIEWS, SPLITS, Source, rows, some
from mrid.sources.stamps import MISSING, stamp_files
from mrid.tables.frames import among, in_order_of
from mrid.text.sections import MAX_REPORT_CHARACTERS
from mrid.text.vocabulary import CHEST

MIMIC_ONLY = ("reports", "ms_cxr_t", "chest_imagenome")
NEEDED = "a frontal image and a report"


@dataclass(frozen=True)
class Found:
    """What `data.path` turned out to be. The counts are of the images that will be packed, and their studies."""

    kind: str
    patients: int
    studies: int
    images: int
    description: str


@dataclass(frozen=True)
class Dataset:
    """A source whose files have been looked up. Its `images` gain the column `downloaded`.

    `files` has the images to pack: `image_id`, `path`, `bytes` and `stamp`. `comparison_stamps` has the last two for
    Chest ImaGenome's files. `splits` are those that have a study to use.
    """

    source: Source
    files: pd.DataFrame
    comparison_stamps: pd.DataFrame
    found: Found
    splits: frozenset[str]

    def require_split(self, scored: str) -> None:
        require_scored_split(self.splits, scored, NEEDED)


def inspect_source(params: DataParams, root: Path) -> Found:
    """Detect and check the data without opening an image. A MridError lists every problem found.

    The phantom is drawn later, by its own stage, so its counts are zero.
    """
    if params.path == PHANTOM:
        return Found("phantom", 0, 0, 0, "The phantom: drawn films and reports, which say nothing about patients.")
    return load_dataset(params, root).found


def load_dataset(params: DataParams, root: Path, phantom: Path | None = None, cache: Path | None = None) -> Dataset:
    """Read and check the data. Relative parameters start from `root`; `phantom` is where that has been drawn.

    `cache` is a folder for what is slow to list and seldom changes.
    """
    request = Request.of(params, root, cache)
    problems = request.problems
    source, reader = read_source(request, phantom)
    _check_settings_are_used(request, reader)

    images = in_order_of(source.images.assign(row=source.images.index), ["patient_id", "study_id", "image_id"])
    row_numbers = images.pop("row")
    in_cohort = images["view"].isin(FRONTAL_VIEWS) & images["split"].isin(SPLITS)
    labelled = pd.concat([source.progression["image_id"], source.progression["prior_image_id"]]).dropna()
    wanted = images[in_cohort | among(images["image_id"], labelled)]
    files = wanted[["image_id", "path"]].join(
        stamp_files(source.image_root, wanted["path"].tolist()).set_axis(wanted.index)
    )
    missing = files["bytes"] == MISSING
    present = wanted[~missing]
    with problems.collect():
        _check_images(files.set_index(row_numbers[files.index]), source, params)
    with problems.collect():
        _check_reports(present.drop_duplicates("study_id"), source, params)
    if source.kind == "manifest" and not problems.messages:
        films = files.assign(split=wanted["split"]).set_index(row_numbers[files.index])
        check_no_copies(films, source.image_root, source.name, cache)
    problems.raise_any()
    usable = present[in_cohort[present.index] & among(present["study_id"], source.reports.table["study_id"])]
    require_train_and_val(usable["split"], NEEDED)

    # A file that a whole download should have stays on the list, so that packing names it with the unreadable ones.
    skipped = files.index[missing & params.partial]
    source = replace(source, images=images.assign(downloaded=~images.index.isin(skipped)))
    found = _describe(source, present, int(missing.sum()))
    return Dataset(
        source,
        files.drop(skipped),
        stamp_comparisons(source.chest_imagenome),
        found,
        frozenset(usable["split"].unique()),
    )


def read_source(request: Request, phantom: Path | None = None) -> tuple[Source, Reader]:
    """The dataset's tables, with the user's own progression labels. No image is looked up."""
    params = request.params
    if params.path == PHANTOM:
        if phantom is None or not phantom.is_dir():
            raise MridError("The phantom has not been drawn yet. Run `dvc repro phantom`.")
        reader = mimic.READER
        source = replace(reader.read(replace(request, path=phantom, cache=None)), kind="phantom", name="The phantom")
    else:
        reader, path = choose_reader(configured_path("data.path", params.path, request.root))
        named = filter(None, (getattr(params, key) for key in DATA_KEYS))
        originals = guard(path, *(request.root / os.path.expanduser(name) for name in named))  # noqa: PTH111 (Path's raises)
        source = _with_originals(reader.read(replace(request, path=path)), originals)
    if params.progression_labels is not None:
        with request.problems.collect():
            path = configured_path("data.progression_labels", params.progression_labels, request.root)
            own = read_user_labels(path, source.images, request.vocabulary.observations.progression)
            source = replace(source, progression=pd.concat([source.progression, own], ignore_index=True))
    return source, reader


def _with_originals(source: Source, originals: PatientData) -> Source:
    reports = source.reports.location
    # A manifest's folder may hold anything.
    originals.add(None if source.kind == "manifest" else source.image_root, reports, source.chest_imagenome)
    originals.add_listed(source.image_root, source.images["path"])
    if reports and reports.is_dir():
        originals.add_listed(reports, source.reports.table["path"])
    return replace(source, originals=originals)


def _check_settings_are_used(request: Request, reader: Reader) -> None:
    if "views" not in reader.uses and request.vocabulary.views != CHEST.views:
        request.problems.add("views.toml goes with a manifest, which data.path is not. Remove it from data.lexicon.")
    for name in MIMIC_ONLY:
        if name not in reader.uses and getattr(request.params, name) is not None:
            request.problems.add(f"data.{name} goes with MIMIC, which data.path is not. Set data.{name} to null.")


def _check_images(files: pd.DataFrame, source: Source, params: DataParams) -> None:
    if files.empty:
        raise MridError("No image has a frontal view. In the view column, write PA, AP or frontal for those that do.")
    missing = files.loc[files["bytes"] == MISSING, "path"]
    if len(missing) < len(files) and (params.partial or len(missing) <= params.max_unreadable * len(files)):
        return
    # A user's files may be named after their patients. A public dataset's are not.
    which = rows(missing.index) if source.kind == "manifest" else some(missing)
    fix = source.if_missing
    raise MridError(
        f"{len(missing):,} of the {len(files):,} images needed are not under {source.image_root}: {which}. "
        + (f"{fix}." if len(missing) == len(files) else f"{fix}, or set data.partial to true to run on what is there.")
    )


def _check_reports(studies: pd.DataFrame, source: Source, params: DataParams) -> None:
    table, location = source.reports.table, source.reports.location
    if location is None:
        return
    if len(too_long := table.loc[table["bytes"] > MAX_REPORT_CHARACTERS, "path"]):
        raise MridError(
            f"Some reports in {location} are over the limit of {MAX_REPORT_CHARACTERS:,} characters: {some(too_long)}. "
            "None of MIMIC's should be: fetch the reports again."
        )
    missing = studies.loc[~among(studies["study_id"], table["study_id"]), "study_id"]
    if len(missing) > params.max_unreadable * len(studies) and not (params.partial and len(missing) < len(studies)):
        raise MridError(
            f"{len(missing):,} of {len(studies):,} studies have no report in {location}: "
            f"{some('s' + missing + '.txt')}. "
            "They are in mimic-cxr-reports.zip of the MIMIC-CXR download (physionet.org/content/mimic-cxr). "
            "Set data.reports to that file, or data.partial to true to run on what is there."
        )


def _describe(source: Source, present: pd.DataFrame, missing: int) -> Found:
    patients, studies = present["patient_id"].nunique(), present["study_id"].nunique()
    description = f"{source.name}: {patients:,} patients, {studies:,} studies, {len(present):,} images to pack"
    if missing:
        description += f" ({missing:,} more are listed but missing)"
    if source.images["time"].isna().all() and not names_its_prior(source.images).any():
        description += "; no dates or order, so no priors"
    if source.reports.from_labels:
        description += "; labels and no reports"
    if blank := source.notes.get("blank_findings_taken_as_normal"):
        description += f", with {blank:,} studies taken as normal because their findings are blank"
    if source.kind == "mimic":
        description += f". Images: {source.image_root}. Reports: {source.reports.location}"
    return Found(source.kind, patients, studies, len(present), f"{description}.")
