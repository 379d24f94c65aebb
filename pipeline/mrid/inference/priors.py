"""A user's priors, dates and notes, checked and put as the model takes them."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from pathlib import Path

from mrid.errors import MridError
from mrid.model.config import NetworkConfig
from mrid.model.extensions.clinical_context import ClinicalContext
from mrid.text.sections import free_sections

File = str | PathLike[str]
Date = datetime.date | str


@dataclass(frozen=True)
class Prior:
    """An earlier study. `date` is a date, a datetime, or ISO 8601 text. Only the latest prior's `report` is read."""

    image: File
    date: Date | None = None
    report: str | None = None


Priors = File | Prior | Sequence[File | Prior] | None


def arrange(given: Priors, date: Date | None, indication: str | None) -> tuple[list[Path], ClinicalContext]:
    """The priors' files, latest first: by their dates or, with no dates, as they were given."""
    listed = [] if given is None else [given] if isinstance(given, str | PathLike | Prior) else given
    priors = [one if isinstance(one, Prior) else Prior(one) for one in listed]
    if not priors:
        return [], ClinicalContext(indication=indication)
    days: Sequence[float | None] = [None] * len(priors)
    if date or any(one.date for one in priors):
        since = [_days_between(one.date, date) for one in priors]
        days, priors = sorted(since), [priors[index] for index in sorted(range(len(since)), key=since.__getitem__)]
        if any(later >= earlier for later, earlier in pairwise([0, *sorted(since)])):
            raise MridError("Each prior must be earlier than the film, and no two at the same time. Check the dates.")
    files = [Path(one.image) for one in priors]
    earlier = tuple(zip(map(str, files[1:]), days[1:], strict=True))
    report = free_sections(priors[0].report).text if priors[0].report else None  # as in training
    return files, ClinicalContext(days[0], earlier, report, indication)


def unread(background: ClinicalContext, config: NetworkConfig) -> list[str]:
    """A caution for each thing that was given and that this model cannot use."""
    read = background.read_by(config)
    lost = {
        f"priors beyond the latest {config.priors}": len(read.earlier) < len(background.earlier),
        "intervals, so the dates only put the priors in order": read.days != background.days,
        "the prior's report": read.prior_report != background.prior_report,
        "the indication": read.indication != background.indication,
    }
    return [f"This model was not trained to read {what}." for what, is_lost in lost.items() if is_lost]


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
