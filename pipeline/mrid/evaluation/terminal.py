"""The tables that `mrid score`, `mrid compare` and `mrid ablate` print."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from mrid.evaluation.bootstrap import Estimate, too_few_patients
from mrid.evaluation.display_names import ABSENT, PHANTOM_NOTICE, interval_text, name_of
from mrid.evaluation.metrics.clinical_efficacy import MEASURES
from mrid.evaluation.score_tables import (
    Results,
    cautions,
    first_of,
    score_name,
    shown_metrics,
    size_text,
    small_cohort_notes,
    subgroups,
)

ONE_RUN_EACH = (
    "The intervals cover the choice of patients for these two trained models. Another training seed can move a score "
    "by more, so they cannot show that one setting is better. For that, run `mrid ablate --set KEY=VALUE --seeds 3`."
)
ROOMY_COLUMNS = 6


def print_scores(result: Mapping[str, Any]) -> None:
    """`result` is what `mrid.score` returns, for one system or for several."""
    results = result.get("systems", {"": result})
    lines = list(_score_lines(results, shown_metrics(results)))
    for place, (name, one) in enumerate(results.items()):
        lines.append(["" if place else "Distinct reports", name, f"{one['distinct']['model']:.3f}", "", "", ""])
    _print_lines(results, "", lines)
    for column, groups in subgroups(results).items():
        for group, scored in groups.items():
            _print_lines(scored, f"{column} = {group}: ", _score_lines(scored, shown_metrics(results, True)))
    print_notes(f"{name_of(key)}: {value}" for key, value in first_of(results)["protocol"].items())
    if split := first_of(results)["cohort"]["split"]:
        print_notes([f"Split: {split}"])
    scored_sets = [results, *(scored for groups in subgroups(results).values() for scored in groups.values())]
    small = small_cohort_notes(first_of(scored)["cohort"] for scored in scored_sets)
    print_notes([*cautions(results), *small, *left_out_notes(result)])


def left_out_notes(result: Mapping[str, Any]) -> list[str]:
    return _by_system({name: _left_out(one["left_out"]) for name, one in result.get("systems", {"": result}).items()})


def print_comparison(result: Mapping[str, Any]) -> None:
    for group, metrics in result["groups"].items():
        lines = []
        for metric in _main_metrics(metrics):
            a, b, difference = (metrics[metric][key] for key in ("a", "b", "difference"))
            lines.append([name_of(metric), f"{a['value']:.3f}", f"{b['value']:.3f}", *_cells(difference, "+.3f")])
        size = size_text(result["cohorts"][group], "label" if group.startswith("progression") else "case")
        title = f"{': '.join(map(name_of, group.split('.')))}\n{size}"
        print_table(pd.DataFrame(lines, columns=[title, "A", "B", "B - A", "95% interval"]), left_columns=1)
    notes = [
        f"Split: {result['split']}. Findings by {result['finding_labeler']}; changes by {result['change_labeler']}.",
        ONE_RUN_EACH,
        *too_few_patients(result["fewest_patients"].values()),
        *([PHANTOM_NOTICE] if result["source"] == "phantom" else []),
    ]
    print_notes(
        [*notes, *_left_out({name: why for name, why in result["left_out"].items() if ".finding." not in name})]
    )


def print_table(table: pd.DataFrame, left_columns: int) -> None:
    """As wide as it needs to be: a narrow terminal must not cut a number short."""
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=table.shape[1] > ROOMY_COLUMNS)
    for place, heading in enumerate(table.columns):
        shown.add_column(heading, justify="left" if place < left_columns else "right")
    for cells in table.itertuples(index=False):
        shown.add_row(*cells)
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(shown)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(note)


def _score_lines(results: Results, metrics: Iterable[str]) -> Iterator[list[str]]:
    for key in metrics:
        for place, (name, one) in enumerate(results.items()):
            difference = _cells(one["differences"].get(key), "+.3f") if place else ["", ""]
            yield ["" if place else score_name(key), name, *_cells(one["metrics"].get(key), ".3f"), *difference]


def _print_lines(results: Results, about: str, lines: Iterable[list[str]]) -> None:
    title = about + size_text(first_of(results)["cohort"])
    table = pd.DataFrame(lines, columns=[title, "System", "Value", "95% interval", "Difference", "95% interval"])
    if len(results) > 1:
        print_table(table, left_columns=2)
    else:
        print_table(table.iloc[:, [0, 2, 3]], left_columns=1)


def _cells(estimate: Estimate | None, form: str) -> list[str]:
    return [f"{estimate['value']:{form}}", interval_text(estimate, form)] if estimate else [ABSENT, ""]


def _main_metrics(metrics: Iterable[str]) -> list[str]:
    """All but the other averages of clinical efficacy, which only the JSON has."""
    return [metric for metric in metrics if metric.partition(".")[2] in ("", *MEASURES)]


def _left_out(reasons: Mapping[str, str]) -> list[str]:
    return [f"Left out {name}: {reason}." for name, reason in reasons.items()]


def _by_system(notes: Mapping[str, list[str]]) -> list[str]:
    """Once if it holds for every system, and otherwise under the name of each."""
    shared = [note for note in next(iter(notes.values())) if all(note in own for own in notes.values())]
    return shared + [f"{name}: {note}" for name, own in notes.items() for note in own if note not in shared]
