from pathlib import Path

import pytest

from mrid.reversal.verify import Inversion, check, judge

LEFT = "The left effusion has increased."
TWO = "The left effusion and right atelectasis have increased."


@pytest.mark.parametrize(
    ("sentence", "inversion", "failure"),
    [
        (LEFT, LEFT, "direction"),
        (LEFT, "The left effusion is worse.", "direction"),
        (LEFT, "The left effusion is unchanged.", "direction"),
        (LEFT, "The left effusion has resolved.", "direction"),
        ("New left effusion.", "The left effusion has decreased.", "direction"),
        ("Lung volumes have improved.", "Lung volumes have increased.", "direction"),
        ("Edema has improved, but the effusion is larger.", "Edema has worsened.", "direction"),
        ("Edema has improved, but the effusion is larger.", "Edema is worse, but the effusion is larger.", "direction"),
        (
            "Stable left effusion with worse right opacity.",
            "Stable right effusion with better right opacity.",
            "side",
        ),
        (LEFT, "The right effusion has decreased.", "side"),
        (LEFT, "The effusion has decreased.", "side"),
        ("The left upper lobe opacity is larger.", "The left lower lobe opacity is smaller.", "side"),
        (TWO, "The right effusion and left atelectasis have decreased.", "side"),
        ("The left effusion and edema have increased.", "The effusion and left edema have decreased.", "side"),
        (TWO, "The left atelectasis and right effusion have decreased.", "side"),
        (LEFT, "The left pneumothorax has decreased.", "finding"),
        ("New pneumoperitoneum.", "The pneumopericardium has resolved.", "finding"),
        (LEFT, "The left effusion has not increased.", "negation"),
        (LEFT, "The left effusion has not decreased.", "negation"),
        ("The edema may be worse.", "The edema is better.", "doubt"),
        ("The effusion has increased and is now large.", "The effusion has decreased and is large.", "other_film"),
        (LEFT, "The left effusion has decreased. The heart is normal.", "finding"),
        ("New small effusion.", "The large effusion has resolved.", "added_words"),
        (LEFT, "Here is your answer: the left effusion has decreased.", "added_words"),
        (LEFT, "The left effusion has decreased?", "added_words"),
    ],
)
def test_a_wrong_inversion_fails_by_name(sentence, inversion, failure):
    assert check(sentence, inversion) == failure


@pytest.mark.parametrize("inversion", ["The left effusion is smaller.", "Interval decrease in the left effusion."])
def test_other_wordings_pass(inversion):
    assert check(LEFT, inversion) is None


@pytest.mark.parametrize(
    ("inversion", "verdicts"),
    [
        (Inversion("The left effusion has decreased.", True), (True, True, None)),
        (Inversion("The left effusion has decreased.", False, "llm_rejected"), (False, True, "llm_rejected")),
        (Inversion("The right effusion has decreased.", True), (True, False, "check_side")),
        (Inversion(None, failure="token_budget"), (None, None, "token_budget")),
    ],
)
def test_either_verdict_rejects(inversion, verdicts):
    assert judge(LEFT, inversion)[2:] == verdicts


def test_an_inversion_must_name_what_changed():
    assert check("This has increased.", "This has decreased.") == "finding"


def test_the_check_accepts_right_inversions_in_any_wording_and_rejects_wrong_ones():
    accepted, sentence = {"+": [], "-": []}, ""
    for line in Path(__file__).with_name("inversions.txt").read_text("utf-8").splitlines():
        if line[:1] in accepted:
            accepted[line[0]].append(check(sentence, line[2:]) is None)
        else:
            sentence = line
    right, wrong = (sum(verdicts) / len(verdicts) for verdicts in accepted.values())
    print(f"Accepted {right:.1%} of {len(accepted['+'])} right and {wrong:.1%} of {len(accepted['-'])} wrong.")
    assert right >= 0.94
    assert wrong <= 0.02
