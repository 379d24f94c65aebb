import pytest

import mrid
from mrid.text.labeler import RuleLabeler
from mrid.text.sections import free_sections, given_sections

CORRECTED = [
    (
        "Small pneumothorax.",
        "There is no pneumothorax; the line is a skin fold.",
        "There is no pneumothorax. The line is a skin fold.",
    ),
    ("Left effusion.", "The effusion is on the right, not the left.", "The effusion is on the right, not the left."),
    ("Small pneumothorax and moderate left effusion.", "No pneumothorax.", "Moderate left effusion. No pneumothorax."),
    ("No edema or effusion.", "Mild edema.", "No pleural effusion. Mild edema."),
    ("Bilateral effusions.", "No left effusion.", "Right pleural effusion is present. No left effusion."),
    ("Edema. Pneumothorax. It has grown.", "The pneumothorax was reported in error.", "Edema. No pneumothorax."),
    ("Pneumothorax.", "Please disregard the pneumothorax.", "No pneumothorax."),
    ("Pneumothorax.", "The report describes a pneumothorax. This is incorrect.", "No pneumothorax."),
    ("Left nodule.", "The nodule is a nipple shadow.", "No lung lesion."),
    ("Pneumonia.", "The previously described pneumonia is not present.", "No pneumonia."),
    ("Pneumonia.", "Atelectasis was wrongly described as pneumonia.", "No pneumonia. Atelectasis is present."),
    ("Left effusion.", "Left effusion should read right effusion.", "No left pleural effusion. Right effusion."),
    ("Left pneumothorax.", "Left should read right.", "No left pneumothorax. Right pneumothorax is present."),
    ("The edema has increased.", "The edema has decreased.", "The edema has decreased."),
    ("Edema.", "No edema.\nAddendum 2: Mild edema.", "Mild edema."),
    ("Endotracheal tube. Left chest tube.", "No chest tube.", "Endotracheal tube. No chest tube."),
]
ADDED_TO = [
    ("Left effusion.", "There is also a right effusion."),
    ("Right nodule.", "A 5 mm left nodule."),
    ("Bilateral effusions.", "The right effusion is loculated."),
    ("Small left pneumothorax.", "No tension pneumothorax."),
    ("Small left pneumothorax.", "The pneumothorax was discussed with the ward."),
    ("Left clavicle fracture.", "No rib fracture."),
    ("Clear lungs.", "Small pneumothorax. This was a dictation error."),
]


@pytest.fixture(scope="module")
def labeler():
    return RuleLabeler()


@pytest.mark.parametrize(("body", "addendum", "text"), CORRECTED + [(*case, " ".join(case)) for case in ADDED_TO])
def test_an_addendum_wins_for_what_it_speaks_of_and_nothing_else(labeler, body, addendum, text):
    report = f"Findings: {body}\nADDENDUM: {addendum}"
    assert free_sections(report).text == text
    assert given_sections(body, f"Addendum: {addendum}").text == text
    assert labeler.label(report) == labeler.label(text)


@pytest.mark.parametrize(
    "report",
    [
        "Addendum: No pneumothorax.\nFindings: Pneumothorax. Edema.",
        "Addendum begins\nNo pneumothorax.\nAddendum ends\nPneumothorax. Edema.",
        "Findings: Edema.\nImpression: Pneumothorax.\nAddendum:\nImpression: No pneumothorax.",
        "Addendum:\nImpression: No pneumothorax.\nFindings: Edema.\nImpression: Pneumothorax.",
        "Findings: Pneumothorax. Edema.\nAddendum:\nSigned by: Dr Example\nThere is no pneumothorax.",
    ],
)
def test_an_addendum_wins_wherever_it_stands(labeler, report):
    expected = {"edema": "positive", "pneumothorax": "negative"}
    assert mrid.label([report])[0]["findings"] == labeler.label(report).findings == expected


def test_a_prediction_is_scored_against_the_corrected_report():
    references = ["Findings: Pneumothorax and edema.\nAddendum: No pneumothorax."]
    assert mrid.score(references, ["Edema. No pneumothorax."], meteor=False)["ce_rules"]["f1"] == 1
