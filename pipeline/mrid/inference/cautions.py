"""Reasons to distrust a prediction. None quotes a header's ids or dates, as warnings end up in logs."""

import warnings

import pandas as pd

from mrid.bundle.card import PHANTOM_WARNING
from mrid.bundle.schema import Record
from mrid.files import Readable
from mrid.images.header import DicomHeader, read_dicom_header
from mrid.sources.cohort.studies import classify_views
from mrid.sources.source import OTHER_VIEW
from mrid.text.vocabulary import CHEST, Views

NOT_FRONTAL = "The {} film's DICOM header shows a lateral or other non-frontal view. The model reads frontal films."
UNUSED_VIEW = "The {} film's DICOM header shows a view that this model was not trained on."
TWO_PATIENTS = "The DICOM headers name two different patients. Check that the films belong together."
PRIOR_IS_LATER = "The DICOM headers show that the prior is the later study, so changes will read backwards."
NEVER_COMPARED = "This model's training data had no priors, so it has not learned to compare films."


class MridWarning(UserWarning):
    """The prediction was made, but should not be taken at face value."""


# Python would show each only once. Appended, this gives way to the user's own filters.
warnings.filterwarnings("always", category=MridWarning, append=True)


def model_cautions(record: Record, has_prior: bool) -> list[str]:
    cautions = [PHANTOM_WARNING] if record.source == "phantom" else []
    if has_prior and record.studies and not record.pairs:
        cautions.append(NEVER_COMPARED)
    return cautions


def find_cautions(record: Record, image: Readable, prior: Readable | None, views: Views = CHEST.views) -> list[str]:
    """Those about the model, then those that the films' DICOM headers give."""
    cautions = model_cautions(record, has_prior=prior is not None)
    now, before = read_dicom_header(image), read_dicom_header(prior) if prior else None
    for role, header in (("current", now), ("prior", before)):
        if header and header.view and classify_views(pd.Series([header.view]), views)[0] == OTHER_VIEW:
            cautions.append((NOT_FRONTAL if views == CHEST.views else UNUSED_VIEW).format(role))
    if now and before:
        if now.patient_id and before.patient_id and now.patient_id != before.patient_id:
            cautions.append(TWO_PATIENTS)
        if _is_later(before, now):
            cautions.append(PRIOR_IS_LATER)
    return cautions


def _is_later(study: DicomHeader, other: DicomHeader) -> bool:
    if not (study.study_date and other.study_date):
        return False
    if study.study_date == other.study_date and study.study_time and other.study_time:
        return study.study_time.replace(tzinfo=None) > other.study_time.replace(tzinfo=None)
    return study.study_date > other.study_date
