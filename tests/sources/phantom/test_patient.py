import re
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from mrid.sources.phantom.patient import make_patient


def test_a_patient_is_a_function_of_seed_and_index(cohort):
    assert make_patient(0, 17) == cohort[17]
    assert make_patient(1, 17).anatomy != cohort[17].anatomy != cohort[18].anatomy


def test_visit_counts(cohort):
    counts = [len(patient.visits) for patient in cohort]
    assert set(counts) == set(range(1, 8))
    assert np.mean(counts) == pytest.approx(4.3, abs=0.15)


def test_ids_are_unique_well_formed_and_say_nothing_about_time(cohort):
    visits = [visit for patient in cohort for visit in patient.visits]
    for pattern, ids in {
        r"1\d{7}": [patient.patient_id for patient in cohort],
        r"5\d{7}": [visit.study_id for visit in visits],
        r"[0-9a-f]{8}(-[0-9a-f]{8}){4}": [film.image_id for visit in visits for film in visit.films],
    }.items():
        assert len(set(ids)) == len(ids)
        assert all(re.fullmatch(pattern, one) for one in ids)
    steps = [step for patient in cohort for step in pairwise(patient.visits)]
    assert all(earlier.time < later.time for earlier, later in steps)
    assert np.mean([earlier.study_id < later.study_id for earlier, later in steps]) == pytest.approx(0.5, abs=0.03)


def test_the_prior_is_the_latest_earlier_frontal_study(cohort):
    skips = 0
    for patient in cohort:
        for position, visit in enumerate(patient.visits):
            frontal = [one for one in patient.visits[:position] if {"AP", "PA"} & {film.view for film in one.films}]
            assert visit.prior is (frontal[-1] if frontal else None)
            skips += bool(frontal) and frontal[-1] is not patient.visits[position - 1]
    assert skips > 100


@pytest.mark.parametrize("seed", range(20))
def test_three_patients_give_labelled_pairs_in_every_split(seed):
    patients = [make_patient(seed, index) for index in range(3)]
    labelled = {patient.split for patient in patients for visit in patient.visits if visit.frontal and visit.changes}
    assert labelled == {"train", "validate", "test"}


@pytest.mark.parametrize("timed", [False, True])
def test_the_interval_and_the_last_change_foretell_the_next_only_when_timed(timed):
    changes = pd.DataFrame(
        {
            "soon": visit.time - visit.prior.time < timedelta(days=1),
            "last": visit.prior.changes[finding].direction,
            "now": change.direction,
        }
        for index in range(1500)
        for visit in make_patient(0, index, timed).visits
        for finding, change in visit.changes.items()
        if finding in visit.prior.changes and finding in visit.prior.findings
    )
    stays = (changes["now"] == "stable").groupby(changes["soon"]).mean()
    worsens = (changes["now"] == "worsening").groupby(changes["last"]).mean()
    assert (stays[True] - stays[False] > 0.3) == (worsens["worsening"] - worsens["improving"] > 0.3) == timed
