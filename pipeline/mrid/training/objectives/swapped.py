"""Direction as a hard negative: a report that says which way a finding went must not match its own pair swapped."""

from mrid.model.layers import Memory
from mrid.training.forward import Forward


def swapped_memory(forward: Forward) -> list[Memory]:
    """Cro_t's view of the batch's directional pairs, swapped. All else is as it was, so only their order tells."""
    films, network = forward.films, forward.network
    current = films.current.index_copy(0, films.paired, films.prior)
    swapped = films._replace(current=current, prior=films.current.index_select(0, films.paired))
    return network.text.remember(network.see(swapped).tokens.index_select(0, forward.batch.directional))
