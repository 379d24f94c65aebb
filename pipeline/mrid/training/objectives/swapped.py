"""Direction as a hard negative: a report that says which way a finding went must not match its own pair swapped."""

from mrid.model.layers import KeyValues
from mrid.training.forward import ForwardPass


def swapped_memory(forward: ForwardPass) -> list[KeyValues]:
    """Cro_t's view of the batch's directional pairs, swapped. All else is as it was, so only their order tells."""
    films, network = forward.films, forward.network
    current = films.current.index_copy(0, films.paired, films.prior)
    swapped = films._replace(current=current, prior=films.current.index_select(0, films.paired))
    return network.text.project_key_values(
        network.encode_images(swapped).tokens.index_select(0, forward.batch.directional)
    )
