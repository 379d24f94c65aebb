"""Where a pair changed. `benchmarks/heat_maps.py` measures how often these maps point at the truth."""

import numpy as np

from mrid.inference.explain.pixel_gradients import pixel_gradients
from mrid.inference.explain.severity import most_changed, severity_gradients
from mrid.inference.prediction import Reading
from mrid.inference.predictor import Predictor
from mrid.model.findings.states import stated_states
from mrid.text.sentences import split_sentences


def method_name(predictor: Predictor) -> str:
    return "severity gradients" if _has_severity(predictor) else "pixel gradients"


def heat_map(reading: Reading) -> np.ndarray:
    """A square grid over the film as the model saw it."""
    return (
        severity_gradients(reading, most_changed(reading))
        if _has_severity(reading.predictor)
        else pixel_gradients(reading)
    )


def sentence_maps(reading: Reading) -> list[tuple[str, np.ndarray]]:
    """Each sentence that says that a finding got better or worse, and where the heads see that change."""
    if not _has_severity(reading.predictor):
        return []
    maps = []
    for sentence in split_sentences(reading.report):
        stated = stated_states(reading.predictor.labeler.label(sentence)).values()
        changed = [state.finding for state in stated if state.direction in ("improving", "worsening")]
        if named := [finding for finding in changed if finding in reading.findings.directions]:
            maps.append((sentence, severity_gradients(reading, named[0])))
    return maps


def _has_severity(predictor: Predictor) -> bool:
    return bool(predictor.encoder.heads and predictor.encoder.heads.config.with_direction)
