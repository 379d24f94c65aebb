"""What the numbers mean. This is stored beside them, since scores compare only under one protocol."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from mrid.evaluation.bootstrap import Bootstrap

OUR_SECTIONS = "findings and impression, whole"
COHORTS = {
    "lrrg": ("studies with a frontal image, report text and an earlier frontal image of that patient", OUR_SECTIONS),
    "rrg": ("studies with a frontal image and report text; one image each", OUR_SECTIONS),
    "r2gen": ("every image in R2Gen's annotation.json, lateral ones included", OUR_SECTIONS),
    "longitudinal_mimic": (
        "consecutive studies in R2Gen's annotation.json by date: a study's first image, the previous one's last",
        OUR_SECTIONS,
    ),
}


def digest(values: Iterable[str]) -> str:
    """A short hash that does not depend on order."""
    return hashlib.sha256(json.dumps(sorted(values)).encode()).hexdigest()[:16]


def describe_cohort(ids: Iterable[str], patient_ids: Iterable[str]) -> dict[str, Any]:
    ids = list(ids)
    return {"count": len(ids), "patients": len(set(patient_ids)), "id_hash": digest(ids)}


def describe_method(
    labelers: Mapping[str, str], bootstrap: Bootstrap, unit: str = "patients", classes: int = 14
) -> dict[str, str]:
    return {
        "cleaning": "R2Gen's, for BLEU, METEOR, ROUGE-L and TEM; references are neither cut nor given <unk>",
        "text_metrics": "pycocoevalcap 1.2: corpus BLEU and METEOR 1.5, mean ROUGE-L",
        "finding_labeler": labelers["findings"],
        "change_labeler": labelers["changes"],
        "averaging": f"micro, {classes} classes, uncertain as positive, unless a metric's name says otherwise",
        "intervals": f"95% percentile bootstrap over {unit}, {bootstrap.resamples} resamples, seed {bootstrap.seed}",
    }
