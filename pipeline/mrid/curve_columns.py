"""The columns of a training curve, as training writes them and the run report reads them."""

from collections.abc import Collection

NOT_LOSSES = ("step", "gradient_norm", "samples_per_second", "waiting_share")


def loss_columns(columns: Collection[str]) -> list[str]:
    """Any unknown column is a loss, since it may be a plugin's.

    An objective's other values begin with its name, as `midm_target_variance` does.
    """
    prefixes = tuple(f"{name}_" for name in columns)
    return [name for name in columns if name not in NOT_LOSSES and not name.startswith(prefixes)]
