"""Drafts are edited until they say what the heads saw, and say it once."""

from itertools import product

import pytest

from mrid.findings.decision import PredictedFindings
from mrid.findings.editor import StateCheck, follow_states, is_spliced, plain_report
from mrid.findings.states import SIDES, FindingState, stated_states
from mrid.inference.drafts import Report, drop_repeats
from mrid.text.labeler import RuleLabeler
from mrid.text.vocabulary import CHEST, DIRECTIONS
from tests.tiny import HEADS

LABELER = RuleLabeler()
GROWN = FindingState("pleural_effusion", True, "left", "worsening", True)
RIGHTLY, PLAINLY = "The left effusion has increased.", "Left pleural effusion has worsened."


def edited(draft, states=(GROWN,), redraft="", has_prior=True, truncated=False):
    report, check = Report(draft, truncated), StateCheck(LABELER, HEADS, states, has_prior)
    follow_states([report], [check], lambda asked: [Report(redraft, False) for _ in asked])
    drop_repeats(report)
    return report.text


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        (f"No edema. {RIGHTLY}", f"No edema. {RIGHTLY}"),
        (f"{RIGHTLY} No edema. {RIGHTLY} no edema.", f"{RIGHTLY} No edema."),
        ("The right effusion has increased. No edema.", f"{PLAINLY} No edema."),
        ("The left effusion has decreased.", PLAINLY),
        ("No pleural effusion. The bones are intact.", f"{PLAINLY} The bones are intact."),
        (f"{RIGHTLY} Mild edema. New pneumothorax.", RIGHTLY),
        ("Left effusion.", PLAINLY),
        (f"{RIGHTLY} The small left effusion is larger. Large left effusion.", RIGHTLY),
    ],
)
def test_a_report_keeps_the_states(draft, expected):
    assert edited(draft) == expected


@pytest.mark.parametrize(
    "spliced",
    [
        "Effusion is larger on the left edema is unchanged.",
        "Increased left effusion stable edema.",
        "There is a left effusion has increased.",
        "The left effusion has increased in the lungs are clear.",
        "The left effusion is larger on the no pneumothorax.",
        "No pneumothorax or consolidation is resolved on the left.",
    ],
)
def test_a_spliced_sentence_is_neither_kept_nor_added(spliced):
    states = GROWN, FindingState("edema", True, None, "stable", True)
    assert edited(spliced, states, redraft=spliced) == f"Edema is unchanged. {PLAINLY}"


@pytest.mark.parametrize(
    "sentence",
    [
        "The left effusion has increased and is now moderate.",
        "The left effusion appears to have increased, with stable edema.",
        "The heart is normal, the lungs are clear.",
        "There is no pneumothorax or pleural effusion.",
        "No new consolidation has developed.",
        "There is a nodular opacity in the left lung.",
        "No change in the effusion, which is stable.",
    ],
)
def test_a_whole_sentence_is_no_splice(sentence):
    assert not is_spliced(LABELER.terms(sentence))


def test_what_is_said_of_two_findings_in_part_is_said_again_of_each_once():
    states = GROWN, FindingState("edema", True)
    assert edited("Left effusion and mild edema.", states) == f"Edema is present. {PLAINLY}"


def test_the_decoders_own_words_come_before_plain_ones():
    assert edited("No edema.", redraft=f"Mild edema. {RIGHTLY}") == f"{RIGHTLY} No edema."


def test_no_change_is_stated_without_a_prior_and_no_sentence_is_left_half_written():
    seen = [FindingState("pleural_effusion", True, "left")]
    assert edited(RIGHTLY, seen, has_prior=False) == "Left pleural effusion is present."
    assert edited(f"{RIGHTLY} The heart is", truncated=True) == RIGHTLY
    assert edited("Mild edema.", []) == "No acute finding."


@pytest.mark.parametrize("finding", sorted(set(CHEST.observations.clinical) - {"no_finding", "support_devices"}))
def test_the_labeler_reads_a_plain_sentence_as_its_state(finding):
    sides = (None, *SIDES) if finding in ("pleural_effusion", "pneumothorax", "atelectasis") else (None,)
    states = [FindingState(finding, True, *rest) for rest in product(sides, (None, *DIRECTIONS))]
    for state in [*states, *(FindingState(finding, False, side, "improving") for side in sides)]:
        for in_prior in (False, True):
            sentence = plain_report(PredictedFindings({}, {}, (state._replace(in_prior=in_prior),)), HEADS).text
            assert stated_states(LABELER.label(sentence))[finding] == state, sentence
