"""What a labeler says about one report, and the plain sentences that say the same."""

from dataclasses import dataclass, field

POSITIVE, UNCERTAIN, NEGATIVE = "positive", "uncertain", "negative"
LEFT, RIGHT, BILATERAL = "left", "right", "bilateral"
# The finding of a change that names none, as in "Radiological worsening."
OVERALL = "overall"

NOTHING_SEEN = "No acute finding."
NOT_NORMAL = "The film may be abnormal, though no one finding is likely enough to name."
# The findings whose names are not words of a report.
NAMES = {
    "enlarged_cardiomediastinum": "widening of the mediastinum",
    "pleural_other": "pleural thickening",
    "support_devices": "support device",
}
PREDICATES = {None: "is present", "improving": "has improved", "stable": "is unchanged", "worsening": "has worsened"}


@dataclass(frozen=True)
class Change:
    """How a finding changed since the prior study. New is `worsening` and resolved is `improving`."""

    finding: str
    side: str | None
    direction: str


@dataclass(frozen=True)
class ReportLabels:
    """`findings` maps a name to `positive`, `negative` or `uncertain`, and leaves out what is not mentioned."""

    findings: dict[str, str]
    changes: tuple[Change, ...]
    sides: dict[str, str] = field(default_factory=dict)
    """`left`, `right` or `bilateral`, for each positive or uncertain finding that the report gives a side."""


def plain_name(finding: str) -> str:
    return NAMES.get(finding, finding.replace("_", " "))


def plain_sentence(
    finding: str, present: bool = True, side: str | None = None, direction: str | None = None, in_prior: bool = False
) -> str:
    """A finding's state in words that the labeler reads back as that state."""
    subject = " ".join(filter(None, [side, plain_name(finding)]))
    if direction == "worsening" and not in_prior:
        return f"New {subject}."
    return f"{subject.capitalize()} {PREDICATES[direction] if present else 'has resolved'}."
