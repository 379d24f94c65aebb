"""Each patient's predictions in order, as a page and as a table. Nothing is paired or predicted here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from graphlib import TopologicalSorter
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd
from jinja2 import Template

from mrid.bundle.card import describe_source
from mrid.console import track
from mrid.findings.states import NO_HEADS, HeadsConfig
from mrid.images.decode import UnreadableImageError
from mrid.inference.cautions import can_compare, model_cautions
from mrid.inference.manifest import SINGLE_FILMS
from mrid.inference.prediction import read_film
from mrid.inference.predictor import Predictor
from mrid.pages import picture_uri, templates_of
from mrid.sources.cells import user_columns
from mrid.sources.source import Source
from mrid.tables.dates import SECONDS_PER_DAY
from mrid.tables.read import read_table
from mrid.tables.writer import write_table
from mrid.text.vocabulary import DIRECTIONS, NO_FINDING

TABLE = "timeline.csv"
FILM_SIZE = 320
# A severity's axis spans at least this much, so that noise is not drawn as a change.
LEAST_SEVERITY_SPAN = 1.0
# A probability's axis runs from 0 to one of these, since a rare finding's threshold may be 0.04.
PROBABILITY_TOPS = (0.25, 0.5, 1)
# In percent of a chart's width where it is narrowest, for a large chart and for a small one.
LETTER_WIDTHS = {False: 2.6, True: 4.0}

# The manifest's column that puts the studies in order.
Clock = Literal["date", "day_offset", "order"]
# A study's row of the predictions, with its `time`. A blank cell is None.
Row = Mapping[str, Any]


def write_timelines(
    folder: Path, predictor: Predictor, predictions: pd.DataFrame, source: Source, manifest: Path
) -> int:
    """Write the table, and a page for each patient. Returns the number of pages."""
    bundle, clock = predictor.bundle, _clock_of(source, manifest)
    listed = source.images.drop_duplicates("study_id").set_index("study_id")
    table = _in_order(predictions.assign(time=predictions["study_id"].map(listed["time"])))
    # By number, since an id may hold a path, differ from another only in case, or be a name.
    table["page"] = [f"patient-{number + 1:04}.html" for number in table["patient_id"].factorize()[0]]
    written = table["time"].map(_date_text, na_action="ignore") if clock == "date" else table["time"]
    write_table(folder / TABLE, table.drop(columns="time").assign(**{clock: written}))

    of_every_page = {
        "cautions": model_cautions(bundle.record) + [SINGLE_FILMS] * (not can_compare(bundle.record)),
        "model": f"Weights {bundle.weights_digest()}, trained on {describe_source(bundle.record.source)}.",
        "film": partial(_film, predictor, source.image_root),
    }
    heads, counts, pages = bundle.heads or NO_HEADS, listed["patient_id"].value_counts(), table["page"].nunique()
    for page, rows in track(groupby(_rows(table), itemgetter("page")), "Writing pages", pages):
        patient = Patient(list(rows), clock, heads, " ".join(model_cautions(bundle.record)))
        left_out = counts[patient.id] - len(patient.studies)
        with (folder / page).open("w", encoding="utf-8") as file:  # In pieces, so that one film is held at a time.
            file.writelines(_template().generate(of_every_page, patient=patient, left_out=left_out))
    return pages


@cache
def _template() -> Template:
    environment = templates_of("mrid.inference")
    environment.filters |= {"name": lambda key: key.replace("_", " ").capitalize(), "css_text": _css_text}
    return environment.get_template("timeline.html")


def _clock_of(source: Source, manifest: Path) -> Clock:
    """A source counts its times in days, and does not say from when."""
    if "has_intervals" in source.images:
        return "order"
    offsets = user_columns(read_table(manifest, ["patient_id", "image"], ["day_offset"]), ["day_offset"])
    return "day_offset" if (offsets != "").any(axis=None) else "date"


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    """By patient and time. Where that leaves it open, a study comes after the prior that it names."""
    paired = table.dropna(subset="prior_study_id")
    priors = dict(zip(paired["study_id"], paired["prior_study_id"], strict=True))
    steps: dict[str, int] = {}
    for study in TopologicalSorter({study: [prior] for study, prior in priors.items()}).static_order():
        steps[study] = steps[priors[study]] + 1 if study in priors else 0
    ranked = table.assign(step=table["study_id"].map(steps))
    return ranked.sort_values(["patient_id", "time", "step", "study_id"], ignore_index=True).drop(columns="step")


def _rows(table: pd.DataFrame) -> Iterator[Row]:
    for cells in table.itertuples(index=False, name=None):
        yield {column: None if pd.isna(cell) else cell for column, cell in zip(table.columns, cells, strict=True)}


class Finding(NamedTuple):
    """What one study's row says of one finding."""

    name: str
    probability: float | None
    threshold: float
    side: str | None
    direction: str | None
    direction_probability: float | None


