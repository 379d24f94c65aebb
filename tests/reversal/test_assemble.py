import sys
import tarfile
from itertools import count as counter
from random import Random
from xml.etree import ElementTree

import pandas as pd
import pytest

from mrid.reversal import rules
from mrid.reversal.assemble import reverse_training_pairs
from mrid.reversal.verify import Inversion
from mrid.sources.phantom.patient import make_patient
from mrid.sources.phantom.report import describe, describe_change
from mrid.text.labeler import RuleLabeler
from mrid.text.reading.terms import Lexicon, packaged_lexicon
from mrid.text.vocabulary import OPPOSITE

EDEMA = "Mild edema."


def reverse(*cases, answer=None, lexicon=None):
    """Each case is a prior report, a current report and a split. Also returns what the back end was asked."""
    pairs = pd.DataFrame(
        [(f"now{index}", f"then{index}", split) for index, (_, _, split) in enumerate(cases)]
        + [(f"then{index}", None, split) for index, (_, _, split) in enumerate(cases)],
        columns=["study_id", "prior_study_id", "split"],
    )
    texts = [current for _, current, _ in cases] + [prior for prior, _, _ in cases]
    asked = []

    def invert(sentences):
        asked.extend(sentences)
        return [Inversion(answer, True) if answer else rules.invert(one, lexicon) for one in sentences]

    return reverse_training_pairs(pairs, pairs[["study_id"]].assign(text=texts), invert, lexicon), asked


def outcome(prior, current, **options):
    """The reversed report, or the reason why there is none."""
    [row] = reverse((prior, current, "train"), **options)[0].reports.itertuples()
    return row.text if row.accepted else row.reason


def present(labeler, text):
    return {finding: status for finding, status in labeler.label(text).findings.items() if status != "negative"}


@pytest.mark.parametrize("sentence", ["Edema is unchanged.", "No change in the edema.", "No interval change."])
def test_a_stable_sentence_is_kept_without_asking(sentence):
    reversal, asked = reverse((EDEMA, sentence, "train"))
    assert reversal.reports["text"].tolist() == [f"{EDEMA} {sentence}"]
    assert asked == []


@pytest.mark.parametrize(
    "sentence",
    ["No new consolidation.", "The effusion has not increased.", "The heart is enlarged.", "Right larger than left."],
)
def test_one_way_and_static_sentences_are_left_out(sentence):
    reversal, asked = reverse((EDEMA, f"{sentence} The edema has improved.", "train"))
    assert reversal.reports["text"].tolist() == [f"{EDEMA} The edema has worsened."]
    assert asked == ["The edema has improved."]


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        (
            "Cardiomegaly is unchanged and the edema has abated.",
            "The cardiomegaly is unchanged. The edema has worsened.",
        ),
        ("Stable cardiomegaly with spreading consolidation.", "Stable cardiomegaly. Improving consolidation."),
        ("Cardiomegaly is stable, but the lungs are murkier.", "The cardiomegaly is unchanged."),
        # These are true of the later film alone.
        ("Stable cardiomegaly with a large right pleural effusion.", "Stable cardiomegaly."),
        ("Stable cardiomegaly without edema.", "Stable cardiomegaly."),
    ],
)
def test_only_the_stable_part_of_a_sentence_is_kept_as_it_is(current, expected):
    prior = "Cardiomegaly, edema and consolidation."
    assert outcome(prior, current) == f"{prior} {expected}"


@pytest.mark.parametrize(
    ("prior", "is_accepted"), [("No pleural effusion.", False), ("Small left pleural effusion.", True)]
)
def test_each_change_of_an_inversion_is_held_to_the_prior(prior, is_accepted):
    answer = "The pneumothorax has resolved, but the effusion is larger."
    expected = f"{prior} {answer}" if is_accepted else "contradiction"
    assert outcome(prior, "New pneumothorax, but the effusion is smaller.", answer=answer) == expected


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        (
            "Left opacity, likely atelectasis.",
            "Left retrocardiac opacity has decreased, likely reflecting atelectasis.",
        ),
        ("Left opacity.", "Left retrocardiac opacity has decreased."),
    ],
)
def test_an_inversion_keeps_its_explanation_if_the_prior_bears_it_out(prior, expected):
    current = "Left retrocardiac opacity has increased, likely reflecting atelectasis."
    assert outcome(prior, current, answer=current.replace("increased", "decreased")) == f"{prior} {expected}"


@pytest.mark.parametrize(
    ("prior", "restated"),
    [
        ("Large left effusion is unchanged.", "Large left effusion."),
        ("The large left effusion has decreased.", "Left effusion."),
        ("New right basal opacity. This may be pneumonia.", "Right basal opacity. Possible pneumonia."),
        ("The heart remains enlarged.", "Cardiomegaly."),
        ("Persistent pneumomediastinum.", "Pneumomediastinum."),
        ("Interval placement of a right IJ catheter.", "Right IJ catheter."),
    ],
)
def test_a_finding_of_a_prior_sentence_that_looks_back_is_restated(prior, restated):
    reversal, _ = reverse((prior, "New right pneumothorax.", "train"))
    assert reversal.reports["text"].tolist() == [f"{restated} The right pneumothorax has resolved."]
    assert reversal.summary["repaired"] == {"finding_restated": 1}


