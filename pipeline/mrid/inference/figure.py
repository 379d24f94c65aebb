"""An explanation as one picture: a column for each trial, then the region behind each sentence."""

import io
import textwrap
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from PIL import Image

from mrid.errors import MridError
from mrid.files import atomic_path
from mrid.inference.explanation import AS_GIVEN, BRIGHTNESS, ROTATION_DEGREES, SHIFT_SHARE, Explanation, Trial
from mrid.inference.heat_map import overlay
from mrid.privacy import guard
from mrid.text.vocabulary import DIRECTIONS

FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
COLOURS = {"improving": "#5cc1a5", "stable": "#cdd2d9", "worsening": "#eb9a5c"}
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
LEFT, PANEL, GAP, LABEL_GAP, BAR, LINE = 1.85, 1.8, 0.1, 0.09, 0.2, 0.15
BAR_FILL = 0.8
CHARACTERS_PER_LINE = 26
PANEL_PIXELS = 216
NOT_SEEN = "in neither film"

Corner = tuple[float, float]  # left and top


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in FORMATS or path.is_dir():
        raise MridError(f"Cannot draw to {path}. Give a file that ends in {', '.join(FORMATS)}.")


def save_figure(explanation: Explanation, file: str | PathLike[str]) -> None:
    """Draw to a PNG, JPEG, PDF or SVG file. It shows the films, so git and other users are kept from it."""
    check_figure_path(path := Path(file))
    with guard(explanation).writing(path), atomic_path(path) as partial:
        partial.write_bytes(figure_bytes(explanation, path.suffix[1:].lower()))


def figure_bytes(explanation: Explanation, kind: str) -> bytes:
    drawn = io.BytesIO()
    with matplotlib.rc_context(matplotlib.rcParamsDefault), matplotlib.rc_context(STYLE):
        _draw(explanation).savefig(drawn, format=kind, dpi=PANEL_PIXELS / PANEL)
    return drawn.getvalue()


class _Sheet:
    """Filled from the top, a row at a time, in inches. It has one Axes, since each takes milliseconds to make."""

    def __init__(self) -> None:
        self.figure, self.top = Figure(), GAP
        self.axes = self.figure.add_axes((0, 0, 1, 1), autoscale_on=False)
        self.axes.set_axis_off()

    def row(self, count: int, height: float, label: str = "") -> list[Corner]:
        top, self.top = self.top, self.top + height + GAP
        self.label(label, top + height / 2)
        return [(LEFT + column * (PANEL + GAP), top) for column in range(count)]

    def label(self, text: str, middle: float) -> None:
        self.axes.text(LEFT - LABEL_GAP, middle, text, ha="right", va="center")

    def pictures(self, pictures: list[np.ndarray | None], label: str) -> None:
        for (left, top), picture in zip(self.row(len(pictures), PANEL, label), pictures, strict=True):
            if picture is not None:
                extent = left, left + PANEL, top + PANEL, top
                self.axes.imshow(picture, cmap="gray", vmin=0, vmax=255, interpolation="none", extent=extent)

    def texts(self, texts: list[str], label: str = "", width: int = CHARACTERS_PER_LINE, **style: Any) -> None:
        wrapped = [textwrap.wrap(text, width) or ["(empty)"] for text in texts]
        for corner, lines in zip(self.row(len(texts), LINE * max(map(len, wrapped)), label), wrapped, strict=True):
            self.axes.text(*corner, "\n".join(lines), va="top", **style)

    def finish(self, columns: int) -> Figure:
        width = LEFT + columns * (PANEL + GAP) + GAP
        self.figure.set_size_inches(width, self.top)
        self.axes.set(xlim=(0, width), ylim=(self.top, 0), aspect="auto")
        return self.figure


def _draw(explanation: Explanation) -> Figure:
    sheet, trials = _Sheet(), list(explanation.trials.values())
    columns = len(trials)
    for caution in explanation.cautions:
        sheet.texts([caution], width=columns * CHARACTERS_PER_LINE, color="#b3261e", weight="bold")
    titles = TITLES if explanation.as_given.heat_map.any() else TITLES | {"occluded": "No peak to occlude"}
    sheet.texts([titles[name] for name in explanation.trials], weight="bold")
    sheet.pictures([_enlarged(trial.prior) for trial in trials], "Prior")
    sheet.pictures([_enlarged(trial.current) for trial in trials], "Current")
    maps = [overlay(_enlarged(trial.current), trial.heat_map) if trial.heat_map.any() else None for trial in trials]
    if any(picture is not None for picture in maps):
        sheet.pictures(maps, f"Heat map:\n{explanation.method}")
    sheet.texts([trial.heat_map_title for trial in trials])
    _directions(sheet, trials)
    sheet.texts(
        [f"{explanation.largest_shift(name):.2f}" for name in explanation.trials], "Largest change\nin a probability"
    )
    sheet.texts([trial.prediction.report for trial in trials], "Report")

    film = _enlarged(explanation.as_given.current)
    for start in range(0, len(explanation.sentences), columns):
        sentences, maps = zip(*explanation.sentences[start : start + columns], strict=True)
        sheet.pictures([overlay(film, patches) for patches in maps], "Where each\nsentence's change\nis seen, as given")
        sheet.texts(list(sentences))
    return sheet.finish(columns)


def _enlarged(film: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(film).resize((PANEL_PIXELS, PANEL_PIXELS), Image.Resampling.BICUBIC))


def _directions(sheet: _Sheet, trials: list[Trial]) -> None:
    """A bar for each finding that any trial sees."""
    findings = list(dict.fromkeys(finding for trial in trials for finding in trial.prediction.changes))
    if not findings:
        return
    ((left, top),) = sheet.row(1, LINE, "Direction" if trials[0].prediction.findings else "If in either film")
    sheet.axes.legend(
        handles=[Patch(color=COLOURS[direction], label=direction) for direction in DIRECTIONS],
        ncols=len(DIRECTIONS),
        loc="center left",
        bbox_to_anchor=(left, top + LINE / 2),
        bbox_transform=sheet.axes.transData,
        frameon=False,
        borderpad=0,
    )
    corners = sheet.row(len(trials), BAR * len(findings))
    for place, finding in enumerate(findings):
        middle = corners[0][1] + BAR * (place + 0.5)
        sheet.label(finding.replace("_", " "), middle)
        for (left, _), trial in zip(corners, trials, strict=True):
            _bar(sheet.axes, left, middle, trial.prediction.changes.get(finding))


def _bar(axes: Axes, left: float, middle: float, ways: dict[str, float] | None) -> None:
    label, across = NOT_SEEN, 0.5
    if ways:
        shares = np.array(list(ways.values()))
        starts = shares.cumsum() - shares
        for way, start, share in zip(ways, starts, shares, strict=True):
            corner = left + PANEL * start, middle - BAR_FILL * BAR / 2
            axes.add_artist(Rectangle(corner, PANEL * share, BAR_FILL * BAR, facecolor=COLOURS[way]))
        likeliest = int(shares.argmax())
        label = f"{DIRECTIONS[likeliest]} {shares[likeliest]:.2f}"
        across = np.clip(starts[likeliest] + shares[likeliest] / 2, 0.3, 0.7)  # on its own colour
    axes.text(left + PANEL * across, middle, label, ha="center", va="center_baseline")
