import pytest

from mrid.params.schema import DataParams
from mrid.sources.cohort.splits import hashed_splits

PATIENTS = [str(number) for number in range(5000)]


def split(patients, **data):
    return hashed_splits(patients, patients, DataParams(**data)).to_dict()


def test_shares_are_as_asked():
    splits = list(split(PATIENTS, val_share=0.1, test_share=0.3).values())
    shares = [splits.count(name) / len(splits) for name in ("train", "val", "test")]
    assert shares == pytest.approx([0.6, 0.1, 0.3], abs=0.02)


def test_only_the_seed_moves_a_patient():
    first = split(PATIENTS[:500])
    assert first.items() <= split(PATIENTS[::-1]).items()
    assert first != split(PATIENTS[:500], split_seed=1)


def test_a_tiny_collection_still_fills_the_splits_that_were_asked_for():
    assert sorted(split(PATIENTS[:3], val_share=1e-9, test_share=1e-9).values()) == ["test", "train", "val"]
    assert sorted(split(PATIENTS[:3], val_share=1e-9, test_share=0.0).values()) == ["train", "train", "val"]


@pytest.mark.parametrize("seed", range(20))
def test_three_patients_are_enough_under_any_seed(seed):
    assert sorted(split(PATIENTS[:3], split_seed=seed).values()) == ["test", "train", "val"]
