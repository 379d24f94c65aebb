"""An explanation as one picture: a column for each trial, then the region behind each sentence."""

import textwrap
from os import PathLike
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from mrid.errors import MridError
from mrid.files import atomic_path
from mrid.inference.explanation import AS_GIVEN, BRIGHTNESS, ROTATION_DEGREES, SHIFT_SHARE, Explanation, Trial
from mrid.inference.heat_map import overlay
from mrid.inference.prediction import Progression
from mrid.privacy import guard
from mrid.text.vocabulary import DIRECTIONS

FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
COLOURS = {"improving": "#009e73", "stable": "#b9c0c9", "worsening": "#d55e00"}
TITLES = {
    AS_GIVEN: "As given",
    "reversed": "Pair reversed",
    "occluded": "Peak occluded in both",
    "shifted": f"Current shifted {SHIFT_SHARE:.0%}",
    "rotated": f"Current rotated {ROTATION_DEGREES}°",
    "brightened": f"Current {BRIGHTNESS - 1:.0%} brighter",
}
# A report is text, even with two dollar signs in it.
STYLE = {"font.size": 8.5, "text.parse_math": False, "svg.hashsalt": "mrid"}
# Inches. A fixed layout draws several times faster than one that matplotlib has to solve.
LEFT, PANEL, GAP, BARS, LINE = 1.5, 1.8, 0.1, 1.0, 0.15
CHARACTERS_PER_LINE = 26
PANEL_PIXELS = 216


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in FORMATS or path.is_dir():
        raise MridError(f"Cannot draw to {path}. Give a file that ends in {', '.join(FORMATS)}.")


def save_figure(explanation: Explanation, file: str | PathLike[str]) -> None:
    """Draw to a PNG, JPEG, PDF or SVG file. It shows the films, so git and other users are kept from it."""
    check_figure_path(path := Path(file))
    with (
        matplotlib.rc_context(matplotlib.rcParamsDefault),
        matplotlib.rc_context(STYLE),
        guard(explanation).writing(path),
        atomic_path(path) as partial,
    ):
        _draw(explanation).savefig(partial, format=path.suffix[1:].lower(), dpi=PANEL_PIXELS / PANEL)


class _Sheet:
    """Filled from the top, a row at a time. The figure gets its height at the end."""

    def __init__(self) -> None:
        self.figure, self.top = Figure(), GAP
        self._boxes: dict[Axes, tuple[float, float, float]] = {}

    def row(self, count: int, height: float, label: str = "") -> list[Axes]:
        cells = [self.figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[], frame_on=False) for _ in range(count)]
        self._boxes |= {cell: (LEFT + column * (PANEL + GAP), self.top, height) for column, cell in enumerate(cells)}
        cells[0].text(-0.05, 0.5, label, transform=cells[0].transAxes, ha="right", va="center")
        self.top += height + GAP
        return cells

    def pictures(self, pictures: list[np.ndarray], label: str) -> None:
        for cell, picture in zip(self.row(len(pictures), PANEL, label), pictures, strict=True):
            cell.imshow(picture, cmap="gray", vmin=0, vmax=255, interpolation="none")

    def texts(self, texts: list[str], label: str = "", width: int = CHARACTERS_PER_LINE, **style: str) -> None:
        wrapped = [textwrap.wrap(text, width) or ["(empty)"] for text in texts]
        for cell, lines in zip(self.row(len(texts), LINE * max(map(len, wrapped)), label), wrapped, strict=True):
            cell.text(0, 1, "\n".join(lines), va="top", **style)

    def finish(self, columns: int) -> Figure:
        width = LEFT + columns * (PANEL + GAP) + GAP
        self.figure.set_size_inches(width, self.top)
        for cell, (left, top, height) in self._boxes.items():
            cell.set_position((left / width, 1 - (top + height) / self.top, PANEL / width, height / self.top))
        return self.figure


def _draw(explanation: Explanation) -> Figure:
    sheet, trials = _Sheet(), list(explanation.trials.values())
    columns = len(trials)
    for caution in explanation.cautions:
        sheet.texts([caution], width=columns * CHARACTERS_PER_LINE, color="#b3261e", weight="bold")
    sheet.texts([TITLES[name] for name in explanation.trials], weight="bold")
    rows = ["Prior", "Current", f"Heat map:\n{textwrap.fill(explanation.method, 20)}"]
    for label, *pictures in zip(rows, *map(_panels, trials), strict=True):
        sheet.pictures(pictures, label)

    cells = sheet.row(columns, BARS)
    for cell, trial in zip(cells, trials, strict=True):
        _bars(cell, trial.prediction.progression)
    findings = [finding.replace("_", " ") for finding in trials[0].prediction.progression]
    cells[0].set_yticks(range(len(findings)), findings)
    cells[0].tick_params(length=0)
    (key,) = sheet.row(1, LINE)
    key.legend(cells[0].containers, DIRECTIONS, ncols=len(DIRECTIONS), loc="center left", frameon=False, borderpad=0)
    sheet.texts(
        [f"{explanation.largest_shift(name):.2f}" for name in explanation.trials], "Largest change\nin a probability"
    )
    sheet.texts([trial.prediction.report for trial in trials], "Report")

    film = _enlarged(explanation.as_given.current)
    for start in range(0, len(explanation.sentences), columns):
        sentences, maps = zip(*explanation.sentences[start : start + columns], strict=True)
        sheet.pictures(
            [overlay(film, patches) for patches in maps], "Where each\nsentence's finding\nis seen, as given"
        )
        sheet.texts(list(sentences))
    return sheet.finish(columns)


def _panels(trial: Trial) -> list[np.ndarray]:
    current, prior = _enlarged(trial.current), _enlarged(trial.prior)
    return [prior, current, overlay(current, trial.heat_map)]


def _enlarged(film: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(film).resize((PANEL_PIXELS, PANEL_PIXELS), Image.Resampling.BICUBIC))


def _bars(cell: Axes, progression: Progression) -> None:
    left = np.zeros(len(progression))
    for direction in DIRECTIONS:
        shares = [row[direction] for row in progression.values()]
        cell.barh(range(len(shares)), shares, left=left, color=COLOURS[direction])
        left += shares
    cell.set(xlim=(0, 1), ylim=(len(progression) - 0.5, -0.5))
