"""What a training sample's background looks like in one step."""

from mrid.model.background import NOTHING_KNOWN, Background
from mrid.seeds import random_for


def partly_forgotten(background: Background, rate: float, seed: int, place: int) -> Background:
    """Each part may be missing at prediction, so each goes with this chance, apart from the others."""
    if background == NOTHING_KNOWN:
        return background
    random = random_for(seed, "background", place)  # its own, so that no other draw changes
    dates, earlier, report, indication = random.random(4) < rate
    kept = Background(
        background.days,
        background.earlier[: random.integers(len(background.earlier)) if earlier and background.earlier else None],
        None if report else background.prior_report,
        None if indication else background.indication,
    )
    return kept.undated() if dates else kept
