"""What a training sample's background looks like in one step."""

from mrid.model.extensions.clinical_context import NO_CONTEXT, ClinicalContext
from mrid.seeds import random_for


def partly_forgotten(background: ClinicalContext, rate: float, seed: int, place: int) -> ClinicalContext:
    """Each part may be missing at prediction, so each goes with this chance, apart from the others."""
    if background == NO_CONTEXT:
        return background
    random = random_for(seed, "background", place)  # its own, so that no other draw changes
    dates, earlier, report, indication = random.random(4) < rate
    kept = ClinicalContext(
        background.days,
        background.earlier[: random.integers(len(background.earlier)) if earlier and background.earlier else None],
        None if report else background.prior_report,
        None if indication else background.indication,
    )
    return kept.undated() if dates else kept
