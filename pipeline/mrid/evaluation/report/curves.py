"""Training curves, as one small chart for each loss: their sizes differ too much to share an axis."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mrid.curve_columns import loss_columns

POINTS_PER_CURVE = 60
VALIDATION = "val_"

Point = tuple[float, float]  # in percent of the chart, from its top left corner


@dataclass(frozen=True)
class Chart:
    """`first` and `last` are the ends of the training line. The axes run from `bottom` to `top`, and 0 to `steps`."""

    loss: str
    first: float
    last: float
    bottom: float
    top: float
    steps: int
    training: list[Point]
    validation: list[Point]


def charts(curve: pd.DataFrame) -> list[Chart]:
    losses = [name for name in loss_columns(list(curve.columns)) if not name.startswith(VALIDATION)]
    logged = [name for name in losses if curve[name].notna().any()]
    # The total of one loss would be the same line again.
    return [_chart(curve, name) for name in logged if name != "loss" or len(logged) != 2]


def _chart(curve: pd.DataFrame, loss: str) -> Chart:
    training, validation = _averaged(curve, loss), _averaged(curve, VALIDATION + loss)
    values = np.concatenate([training[:, 1], validation[:, 1]])
    bottom, top, steps = min(values.min(), 0), max(values.max(), 0), int(curve["step"].max())

    def placed(points: np.ndarray) -> list[Point]:
        return [
            (round(100 * x / steps, 1), round(100 * (top - y) / (top - bottom or 1), 1)) for x, y in points.tolist()
        ]

    return Chart(loss, training[0, 1], training[-1, 1], bottom, top, steps, placed(training), placed(validation))


def _averaged(curve: pd.DataFrame, column: str) -> np.ndarray:
    """[points, 2] of steps and values, each the mean of a run of rows."""
    rows = curve.reindex(columns=["step", column]).dropna()
    return rows.groupby(np.arange(len(rows)) * POINTS_PER_CURVE // max(len(rows), 1)).mean().to_numpy(dtype=float)
