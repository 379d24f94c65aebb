"""The paired comparison of two runs."""

from collections.abc import Iterable
from typing import Any

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap, differences, estimates
from mrid.evaluation.protocol import describe_cohort
from mrid.evaluation.runs.statistics import RunStatistics, Scored


def compare_runs(first: RunStatistics, second: RunStatistics, bootstrap: Bootstrap) -> dict[str, Any]:
    """Per group and metric: each run's estimate (`a`, `b`) and `difference`, b minus a, on the same resamples."""
    shared = [name for name in first.groups if name in second.groups]
    require_comparable(first, second, shared)
    if not shared:
        raise MridError("The runs have no task in common. Compare runs that were made on the same data.")
    groups = {}
    left_out = {name: "only one run has it" for name in first.groups | second.groups if name not in shared}
    for name in shared:
        draws_a, draws_b = first.groups[name].draws(bootstrap), second.groups[name].draws(bootstrap)
        a, b = estimates(draws_a), estimates(draws_b)
        groups[name] = {
            metric: {"a": a[metric], "b": b[metric], "difference": difference}
            for metric, difference in differences(draws_b, draws_a).items()
        }
        left_out |= {f"{name}.{metric}": "only one run has it" for metric in sorted(a.keys() ^ b.keys())}
    cohorts = {name: describe_cohort(first.groups[name].ids, first.groups[name].patient_ids) for name in shared}
    fewest = {name: min(run.groups[name].fewest_patients() for run in (first, second)) for name in shared}
    about = {"cohorts": cohorts, "fewest_patients": fewest}
    return {**first.setting, "source": first.source, **about, "groups": groups, "left_out": left_out}


def require_comparable(first: RunStatistics, second: RunStatistics, groups: Iterable[str]) -> None:
    for key in first.setting | second.setting:
        ours, theirs = (run.setting.get(key, "unrecorded") for run in (first, second))
        if ours != theirs:
            raise MridError(
                f"The runs differ in {key.replace('_', ' ')}: {ours} against {theirs}. "
                "Evaluate both with the same `evaluate` parameters, the same lexicon and the same version of mrid."
            )
    for name in groups:
        _require_same_cohort(name, first.groups[name], second.groups[name])


def _require_same_cohort(name: str, first: Scored, second: Scored) -> None:
    fix = "A paired comparison needs the same data, split and references."
    if first.observations != second.observations:
        raise MridError("The runs' lexicons list different findings. Evaluate both with the same data.lexicon.")
    if (first.ids, first.patient_ids) != (second.ids, second.patient_ids):
        shared = set(zip(first.ids, first.patient_ids, strict=True)) & set(
            zip(second.ids, second.patient_ids, strict=True)
        )
        raise MridError(
            f"The runs were scored on different {name} cohorts: {len(first.ids)} and {len(second.ids)} cases, "
            f"{len(shared)} in both. {fix}"
        )
    if changed := sum(a != b for a, b in zip(first.truths, second.truths, strict=True)):
        raise MridError(
            f"The runs' {name} cohorts have the same ids, but {changed} references differ or were labelled "
            f"differently. {fix}"
        )
