"""Phantom pairs in which something changed, with the truth about where."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from mrid.sources.phantom.patient import Patient, Radiograph, Visit, make_patient
from mrid.sources.phantom.writer import JPEG_QUALITY

# `phantom.patients` is at most this, so no model has been trained on a patient from here on.
FIRST_UNSEEN_PATIENT = 1_000_000


@dataclass(frozen=True)
class Example:
    patient: Patient
    visits: tuple[Visit, Visit]  # the current one, then its prior
    films: tuple[Radiograph, Radiograph]

    @property
    def changes(self) -> dict[str, str]:
        """The direction of each finding that is in either film."""
        return {finding: change.direction for finding, change in self.visits[0].changes.items()}

    @property
    def caption(self) -> str:
        return ", ".join(f"{finding.replace('_', ' ')} {direction}" for finding, direction in self.changes.items())

    def save(self, folder: Path) -> tuple[Path, Path]:
        """The current film and the prior, written as the phantom writes them."""
        current, prior = (folder / f"{film.image_id}.jpg" for film in self.films)
        for visit, film, path in zip(self.visits, self.films, (current, prior), strict=True):
            self.patient.draw(visit, film).save(path, quality=JPEG_QUALITY)
        return current, prior

    def masks(self) -> dict[str, np.ndarray]:
        """Each finding now and before, bool [2, 256, 256], both in the current film's pose."""
        current = self.visits[0]
        both = [self.patient.masks(replace(current, findings=visit.findings), self.films[0]) for visit in self.visits]
        nowhere = np.zeros_like(next(iter((both[0] | both[1]).values())))
        return {finding: np.stack([masks.get(finding, nowhere) for masks in both]) for finding in self.changes}


def unseen_examples(skipped_patients: int = 0) -> Iterator[Example]:
    """Without end: each patient's first pair with a finding that got better or worse, if they have one."""
    for index in count(FIRST_UNSEEN_PATIENT + skipped_patients):
        patient = make_patient(0, index)
        for visit in patient.visits:
            changed = any(change.direction != "stable" for change in visit.changes.values())
            if changed and visit.frontal and visit.prior and visit.prior.frontal:
                yield Example(patient, (visit, visit.prior), (visit.frontal, visit.prior.frontal))
                break
