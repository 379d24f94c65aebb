import re
from random import Random

import pytest

from mrid.sources.phantom.course import DIRECTION_OF_EVENT, Lesion, Progression, sample_lesion
from mrid.sources.phantom.report import describe, describe_change
from mrid.text.vocabulary import CHEST, PROGRESSION_FINDINGS

DIRECTION_OF_TERM = {term: direction for direction, terms in CHEST.change_terms.items() for term in terms}


def lesions(random):
    return [sample_lesion(finding, grade, random) for finding in PROGRESSION_FINDINGS for grade in (1, 2, 3, 4) * 15]


@pytest.mark.parametrize(("event", "direction"), DIRECTION_OF_EVENT.items())
def test_a_sentence_gives_the_finding_its_side_and_only_the_true_direction(event, direction):
    random = Random(0)
    said, bare = [], []
    for lesion in lesions(random):
        sentence = describe_change(Progression(lesion, event), random).lower()
        assert lesion.finding.split("_")[-1] in sentence
        assert re.findall("left|right|bilateral", sentence) == ([] if lesion.finding == "edema" else [lesion.side])
        said.append({DIRECTION_OF_TERM[term] for term in CHEST.change_term.findall(sentence)})
        bare.append(sentence.startswith(lesion.finding.replace("_", " ") + " is "))
    assert all(directions <= {direction} for directions in said)
    assert said.count({direction}) / len(said) > 0.85
    assert sum(bare) / len(bare) == pytest.approx(0.36, abs=0.08)


def test_a_first_description_has_no_change_word():
    random = Random(0)
    assert not any(CHEST.change_term.search(describe(lesion, random)) for lesion in lesions(random))


def test_articles_and_verbs_agree_with_bilateral_effusions():
    random = Random(0)
    assert {describe(Lesion("pleural_effusion", "bilateral", 4, "lower", 1.0, 0), random) for _ in range(200)} == {
        form.format(name)
        for name in ("pleural effusions", "effusions")
        for form in (
            "Large bilateral {}.",
            "There are large bilateral {}.",
            "Large bilateral {} are present.",
            "Large bilateral {} are seen.",
            "There is a large pleural effusion bilaterally.",
        )
    }
