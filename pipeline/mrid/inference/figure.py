"""An explanation as one picture: a column for each trial, then the region behind each sentence."""

import io
import textwrap
from os import PathLike
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from mrid.errors import MridError
from mrid.files import atomic_path
from mrid.inference.explanation import AS_GIVEN, BRIGHTNESS, ROTATION_DEGREES, SHIFT_SHARE, Explanation, Trial
from mrid.inference.heat_map import overlay
from mrid.inference.prediction import Progression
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
LEFT, PANEL, GAP, BAR, LINE = 1.85, 1.8, 0.1, 0.2, 0.15
CHARACTERS_PER_LINE = 26
PANEL_PIXELS = 216
NOT_SEEN = "in neither film"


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

    def pictures(self, pictures: list[np.ndarray | None], label: str) -> None:
        for cell, picture in zip(self.row(len(pictures), PANEL, label), pictures, strict=True):
            if picture is not None:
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
    (key,) = sheet.row(1, LINE, "Direction" if trials[0].prediction.findings else "If in either film")
    swatches = [Patch(color=COLOURS[direction], label=direction) for direction in DIRECTIONS]
    key.legend(handles=swatches, ncols=len(DIRECTIONS), loc="center left", frameon=False, borderpad=0)
    cells = sheet.row(len(trials), BAR * len(findings))
    for cell, trial in zip(cells, trials, strict=True):
        _bars(cell, findings, trial.prediction.changes)
    cells[0].set_yticks(range(len(findings)), [finding.replace("_", " ") for finding in findings])
    cells[0].tick_params(length=0)


def _bars(cell: Axes, findings: list[str], changes: Progression) -> None:
    for place, finding in enumerate(findings):
        label, across = NOT_SEEN, 0.5
        if ways := changes.get(finding):
            shares = np.array(list(ways.values()))
            cell.barh(place, shares, left=shares.cumsum() - shares, color=[COLOURS[way] for way in ways])
            likeliest = int(shares.argmax())
            label = f"{DIRECTIONS[likeliest]} {shares[likeliest]:.2f}"
            across = np.clip(shares[:likeliest].sum() + shares[likeliest] / 2, 0.3, 0.7)  # on its own colour
        cell.text(across, place, label, ha="center", va="center_baseline")
    cell.set(xlim=(0, 1), ylim=(len(findings) - 0.5, -0.5))
