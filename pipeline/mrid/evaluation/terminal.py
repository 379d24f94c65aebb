"""The tables that `mrid score` and `mrid compare` print."""

from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from mrid.evaluation.display_names import PHANTOM_NOTICE, excludes_zero, interval_text, name_of
from mrid.evaluation.metrics.clinical_efficacy import MEASURES


def print_scores(result: Mapping[str, Any]) -> None:
    table = _table(f"{result['cohort']['count']:,} reports", "Value", "95% interval")
    for metric in _main_metrics(result["metrics"]):
        estimate = result["metrics"][metric]
        table.add_row(name_of(metric), f"{estimate['value']:.3f}", interval_text(estimate))
    table.add_row("Distinct reports", f"{result['distinct']['model']:.3f}")
    notes = {
        **result["protocol"],
        **{
            key: count
            for key, count in result["cohort"].items()
            if count and key.startswith(("empty", "refused", "truncated", "split"))
        },
    }
    _print([table], [f"{name_of(key)}: {value}" for key, value in notes.items()], result["left_out"])


def print_comparison(result: Mapping[str, Any]) -> None:
    tables = []
    for group, metrics in result["groups"].items():
        table = _table(": ".join(map(name_of, group.split("."))), "A", "B", "B - A", "95% interval", "")
        for metric in _main_metrics(metrics):
            a, b, difference = (metrics[metric][key] for key in ("a", "b", "difference"))
            values = f"{a['value']:.3f}", f"{b['value']:.3f}", f"{difference['value']:+.3f}"
            table.add_row(name_of(metric), *values, interval_text(difference, "+.3f"), "*" * excludes_zero(difference))
        tables.append(table)
    notes = [
        f"Split: {result['split']}. Findings by {result['finding_labeler']}; changes by {result['change_labeler']}.",
        "* The paired interval excludes 0. It covers the choice of patients, not of training seed, and is not "
        "corrected for the number of metrics.",
        *([PHANTOM_NOTICE] if result["source"] == "phantom" else []),
    ]
    _print(tables, notes, {name: result["left_out"][name] for name in result["left_out"] if ".finding." not in name})


def _main_metrics(metrics: Iterable[str]) -> list[str]:
    """All but the other averages of clinical efficacy, which only the JSON has."""
    return [metric for metric in metrics if metric.partition(".")[2] in ("", *MEASURES)]


def _table(title: str, *columns: str) -> Table:
    table = Table(title, box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(column, justify="right", no_wrap=True)
    return table


def _print(tables: Iterable[Table], notes: Iterable[str], left_out: Mapping[str, str]) -> None:
    console = Console(markup=False, highlight=False)
    for table in tables:
        console.print(table)
    for line in (*notes, *(f"Left out {name}: {reason}." for name, reason in left_out.items())):
        console.print(line, soft_wrap=True)
