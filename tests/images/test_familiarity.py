import numpy as np
import pytest
from PIL import Image, ImageOps

from mrid.images import familiarity
from mrid.images.familiarity import Familiarity
from mrid.sources.phantom.patient import make_patient

SIZE = 56


def packed(picture):
    return np.asarray(ImageOps.equalize(picture).resize((SIZE, SIZE), Image.Resampling.BICUBIC))


@pytest.fixture(scope="module")
def pictures():
    patients = (make_patient(0, index) for index in range(130))
    return [one.draw(visit, visit.frontal) for one in patients for visit in one.visits[:1] if visit.frontal]


@pytest.fixture(scope="module")
def known(pictures):
    return Familiarity.fit(map(packed, pictures[:100]), np.arange(100))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda film: film, None),
        (lambda film: film.rotate(90), familiarity.OTHER_LAYOUT),
        (lambda film: film.rotate(180), familiarity.OTHER_LAYOUT),
        (lambda film: ImageOps.expand(film, 20, 255), familiarity.FRAMED),
        (lambda film: film.resize((8, 8)).resize((256, 256), Image.Resampling.BICUBIC), familiarity.FAR_LESS["detail"]),
        (
            lambda film: Image.fromarray(np.random.default_rng(0).integers(256, size=(99, 99), dtype=np.uint8)),
            familiarity.FAR_LESS["contrast"],
        ),
    ],
)
def test_other_patients_films_are_familiar_and_each_change_is_named(pictures, known, change, reason):
    assert {known.difference(packed(change(one))) for one in pictures[100:]} == {reason}


@pytest.mark.parametrize("patients", [[0, 0, 0], [0, 1]])
def test_the_smallest_cohorts_know_their_own_films(pictures, patients):
    films = [packed(one) for one in pictures[: len(patients)]]
    assert [Familiarity.fit(films, np.array(patients)).difference(film) for film in films] == [None] * len(films)