@dataclass
class Visit:
    """A study on its patient's page."""

    row: Row
    number: int
    when: str
    x: float  # in percent of a chart's width
    cautions: str
    findings: list[Finding]
    prior: "Visit | None" = None


class Point(NamedTuple):
    study: Visit
    value: float
    y: float  # in percent of the chart's height, from its top
    is_seen: bool


class Chart(NamedTuple):
    low: float
    high: float
    points: list[Point]
    # From each study's prior to it. So a line never claims an order that the manifest does not give.
    lines: list[tuple[Point, Point]]


class Course(NamedTuple):
    finding: str
    threshold: float
    seen: int  # the number of studies in which it reaches the threshold
    probability: Chart
    severity: Chart | None


class Patient:
    """One page's content. `said_above` is what every study's warnings start with."""

    def __init__(self, rows: Sequence[Row], clock: Clock, heads: HeadsConfig, said_above: str) -> None:
        self.id, self.clock, self.heads = rows[0]["patient_id"], clock, heads
        has_no_charts = sum(not row["refused"] for row in rows) < 2
        self.studies = [
            Visit(
                row,
                number,
                _when(row["time"], clock),
                x,
                row["warnings"].removeprefix(said_above).strip(),
                _findings(row, heads, every_one=has_no_charts),
            )
            for number, (row, x) in enumerate(zip(rows, _places([row["time"] for row in rows]), strict=True), start=1)
        ]
        by_id = {study.row["study_id"]: study for study in self.studies}
        for study in self.studies:
            study.prior = by_id.get(study.row["prior_study_id"])
        self.answered = [study for study in self.studies if not study.row["refused"]]
        self.timed = [study for study in self.studies if study.row["time"] is not None]
        self.has_ties = len({study.row["time"] for study in self.timed}) < len(self.timed)

    def courses(self) -> list[Course]:
        """The findings that are seen most often come first. All severities have one scale, so slopes compare."""
        if len(self.answered) < 2:
            return []
        graded = {name: self._values(f"{name}_severity") for name in self.heads.with_direction}
        span = max([LEAST_SEVERITY_SPAN, *(max(values) - min(values) for values in graded.values())])
        courses = []
        for name in self.heads.findings:
            threshold, chances = self.heads.threshold_of(name), self._values(f"{name}_present")
            seen, severity = [chance >= threshold for chance in chances], None
            if values := graded.get(name):
                low = (min(values) + max(values) - span) / 2
                severity = self._chart(values, seen, low, low + span)
            top = next((top for top in PROBABILITY_TOPS if top >= max(threshold, *chances)), 1)
            courses.append(Course(name, threshold, sum(seen), self._chart(chances, seen, 0, top), severity))
        return sorted(courses, key=lambda course: (course.finding == NO_FINDING, -course.seen))

    def ticks(self, is_small: bool) -> list[tuple[float, str]]:
        """Places on the axis with their labels: both ends, and as many between them as fit."""
        labels = {study.x: _tick(study.row["time"], self.clock) for study in self.studies}
        if self.clock == "date" and len({labels[study.x] for study in self.timed}) == 1:
            labels |= {study.x: study.when.split()[-1] for study in self.timed}  # The times of that one day.
        *earlier, last = labels.items()

        def fit(left: tuple[float, str], right: tuple[float, str]) -> bool:
            return right[0] - left[0] >= LETTER_WIDTHS[is_small] * (len(left[1] + right[1]) / 2 + 1)

        kept: list[tuple[float, str]] = []
        for tick in earlier:
            if not kept or (fit(kept[-1], tick) and fit(tick, last)):
                kept.append(tick)
        return [*kept, last]

    def _values(self, column: str) -> list[float]:
        return [study.row[column] for study in self.answered]

    def _chart(self, values: Sequence[float], seen: Sequence[bool], low: float, high: float) -> Chart:
        points = {
            study.number: Point(study, value, round(100 * (high - value) / (high - low), 2), is_seen)
            for study, value, is_seen in zip(self.answered, values, seen, strict=True)
        }
        compared = [(point.study.prior.number, point) for point in points.values() if point.study.prior]
        lines = [(points[prior], point) for prior, point in compared if prior in points]
        return Chart(low, high, list(points.values()), lines)


