"""What a labeler says about one report."""

from dataclasses import dataclass, field

POSITIVE, UNCERTAIN, NEGATIVE = "positive", "uncertain", "negative"
LEFT, RIGHT, BILATERAL = "left", "right", "bilateral"
# The finding of a change that names none, as in "Radiological worsening."
OVERALL = "overall"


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
