import pytest

from mrid.reversal.decompose import Kind, classify
from mrid.text.reading.terms import packaged_lexicon


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("The pneumonia has progressed.", Kind.DIRECTIONAL),
        ("The heart has enlarged.", Kind.DIRECTIONAL),
        ("Increased markings since the prior study.", Kind.DIRECTIONAL),
        ("No pneumothorax, and the effusion is smaller.", Kind.DIRECTIONAL),
        ("Cardiomegaly is unchanged.", Kind.STABLE),
        ("No change in the effusion.", Kind.STABLE),
        ("The increased opacity at the apex is unchanged.", Kind.STABLE),
        ("No new consolidation.", Kind.ONE_WAY),
        ("The effusion has not increased.", Kind.ONE_WAY),
        ("Recommend another film to confirm resolution.", Kind.ONE_WAY),
        ("She reports worsening cough.", Kind.ONE_WAY),
        ("An opacity, which may represent developing pneumonia.", Kind.ONE_WAY),
        ("The heart is enlarged.", Kind.STATIC),
        ("Right larger than left.", Kind.STATIC),
        ("Diffusely increased interstitial markings.", Kind.STATIC),
        ("Emphysema with decreased vascular markings.", Kind.STATIC),
        ("Opacities with more confluent consolidation at the base.", Kind.STATIC),
        ("Resorption atelectasis at the left base.", Kind.STATIC),
        ("The nodule is better seen on CT.", Kind.STATIC),
        ("The nodule is better seen on the prior CT.", Kind.ONE_WAY),
        ("Increased opacity at the apex, unchanged from prior.", Kind.STABLE),
        ("Persistent increased density at the apex compared with prior.", Kind.ONE_WAY),
        ("There is now an effusion.", Kind.DIRECTIONAL),
        ("There is now a large effusion.", Kind.DIRECTIONAL),
        ("There is now a chest tube.", Kind.ONE_WAY),
        ("A 7 mm nodule, previously 5 mm.", Kind.DIRECTIONAL),
        ("A 6 mm nodule, previously 5 mm.", Kind.DIRECTIONAL),
        ("Nodules measure 4 mm or less.", Kind.STATIC),
        ("The nodule is larger than in 2019 but unchanged from the most recent study.", Kind.DIRECTIONAL),
        ("The node measures 15 mm, previously 8 mm, and the mass is unchanged.", Kind.DIRECTIONAL),
        ("The tube ends 3 cm above the carina, previously 6 cm.", Kind.ONE_WAY),
    ],
)
def test_cues_are_read_in_context(sentence, kind):
    assert classify(sentence, packaged_lexicon()).kind is kind


@pytest.mark.parametrize(
    ("sentence", "kept"),
    [
        ("Small left effusion.", True),
        ("Wires from a prior sternotomy.", True),
        ("A nodule is again seen.", False),
        ("Persistent left effusion.", False),
        ("Interval removal of the chest tube.", False),
        ("Stable cardiomegaly.", False),
        ("The edema has improved.", False),
    ],
)
def test_a_prior_sentence_must_not_look_further_back(sentence, kept):
    assert (classify(sentence, packaged_lexicon()).kind is Kind.STATIC) is kept
