"""Rebuild the cohorts of the paper's Table 2 and pack their images, if the project has R2Gen's annotation.json."""

from mrid.console import say
from mrid.errors import MridError
from mrid.evaluation import published
from mrid.files import write_json, write_parquet
from mrid.images.pack import pack_images
from mrid.images.store import ImageStore
from mrid.locations import configured_path
from mrid.params.schema import Params
from mrid.sources.mimic.dataset import find_mimic_images
from mrid.sources.stored import load_studies
from mrid.tables.frames import empty_table
from mrid.training.start_from import equalizes_all
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    cohorts, dropped = empty_table(published.COLUMNS), dict[str, int]()
    if params.evaluate.annotation is not None:
        images, kind, _ = load_studies(workspace.source)
        if kind not in ("mimic", "phantom"):
            raise MridError("evaluate.annotation goes with MIMIC, which data.path is not. Set it to null.")
        annotation = configured_path("evaluate.annotation", params.evaluate.annotation, workspace.project)
        entries = published.read_annotation(annotation, params.evaluate.split)
        cohorts = published.published_cohorts(entries, images)
        tree = find_mimic_images(params.data, workspace.project, workspace.phantom)
        store = workspace.published / published.IMAGES_FOLDER
        pack_images(
            dict(zip(entries["image_id"], map(tree.file, entries["path"]), strict=True)),
            store,
            params.images.size,
            max_unreadable=params.data.max_unreadable,
            workers=params.runtime.workers,
            resume_folder=workspace.state("published_cohorts"),
            equalize_all=equalizes_all(params, workspace),
        )
        reports = workspace.read_texts()
        cohorts, dropped = published.keep_usable(cohorts, ImageStore(store).ids, reports)
        for name, count in cohorts["cohort"].value_counts().items():
            say(f"{name}: {count:,} cases; {dropped.get(name, 0):,} more have an unreadable image or report.")
    write_parquet(workspace.published / published.COHORTS_FILE, cohorts)
    write_json(workspace.published / published.DROPPED_FILE, dropped)