def _places(times: Sequence[float | None]) -> list[float]:
    """Along the axis by time. The studies of no known time, which come last, stand side by side after it."""
    known = [time for time in times if time is not None]
    unknown, span = len(times) - len(known), known[-1] - known[0] if known else 0
    width = 100.0 if not unknown else 60.0 if known else 0.0
    timed = [width * ((time - known[0]) / span if span else 0.5) for time in known]
    start = width + 10 * bool(known)
    return [round(x, 2) for x in (*timed, *(start + (100 - start) * (n + 0.5) / unknown for n in range(unknown)))]


def _findings(row: Row, heads: HeadsConfig, every_one: bool) -> list[Finding]:
    """Those that are seen or have changed. A model without heads has only each one's likeliest direction."""
    if row["refused"]:
        return []
    found = []
    for name in heads.findings or [column.removesuffix("_stable") for column in row if column.endswith("_stable")]:
        chance, threshold = row.get(f"{name}_present"), heads.threshold_of(name)
        ways: dict[Any, float] = {way: one for way in DIRECTIONS if (one := row.get(f"{name}_{way}")) is not None}
        direction = row.get(f"{name}_direction") if heads.findings else max(ways, key=ways.__getitem__, default=None)
        if direction or (chance is not None and (every_one or (chance >= threshold and name != NO_FINDING))):
            found.append(Finding(name, chance, threshold, row.get(f"{name}_side"), direction, ways.get(direction)))
    return sorted(found, key=lambda finding: -(finding.probability or 0))


def _moment(days: float) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=round(days * SECONDS_PER_DAY))


def _date_text(days: float) -> str:
    return _moment(days).isoformat(" ").removesuffix(" 00:00:00").removesuffix(":00")


def _when(time: float | None, clock: Clock) -> str:
    if time is None:
        return "No date"
    return _date_text(time) if clock == "date" else f"{'Visit' if clock == 'order' else 'Day'} {_tick(time, clock)}"


def _tick(time: float | None, clock: Clock) -> str:
    if time is None:
        return "?"
    return _moment(time).date().isoformat() if clock == "date" else f"{round(time, 2):.10g}"


def _film(predictor: Predictor, root: Path, name: str) -> str | None:
    """As the model's films are prepared, in a data URI. None for one that was refused unread, or has gone since."""
    try:
        pixels = read_film(root / name, predictor, FILM_SIZE)
    except UnreadableImageError:
        return None
    return picture_uri(pixels, "jpeg", quality=80)


def _css_text(text: str) -> str:
    """For a string in a style sheet, where HTML's escapes mean nothing."""
    return "".join(f"\\{ord(letter):06x}" for letter in text)
