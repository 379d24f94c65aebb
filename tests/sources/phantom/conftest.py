import pytest

from mrid.sources.phantom.patient import make_patient


@pytest.fixture(scope="session")
def cohort():
    """The default phantom's truth. Nothing is drawn, so it is cheap."""
    return [make_patient(0, index) for index in range(1200)]


@pytest.fixture(scope="session")
def paired_visits(cohort):
    return [visit for patient in cohort for visit in patient.visits if visit.frontal and visit.prior]
