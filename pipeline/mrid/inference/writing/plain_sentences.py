"""A state in plain words, for when the decoder will not say it."""

from mrid.model.findings.states import FindingState

NOTHING_SEEN = "No acute finding."
# The findings whose names are not words of a report.
NAMES = {
    "enlarged_cardiomediastinum": "widening of the mediastinum",
    "pleural_other": "pleural thickening",
    "support_devices": "support device",
}
PREDICATES = {None: "is present", "improving": "has improved", "stable": "is unchanged", "worsening": "has worsened"}


def plain_sentence(state: FindingState) -> str:
    subject = " ".join(filter(None, [state.side, NAMES.get(state.finding, state.finding.replace("_", " "))]))
    if state.direction == "worsening" and not state.in_prior:
        return f"New {subject}."
    return f"{subject.capitalize()} {PREDICATES[state.direction] if state.present else 'has resolved'}."
