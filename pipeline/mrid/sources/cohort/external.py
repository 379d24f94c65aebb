"""Any dataset as a cohort to score a finished model on. It needs no training split."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.params.schema import DataParams
from mrid.sources.load import read_source
from mrid.sources.reader import Request
from mrid.sources.source import FRONTAL_VIEWS, SPLITS, Source
from mrid.tables.frames import among, in_order_of

ALL = "all"


@dataclass(frozen=True)
class ExternalCohort:
    """`source` lists the images to score, all under the one `split`.

    `training` lists those of the dataset's own training split, if that is not scored. `source` has its reports too.
    """

    source: Source
    split: str
    training: pd.DataFrame

    def named(self, split: str) -> "ExternalCohort":
        images, labels = (table.assign(split=split) for table in (self.source.images, self.source.progression))
        return replace(self, source=replace(self.source, images=images, progression=labels), split=split)

    @property
    def files(self) -> pd.DataFrame:
        """The `image_id` and `path` of each image to pack."""
        images, labels = self.source.images, self.source.progression
        labelled = pd.concat([labels["image_id"], labels["prior_image_id"]]).dropna()
        return images.loc[
            images["view"].isin(FRONTAL_VIEWS) | among(images["image_id"], labelled), ["image_id", "path"]
        ]


def read_external_cohort(params: DataParams, split: str | None) -> ExternalCohort:
    """`split` is val, test or all. It may be None unless the dataset has several of its own."""
    if split in (None, ALL):  # Patients are then not split for us, so any split that turns up is the dataset's own.
        params = params.model_copy(update={"val_share": 0.0, "test_share": 0.0})
    request = Request.of(params, Path())
    source, _ = read_source(request)
    request.problems.raise_any()
    images = in_order_of(source.images, ["patient_id", "study_id", "image_id"]).assign(downloaded=True)
    found = [name for name in SPLITS if (images["split"] == name).any()]
    if (split is None and len(found) > 1) or split not in (None, ALL, *found):
        choices = " or ".join([*(name for name in found if name != "train"), ALL])
        raise MridError(f"{source.name} has patients in {' and '.join(found)}. Choose --split {choices}.")
    chosen = found if split in (None, ALL) else [split]
    name = "val" if chosen == ["val"] else "test"

    scored = images[images["split"].isin(chosen)]
    if not scored["view"].isin(FRONTAL_VIEWS).any():
        raise MridError("No image to be scored has a frontal view. In the view column, write PA, AP or frontal.")
    training = images[(images["split"] == "train") & ("train" not in chosen)]
    labels, reports = source.progression, source.reports.table
    reports = reports[among(reports["study_id"], pd.concat([scored, training])["study_id"])]
    source = replace(
        source,
        images=scored,
        reports=replace(source.reports, table=reports),
        progression=labels[labels["split"].isin(chosen)],
    )
    return ExternalCohort(source, name, training).named(name)
