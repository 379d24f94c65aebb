"""A user's priors, dates and notes, checked and put as the model takes them."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mrid.errors import MridError
from mrid.files import Readable
from mrid.held import ImageInput, as_image, wrong_type
from mrid.images.header import read_dicom_header
from mrid.model.config import NetworkConfig
from mrid.model.inputs import ClinicalContext
from mrid.text.sections import free_sections

Date = datetime.date | str


@dataclass(frozen=True)
class Prior:
    """An earlier study. `date` is a date, a datetime, or ISO 8601 text. Only the latest prior's `report` is read."""

    image: ImageInput
    date: Date | None = None
    report: str | None = None


Priors = ImageInput | Prior | Sequence[ImageInput | Prior] | None


def arrange(given: Priors, date: Date | None, indication: str | None) -> tuple[list[Readable], ClinicalContext]:
    """The priors' files, latest first: by their dates, or else by their DICOM headers, or else as given."""
    listed: Sequence[Any] = [] if given is None else given if isinstance(given, list | tuple) else [given]
    priors = [one if isinstance(one, Prior) else Prior(one) for one in listed]
    for name, text in (("indication", indication), *(("A prior's report", one.report) for one in priors)):
        if not isinstance(text, str | None):
            raise wrong_type(name, text, "text")
    if not priors:
        return [], ClinicalContext(indication=indication)
    files = [as_image(one.image, "prior") for one in priors]
    days: Sequence[float | None] = [None] * len(priors)
    if date or any(one.date for one in priors):
        since = [_days_between(one.date, date) for one in priors]
        days, order = sorted(since), sorted(range(len(since)), key=since.__getitem__)
        if any(later >= earlier for later, earlier in pairwise([0, *sorted(since)])):
            raise MridError("Each prior must be earlier than the film, and no two at the same time. Check the dates.")
    else:
        order = _order_by_headers(files)
    files, priors = [files[index] for index in order], [priors[index] for index in order]
    earlier = tuple((f"earlier {place}", since) for place, since in enumerate(days[1:]))
    report = free_sections(priors[0].report).text if priors[0].report else None  # as in training
    return files, ClinicalContext(days[0], earlier, report, indication)


def unread(context: ClinicalContext, config: NetworkConfig) -> list[str]:
    """A caution for each thing that was given and that this model cannot use."""
    read = context.read_by(config)
    lost = {
        f"priors beyond the latest {config.priors}": len(read.earlier) < len(context.earlier),
        "intervals, so the dates only put the priors in order": read.days != context.days,
        "the prior's report": read.prior_report != context.prior_report,
        "the indication": read.indication != context.indication,
    }
    return [f"This model was not trained to read {what}." for what, is_lost in lost.items() if is_lost]


def _order_by_headers(files: list[Readable]) -> list[int]:
    """Latest first if every header has a date, and otherwise as they are."""
    moments, order = [], list(range(len(files)))
    for header in map(read_dicom_header, files):
        if not (header and header.study_date):
            return order
        moments.append((header.study_date, (header.study_time or datetime.time()).replace(tzinfo=None)))
    return sorted(order, key=moments.__getitem__, reverse=True)


def _days_between(earlier: Date | None, later: Date | None) -> float:
    if not (earlier and later):
        raise MridError("Give a date for the film and for every prior, or for none of them.")
    try:
        start, end = (datetime.datetime.fromisoformat(str(date)) for date in (earlier, later))
        return (end - start) / datetime.timedelta(days=1)
    except (TypeError, ValueError):  # the dates are not quoted, since errors end up in logs
        raise MridError(
            "Write dates as 2024-03-31 or 2024-03-31T14:05, with a time zone for all or for none."
        ) from None
