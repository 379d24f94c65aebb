"""The names of findings and directions, and the paper's change vocabulary (Table A1)."""

import json
import re
from importlib.resources import files

DIRECTIONS = ("improving", "stable", "worsening")
OPPOSITE = {"improving": "worsening", "stable": "stable", "worsening": "improving"}

# In the order of CheXbert's heads.
FINDINGS = (
    "enlarged_cardiomediastinum",
    "cardiomegaly",
    "lung_opacity",
    "lung_lesion",
    "edema",
    "consolidation",
    "pneumonia",
    "atelectasis",
    "pneumothorax",
    "pleural_effusion",
    "pleural_other",
    "fracture",
    "support_devices",
    "no_finding",
)
PROGRESSION_FINDINGS = ("consolidation", "edema", "pleural_effusion", "pneumonia", "pneumothorax")

CHANGE_TERMS: dict[str, list[str]] = json.loads((files("mrid.text") / "lexicon/changes.json").read_text("utf-8"))
CHANGE_TERM = re.compile(
    r"\b(?:" + "|".join(term.replace(" ", r"\s+") for terms in CHANGE_TERMS.values() for term in terms) + r")\b",
    re.IGNORECASE,
)
