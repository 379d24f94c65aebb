"""Fills in the page. The public form is given aggregates only, so it has no patient data to leak."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment

from mrid.evaluation import display_names
from mrid.evaluation.metrics import all_scores, clinical_efficacy, headline_keys
from mrid.evaluation.report import meanings, summary
from mrid.evaluation.report.curves import Chart, charts
from mrid.evaluation.report.paper_tables import PaperTable, generation_table, label_origin, progression_table
from mrid.evaluation.table import ABSENT, interval_text, value_and_brackets
from mrid.files import write_text
from mrid.findings import metrics as head_metrics
from mrid.images.store import ImageStore
from mrid.pages import file_uri, picture_uri, templates_of
from mrid.text.vocabulary import Observations

PAGE = "index.html"


@dataclass(frozen=True)
class Aggregates:
    """What a project commits: `evaluation.json`, `cohort.json`, `reversal.json`, and each stage's curve by title.

    An evaluation with no training has an empty `reversal` and no `curves`.
    """

    evaluation: Mapping[str, Any]
    cohort: Mapping[str, Any]
    reversal: Mapping[str, Any]
    curves: Mapping[str, pd.DataFrame]

    @cached_property
    def tables(self) -> dict[str, PaperTable]:
        return {
            "table2": generation_table(self.evaluation, self.from_labels),
            "table3": progression_table(self.evaluation),
        }

    @cached_property
    def charts(self) -> dict[str, list[Chart]]:
        return {stage: charts(curve) for stage, curve in self.curves.items()}

    @property
    def from_labels(self) -> bool:
        return bool(self.cohort.get("from_labels"))


def write_public(folder: Path, aggregates: Aggregates) -> None:
    _write(folder / PAGE, _render(aggregates, cases=None))
    for name, table in aggregates.tables.items():
        _write(folder / f"{name}.csv", table.as_csv())
        _write(folder / f"{name}.tex", table.as_latex())


def write_private(
    folder: Path, aggregates: Aggregates, cases: Sequence[dict[str, Any]], store: ImageStore, explanations: Path
) -> None:
    """`explanations` holds a JPEG for some of the cases, named by its place among them."""

    def film(image_id: str | None) -> str | None:
        return image_id and picture_uri(store.read([image_id])[0], "jpeg", quality=90)

    figures = {int(file.stem): file_uri(file.read_bytes(), "jpeg") for file in explanations.glob("[0-9]*.jpg")}
    shown = [
        case | {"current": film(case["image_id"]), "prior": film(case["prior_image_id"]), "figure": figures.get(place)}
        for place, case in enumerate(cases)
    ]
    _write(folder / PAGE, _render(aggregates, shown))


def _render(aggregates: Aggregates, cases: Sequence[Mapping[str, Any]] | None) -> str:
    evaluation, template = aggregates.evaluation, _environment().get_template("page.html")
    observations = Observations.model_validate(evaluation["observations"])
    return template.render(
        run=aggregates, evaluation=evaluation, cases=cases, observations=observations, report_scores=all_scores()
    )


@cache
def _environment() -> Environment:
    environment = templates_of("mrid.evaluation.report")
    environment.filters |= {
        "name": display_names.name_of,
        "interval": interval_text,
        "count": "{:,}".format,
        "counted": display_names.counted,
        "figure": "{:.3g}".format,
    }
    environment.globals |= {
        "naming": display_names,
        "meanings": meanings,
        "summary": summary,
        "ABSENT": ABSENT,
        "value_and_brackets": value_and_brackets,
        "clinical": clinical_efficacy,
        "label_origin": label_origin,
        "headline_keys": headline_keys,
        "head_metrics": head_metrics,
    }
    return environment


def _write(path: Path, text: str) -> None:
    write_text(path, text, errors="replace")
