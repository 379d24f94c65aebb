"""How scores, cohorts and controls are called wherever people read them."""

from collections.abc import Mapping

from mrid.evaluation.metrics import OUR_SCORES
from mrid.findings.metrics import HEAD_SCORES

NOT_ON_TEST = (
    "The paper's figures are shown only beside those of the test split, since the validation split chose this model."
)
PHANTOM_NOTICE = "Phantom data: these figures come from drawn films and say nothing about patients."

NAMES = {
    "lrrg": "With the prior image (LRRG)",
    "rrg": "From one image (RRG)",
    "r2gen": "R2Gen's MIMIC-CXR cohort (RRG)",
    "longitudinal_mimic": "Longitudinal-MIMIC (LRRG)",
    "best_constant": "Best constant report",
    "constant": "Constant, best wording",
    "constant_clinical": "Constant, best findings",
    "constant_change": "Constant, best changes",
    "copied_prior": "Prior's report copied",
    "wrong_prior": "Another patient's prior",
    "shuffled": "Another study's report",
    "swapped": "Pair swapped",
    "zero_shot": "Zero-shot",
    "prompted": "Prompted, with states",
    "few_shot": "Few-shot",
    "heads": "Direction head",
    "heads_wrong_prior": "Direction head, another patient's prior",
    "findings": "Finding heads",
    "ce": "Clinical efficacy",
    "ce_rules": "Clinical efficacy (rules)",
    "sentences": "Sentence similarity",
    "overall": "Whole film",
    "mixed_change": "Mixed-change subset",
    "true_prior_stable": "Says stable, given the true prior",
    "same_image_stable": "Says stable, given the same image twice",
    "swapped_flipped": "Flips direction, given the pair swapped",
    "roc_auc": "ROC-AUC",
    "ms_cxr_t": "MS-CXR-T",
    "chest_imagenome": "Chest ImaGenome",
    "mimic": "MIMIC-CXR",
    "chexpert_plus": "CheXpert Plus",
    "rexgradient": "ReXGradient",
    "padchest_gr": "PadChest-GR",
    "taix_ray": "TAIX-Ray",
    "nih": "NIH ChestX-ray14",
    "openi": "Open-i",
    "train": "Training",
    "val": "Validation",
    "partly_val": "Partly validation",
    "ms_cxr_t_patient": "MS-CXR-T patient",
}


def name_of(key: str) -> str:
    """Never that of a plugin's score, whose key may be a finding's or a split's too."""
    if score := (OUR_SCORES | HEAD_SCORES).get(key):
        return score.name
    words = key.replace("_", " ")
    return NAMES.get(key, words[:1].upper() + words[1:])


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def size_text(count: int, things: str, patients: int | None) -> str:
    return counted(count, things) + ("" if patients is None else f" of {counted(patients, 'patient')}")


def left_out_notes(reasons: Mapping[str, str]) -> list[str]:
    return [f"Left out {name}: {reason}." for name, reason in reasons.items()]
