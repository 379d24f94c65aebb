"""What limits a model's answer, and the films on which it would be wrong.

No reason quotes a header's ids or dates, as errors end up in logs.
"""

import warnings
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Record, phantom_warnings
from mrid.errors import MridError
from mrid.files import Readable
from mrid.images.header import PATIENT_TAGS, DicomHeader, are_several, read_dicom_header
from mrid.sources.cohort.studies import classify_views
from mrid.sources.source import OTHER_VIEW
from mrid.text.vocabulary import Vocabulary

CUT_SHORT = "The report reached the model's limit of tokens, so its end is missing."
FROM_LABELS = "This model learned from labels, not reports. Its text only restates the findings that it predicts."

UNUSED_VIEW = "The {} film's DICOM header (ViewPosition) shows a view that this model does not read."
TWO_PATIENTS = f"The DICOM headers ({PATIENT_TAGS}) name two different patients. Give films of one patient."
PRIOR_IS_LATER = "The DICOM headers (StudyDate, StudyTime) show that a prior is the later study. Change their places."
NEVER_COMPARED = "This model's training data had no priors, so it cannot compare films. Give it one film."
FOR_REAL_FILMS = "This model knows only the phantom's drawn films. For real ones, use --model starter. "
ANSWER_ANYWAY = "To have it answer anyway, give --allow-unfamiliar (in Python, allow_unfamiliar=True to mrid.load)."


class MridWarning(UserWarning):
    """The prediction was made, but should not be taken at face value."""


# Python would show each only once. Appended, this gives way to the user's own filters.
warnings.filterwarnings("always", category=MridWarning, append=True)


def model_cautions(record: Record) -> list[str]:
    return phantom_warnings(record) + [FROM_LABELS] * record.from_labels


def unfamiliar(film: np.ndarray, bundle: Bundle, role: str = "film") -> str | None:
    """Why the model's answer for this film cannot be trusted, and what can be done."""
    if not (difference := bundle.familiarity and bundle.familiarity.difference(film)):
        return None
    return f"The {role} is unlike the films that this model was trained on: {difference}."


def other_ways(record: Record) -> str:
    return (FOR_REAL_FILMS if record.source == "phantom" else "") + ANSWER_ANYWAY


def can_compare(record: Record) -> bool:
    return bool(record.pairs or not record.studies)


def require_true_priors(bundle: Bundle, files: Sequence[Readable]) -> None:
    """`files` are the current film and then its priors, latest first."""
    if len(files) > 1 and not can_compare(bundle.record):
        raise MridError(NEVER_COMPARED)
    if reason := refusal([read_dicom_header(file) for file in files], bundle.vocabulary):
        raise MridError(reason)


def refusal(headers: Sequence[DicomHeader | None], vocabulary: Vocabulary) -> str | None:
    """Why these films, latest first, get no answer. One that is not DICOM has no header to go by."""
    for place, header in enumerate(headers):
        role = "prior" if place else "current"
        if header and header.misfit and vocabulary.is_frontal_chest:
            return f"The {role} film is no frontal chest radiograph: {header.misfit}."
        if header and header.view and classify_views(pd.Series([header.view]), vocabulary.views)[0] == OTHER_VIEW:
            return UNUSED_VIEW.format(role)
    known = [header for header in headers if header]
    if len({header.patient_digest for header in known} - {None}) > 1 or are_several(one.person for one in known):
        return TWO_PATIENTS
    return PRIOR_IS_LATER if any(earlier.is_after(later) for later, earlier in combinations(known, 2)) else None