@pytest.mark.parametrize(
    ("prior", "current", "expected"),
    [
        (
            "Left effusion.",
            "There is a left effusion. This has increased since ___.",
            "The left effusion has decreased.",
        ),
        ("Clear.", "Right opacities are seen. However, these are new.", "The right opacities have resolved."),
        (EDEMA, "The heart is enlarged. Mild edema. It is unchanged.", "Mild edema, which is unchanged."),
        ("A mass.", "A left effusion. They are unchanged. The mass is larger.", "The mass is smaller."),
        ("A mass.", "No edema. This is unchanged. The mass is larger.", "The mass is smaller."),
    ],
)
def test_a_pronoun_takes_its_finding_from_the_sentence_before(prior, current, expected):
    assert outcome(prior, current) == f"{prior} {expected}"


@pytest.mark.parametrize(
    "current",
    [
        "This has increased.",
        "No left effusion. This has increased.",
        "There is a pneumothorax and the heart size is normal. This is larger.",
        "There is a left effusion; the heart size is normal. This has increased.",
        "There is a left effusion. There is a right effusion. These are new.",
    ],
)
def test_a_pronoun_with_no_sure_finding_drops_the_report(current):
    assert outcome(EDEMA, current) == "no_finding_named"


@pytest.mark.parametrize("sentence", ["In the right setting, this is worrying.", "Its edge is sharp."])
def test_a_prior_sentence_goes_with_the_one_that_it_points_back_to(sentence):
    prior = f"A left nodule. This may be a scar. New edema. {sentence} No effusion."
    assert outcome(prior, "Edema has improved.") == (
        "A left nodule. This may be a scar. No effusion. The edema has worsened."
    )


def test_the_prior_gives_only_what_holds_without_an_earlier_study():
    prior = "1. No pneumothorax. 2. Persistent edema. 3. The effusion has resolved. 4. Normal heart size"
    assert outcome(prior, "Edema is worse.") == "No pneumothorax. Normal heart size. The edema is better."


@pytest.mark.parametrize(
    ("prior", "current", "reason"),
    [
        (EDEMA, "The edema has improved. It is much larger.", "no_finding_named"),
        (EDEMA, "Small left effusion. No new opacity.", "no_change_described"),
        (None, "The edema has improved.", "prior_has_no_text"),
        ("Cardiomegaly and edema.", "Cardiomegaly is unchanged and the edema has ebbed.", "unread_change"),
        ("Cardiomegaly.", "Stable cardiomegaly with blossoming consolidation.", "unread_change"),
        ("Small left effusion.", "Stable large left effusion.", "contradiction"),
        (EDEMA, "Severe edema is unchanged.", "contradiction"),
        ("No pneumothorax.", "The left pneumothorax has increased.", "contradiction"),
        ("Small left pleural effusion.", "New left pleural effusion.", "contradiction"),
        ("The left effusion is larger.", "New left pleural effusion.", "contradiction"),
        ("No pneumothorax.", "The left pneumothorax is unchanged.", "contradiction"),
        ("The lungs are clear.", "Stable cardiomegaly with a large right pleural effusion.", "finding_added"),
        ("Small right effusion.", "The left effusion has increased.", "finding_added"),
        ("Possible pneumonia.", "The pneumonia has improved.", "finding_added"),
    ],
)
def test_a_report_is_reversed_whole_or_not_at_all(prior, current, reason):
    reversal, _ = reverse((prior, current, "train"))
    [row] = reversal.reports.itertuples()
    assert (row.study_id, row.prior_study_id, row.accepted, row.reason) == ("now0", "then0", False, reason)
    assert pd.isna(row.text)
    assert reversal.summary["rejected"] == {reason: 1}


def test_a_list_mark_is_no_part_of_a_name():
    assert outcome("1.Clear.", "1.Clear. 2.New right pneumothorax.") == "Clear. The right pneumothorax has resolved."


@pytest.mark.parametrize("report", ["The left effusion has increased.", "Edema is unchanged."])
def test_a_report_that_repeats_its_prior_is_not_reversed(report):
    reversal, asked = reverse((report.upper(), report, "train"))
    assert (reversal.summary["accepted"], reversal.summary["rejected"], asked) == (0, {"same_report": 1}, [])


