"""What the terminal and LaTeX show of scored systems."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from mrid.evaluation.bootstrap import Estimate, too_few_patients
from mrid.evaluation.display_names import ABSENT, counted, name_of
from mrid.evaluation.latex import latex_table
from mrid.evaluation.metrics import all_scores
from mrid.evaluation.radeval_bridge import RADEVAL_SCORES

Results = Mapping[str, Mapping[str, Any]]  # by system

LINES_PER_PAGE = 40


def score_name(key: str) -> str:
    return RADEVAL_SCORES[key].name if key in RADEVAL_SCORES else name_of(key)


def shown_metrics(results: Results, headline_only: bool = False) -> list[str]:
    """Those that any system has. The other averages of clinical efficacy are only in the JSON."""
    return [
        key
        for key, score in (all_scores() | RADEVAL_SCORES).items()
        if (score.headline or not headline_only) and any(key in result["metrics"] for result in results.values())
    ]


def subgroups(results: Results) -> dict[str, dict[str, Results]]:
    """By column, then group, then system."""
    return {
        column: {group: {name: one["subgroups"][column][group] for name, one in results.items()} for group in groups}
        for column, groups in first_of(results).get("subgroups", {}).items()
    }


def first_of(results: Results) -> Mapping[str, Any]:
    return next(iter(results.values()))


def size_text(cohort: Mapping[str, Any], things: str = "report") -> str:
    size = counted(cohort["count"], things)
    return f"{size} of {counted(cohort['patients'], 'patient')}" if "patients" in cohort else size


def cautions(results: Results) -> list[str]:
    """What a reader must know to read the scores and their intervals rightly."""
    (baseline, first), *others = results.items()
    notes = []
    if "patients" not in first["cohort"]:
        notes.append("The number of patients is unknown, so each study counts as one.")
    if others:
        notes.append(
            f"Differences are from {baseline}, and are paired. Their intervals cover the choice of patients, and not "
            "of training seed. They are not corrected for the number of scores."
        )
    if refused := first["cohort"]["refused_predictions"]:
        notes.append(f"Studies that a system refused are left out: {refused:,}.")
    if empty := first["cohort"]["empty_references"]:
        notes.append(f"Studies whose reference is empty are left out: {empty:,}.")
    for name, result in results.items():
        for kind in ("empty", "truncated"):
            if count := result["cohort"][f"{kind}_predictions"]:
                notes.append(
                    f"{kind.capitalize()} reports{f' of {name}' * bool(others)} are scored as they are: {count:,}."
                )
    return notes


def small_cohort_notes(cohorts: Iterable[Mapping[str, Any]]) -> list[str]:
    """Without patient ids, each case counts as a patient."""
    return too_few_patients(cohort.get("patients", cohort["count"]) for cohort in cohorts)


def latex_scores(results: Results) -> str:
    """One table of all studies, and one for each page of each column's groups."""
    first, metrics = first_of(results), shown_metrics(results, headline_only=True)
    split = f" in the {first['cohort']['split']} split" if first["cohort"]["split"] else ""
    notes = [
        f"Below each score is its interval, a {first['protocol']['intervals']}.",
        f"Findings are by {first['protocol']['finding_labeler']}.",
        *([f"Also used: {first['protocol']['radeval']}."] if "radeval" in first["protocol"] else []),
        f"Scored text: {first['protocol']['sections']}.",
        *cautions(results),
    ]
    headings, about = ["System", *map(score_name, metrics)], f"{size_text(first['cohort'])}{split}"
    whole = pd.DataFrame(_lines(results, metrics), columns=headings)
    tables = [latex_table(whole, " ".join([f"Scores on {about}.", *notes, *small_cohort_notes([first["cohort"]])]), 1)]
    for column, groups in subgroups(results).items():
        pages: list[list[list[str]]] = [[]]
        for group, scored in groups.items():
            lines, cohort = list(_lines(scored, metrics)), first_of(scored)["cohort"]
            if pages[-1] and len(pages[-1]) + len(lines) > LINES_PER_PAGE:
                pages.append([])
            size = [group, f"{cohort['count']:,}", f"{cohort['patients']:,}" if "patients" in cohort else ABSENT]
            pages[-1] += [[*([""] * len(size) if place else size), *line] for place, line in enumerate(lines)]
        small = small_cohort_notes(first_of(scored)["cohort"] for scored in groups.values())
        for page in pages:
            table = pd.DataFrame(page, columns=["Group", "Reports", "Patients", *headings])
            tables.append(latex_table(table, " ".join([f"Scores by {column}, on {about}.", *notes, *small]), 4))
    return "\n".join(tables)


def _lines(results: Results, metrics: list[str]) -> Iterator[list[str]]:
    baseline, *others = results
    rows = [(name, result["metrics"], ".3f") for name, result in results.items()]
    rows += [(f"{name} minus {baseline}", results[name]["differences"], "+.3f") for name in others]
    for title, estimates, form in rows:
        yield [title, *(f"{estimates[key]['value']:{form}}" if key in estimates else ABSENT for key in metrics)]
        if any(intervals := [_interval(estimates.get(key), form) for key in metrics]):
            yield ["", *intervals]


def _interval(estimate: Estimate | None, form: str) -> str:
    return f"({estimate['low']:{form}}, {estimate['high']:{form}})" if estimate and estimate["low"] is not None else ""
