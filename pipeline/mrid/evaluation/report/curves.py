"""Training curves, as small charts: one for each loss, and one for each objective's score on the validation split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mrid.curve_columns import GUESS, MARGIN, VALIDATION_SCORES, loss_columns

POINTS_PER_CURVE = 60
# What each objective is scored by, and the guess that it must beat.
MEASURES = {
    "mrm": ("loss", "a guess from word frequencies"),
    "midm": ("share of the variance explained", "the same model with another pair's report"),
    "irc": ("recall at 10", "a guess"),
    "irm": ("AUROC of true against random reports", "a guess"),
    "rg": ("loss", "a guess from word frequencies"),
}

Point = tuple[float, float]  # in percent of the chart, from its top left corner


@dataclass(frozen=True)
class Plot:
    """`first` and `last` are the ends of the line. The axes run from `bottom` to `top`, and 0 to `steps`."""

    first: float
    last: float
    bottom: float
    top: float
    steps: int
    line: list[Point]
    guess: list[Point]


@dataclass(frozen=True)
class Chart:
    loss: str
    training: Plot
    validation: Plot | None
    verdict: str


def charts(curve: pd.DataFrame) -> list[Chart]:
    losses = [name for name in loss_columns(list(curve.columns)) if not name.startswith("val_")]
    logged = [name for name in losses if curve[name].notna().any()]
    # The total of one loss would be the same line again.
    return [_chart(curve, name) for name in logged if name != "loss" or len(logged) != 2]


def _has_learned(objective: str, row: pd.Series) -> str:
    """One sentence on whether the objective has learned, from a row of the curve that has its score."""
    column, (measure, guesser) = VALIDATION_SCORES[objective], MEASURES[objective]
    score, guess, margin = (row.get(column + ending, np.nan) for ending in ("", GUESS, MARGIN))
    gain = guess - score if measure == "loss" else score - guess
    if np.isnan(margin):
        opening = "There are too few patients to tell whether it learned"
    else:  # MIDM can beat its guess and still explain nothing.
        opening = "It learned" if gain > margin and score > 0 else "It has not been shown to learn"
    return f"{opening}: on the validation split, its {measure} ends at {score:.2f}, against {guess:.2f} for {guesser}."


def _chart(curve: pd.DataFrame, loss: str) -> Chart:
    column = VALIDATION_SCORES.get(loss, "")
    scored = curve.dropna(subset=column) if column in curve else curve[:0]
    if scored.empty:
        return Chart(loss, _plot(curve, loss), None, "")
    return Chart(loss, _plot(curve, loss), _plot(curve, column), _has_learned(loss, scored.iloc[-1]))


def _plot(curve: pd.DataFrame, column: str) -> Plot:
    line, guess = _averaged(curve, column), _averaged(curve, column + GUESS)
    values = np.concatenate([line[:, 1], guess[:, 1]])
    bottom, top, steps = min(values.min(), 0), max(values.max(), 0), int(curve["step"].max())

    def placed(points: np.ndarray) -> list[Point]:
        return [
            (round(100 * x / steps, 1), round(100 * (top - y) / (top - bottom or 1), 1)) for x, y in points.tolist()
        ]

    level = placed(guess)
    return Plot(line[0, 1], line[-1, 1], bottom, top, steps, placed(line), [(0, y) for _, y in level[:1]] + level)


def _averaged(curve: pd.DataFrame, column: str) -> np.ndarray:
    """[points, 2] of steps and values, each the mean of a run of rows."""
    rows = curve.reindex(columns=["step", column]).dropna()
    return rows.groupby(np.arange(len(rows)) * POINTS_PER_CURVE // max(len(rows), 1)).mean().to_numpy(dtype=float)