def test_the_audit_gives_the_study_the_sentence_and_the_reason_of_every_refusal():
    better, hidden = "The edema has improved.", "Stable cardiomegaly with blossoming consolidation."
    cases = [
        (EDEMA, f"{better} Increased left opacity."),
        ("No edema.", better),
        ("Cardiomegaly.", hidden),
        ("Possible pneumonia.", "Clear apices. The pneumonia has improved."),
        (EDEMA, "Clear."),
    ]
    audit = reverse(*((*case, "train") for case in cases))[0].audit.fillna({"sentence": "", "reason": ""})
    assert audit[["study_id", "prior_study_id", "sentence", "reason"]].to_numpy().tolist() == [
        ["now0", "then0", better, ""],
        ["now0", "then0", "Increased left opacity.", "may_describe_one_film"],
        ["now1", "then1", better, "contradiction"],
        ["now2", "then2", hidden, "unread_change"],
        ["now3", "then3", "The pneumonia has improved.", "finding_added"],
        ["now4", "then4", "", "no_change_described"],
    ]


def test_the_other_side_is_no_contradiction():
    assert outcome("Right effusion.", "New left effusion.") == "Right effusion. The left effusion has resolved."


def test_a_projects_own_findings_are_reversed(tmp_path):
    (tmp_path / "findings.toml").write_text('[edema]\nfinding = ["wet (lung|lungs)"]')
    assert outcome("Wet lungs.", "New wet lungs.", lexicon=Lexicon(tmp_path)) == "contradiction"
    assert outcome("Clear.", "New wet lungs.", lexicon=Lexicon(tmp_path)) == "Clear. The wet lungs have resolved."


@pytest.mark.parametrize("piece", [", ", "left effusion, ", "increased and "])
def test_an_endless_sentence_is_refused_in_linear_work(piece):
    def calls(characters):
        sentence, count = f"The edema is worse {piece * (characters // len(piece))}.", counter()
        sys.setprofile(lambda *_: next(count))
        try:
            assert outcome(f"{EDEMA} {sentence}", sentence) == "no_rule"
        finally:
            sys.setprofile(None)
        return next(count)

    calls(1_000)
    assert calls(20_000) < 5 * calls(5_000)  # Linear work makes 4 times as many calls, and quadratic 16.


def test_only_training_text_is_read_and_each_sentence_once():
    reversal, asked = reverse(
        (EDEMA, "The edema is worse.", "train"),
        (EDEMA, "The edema is worse.", "train"),
        (EDEMA, "The effusion is larger.", "val"),
        (EDEMA, "The pneumothorax is larger.", "test"),
    )
    assert asked == reversal.audit["sentence"].unique().tolist() == ["The edema is worse."]
    assert reversal.reports["study_id"].tolist() == ["now0", "now1"]
    assert reversal.summary["balance"] == {
        "before": {"improving": 0, "stable": 0, "worsening": 2},
        "after": {"improving": 2, "stable": 0, "worsening": 2},
    }


def test_no_training_pair_gives_empty_tables_with_their_columns():
    reversal, _ = reverse((EDEMA, "The edema is worse.", "val"))
    assert list(reversal.reports) == ["study_id", "prior_study_id", "text", "accepted", "reason"]
    assert reversal.summary["candidates"] == len(reversal.reports) == len(reversal.audit) == 0


def test_every_change_of_the_phantom_is_turned_round():
    random, labeler = Random(0), RuleLabeler(packaged_lexicon())
    visits = [visit for index in range(150) for visit in make_patient(1, index).visits if visit.prior and visit.changes]
    cases = [
        (
            " ".join(describe(lesion, random) for lesion in visit.prior.findings.values()) or "Clear lungs.",
            " ".join(describe_change(change, random) for change in visit.changes.values()),
            "train",
        )
        for visit in visits
    ]
    assert len(cases) > 200
    for (_, current, _), text in zip(cases, reverse(*cases)[0].reports["text"], strict=True):
        forward = {(one.finding, one.side, OPPOSITE[one.direction]) for one in labeler.label(current).changes}
        assert {(one.finding, one.side, one.direction) for one in labeler.label(text).changes} == forward


def test_no_reversal_of_openis_reports_adds_or_loses_a_finding(real_data):
    with tarfile.open(real_data / "openi/NLMCXR_reports.tgz") as archive:
        trees = [ElementTree.parse(archive.extractfile(member)) for member in archive if member.isfile()]
    sections = [{one.get("Label"): one.text or "" for one in tree.iter("AbstractText")} for tree in trees]
    texts = sorted(filter(None, (f"{one['FINDINGS']} {one['IMPRESSION']}".strip() for one in sections)))
    priors = Random(0).sample(texts, len(texts))
    reversal, _ = reverse(*((prior, current, "train") for prior, current in zip(priors, texts, strict=True)))
    print({key: reversal.summary[key] for key in ("candidates", "accepted", "rejected", "repaired")})
    labeler = RuleLabeler(packaged_lexicon())
    accepted = [
        (prior, row.text) for prior, row in zip(priors, reversal.reports.itertuples(), strict=True) if row.accepted
    ]
    assert len(accepted) > 100
    assert sum(present(labeler, prior) != present(labeler, text) for prior, text in accepted) == 0
