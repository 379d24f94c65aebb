"""The page of `mrid serve`, and the result that it fetches for a film or a pair."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mrid.files import Readable
from mrid.inference.examples import unseen_examples
from mrid.inference.figure import COLOURS
from mrid.inference.heat_map import heat_map, heat_map_title, overlay, seen_part
from mrid.inference.prediction import Examination, read_film
from mrid.inference.predictor import Predictor
from mrid.pages import file_uri, picture_uri, templates_of

EXAMPLES = 3
DISPLAY_SIZE = 512
TEMPLATES = templates_of("mrid.inference")


def page_html(predictor: Predictor) -> str:
    """Only a model of the phantom can read the phantom's examples."""
    count = EXAMPLES if predictor.bundle.record.source == "phantom" else 0
    with TemporaryDirectory() as folder:
        saved = [example.save(Path(folder)) for example in islice(unseen_examples(), count)]
        examples = [[file_uri(file.read_bytes(), "jpeg") for file in pair] for pair in saved]
    return TEMPLATES.get_template("page.html").render(examples=examples)


def result_html(examined: Examination, files: Sequence[Readable], cautions: list[str]) -> str:
    predictor = examined.predictor
    current, *priors = (seen_part(read_film(file, predictor, DISPLAY_SIZE), predictor.bundle.images) for file in files)
    pictures: dict[str, str | None] = {"Current": _png(current)}
    if priors:
        heat = heat_map(examined)
        tinted = _png(overlay(current, heat)) if heat.any() else None
        pictures = {"Prior": _png(priors[0]), **pictures, heat_map_title(examined): tinted}
    return TEMPLATES.get_template("result.html").render(
        cautions=cautions,
        pictures=pictures,
        prediction=examined.prediction,
        present={state.finding for state in examined.findings.states if state.present},
        has_prior=examined.has_prior,
        colours=COLOURS,
    )


def _png(picture: np.ndarray) -> str:
    return picture_uri(picture, "png", compress_level=1)
