"""The sentences that open the report: did the model beat each baseline, and by how much?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mrid.evaluation.bootstrap import LEAST_PATIENTS
from mrid.evaluation.display_names import name_of
from mrid.evaluation.metrics.metric import Score
from mrid.evaluation.report.comparisons import (
    Baseline,
    Comparison,
    Outcome,
    compare_reports,
    guessing,
)
from mrid.evaluation.report.meanings import BASELINE_PHRASES, MACRO_ACCURACY, SETTINGS
from mrid.evaluation.runs.run_evaluation import WRONG_PRIOR_SETTINGS
from mrid.findings.metrics import HEAD_SCORES

Abilities = dict[str, Comparison]  # by what the model has to do, such as "stating what changed"

COIN_TOSS = 0.5
SENTENCES = {
    Outcome.BEHIND: ("It falls behind {}.", "{phrase} by {size:.3f}"),
    Outcome.UNCLEAR: ("This run cannot tell it from {}.", "{phrase} (a difference of {value:+.3f})"),
    Outcome.AHEAD: ("It beats {}.", "{phrase} by {size:.3f}"),
}
VERDICTS = {
    Outcome.AHEAD: "The model beats every baseline at {}.",
    Outcome.BEHIND: "The model falls behind a baseline at {}.",
    Outcome.UNCLEAR: "This run cannot tell whether the model beats every baseline at {}.",
    None: "There is no baseline for {}.",
}


def abilities(evaluation: Mapping[str, Any], from_labels: bool) -> Abilities:
    """Reports that were made from labels have a template's wording, so their text is not held up as a result."""
    of_text = {} if from_labels else dict(_of_reports(evaluation["reports"]))
    settings = ("heads", "zero_shot", "prompted") if from_labels else ("zero_shot", "heads", "prompted")
    of_heads = dict(_of_heads(evaluation["findings"]))
    return of_text | of_heads | _of_directions(evaluation["progression"], settings)


def verdict(measured: Abilities) -> str:
    outcomes = {ability: comparison.worst_outcome for ability, comparison in measured.items()}
    if not outcomes:
        return "This run has no score to set beside a baseline."
    if set(outcomes.values()) == {Outcome.AHEAD}:
        return "The model beats every baseline that is named below, at each task in this list."
    return " ".join(
        sentence.format(_listed(names))
        for outcome, sentence in VERDICTS.items()
        if (names := [ability for ability in outcomes if outcomes[ability] == outcome])
    )


def in_words(comparison: Comparison) -> str:
    """Bad news comes first."""
    sentences = []
    for outcome, (sentence, part) in SENTENCES.items():
        parts = [
            part.format(phrase=BASELINE_PHRASES[one.key], size=abs(one.difference["value"]), **one.difference)
            for one in comparison.baselines
            if comparison.outcome(one) == outcome
        ]
        if parts:
            sentences.append(sentence.format(_listed(parts)))
    if not comparison.baselines:
        sentences.append("There is no baseline to set beside it.")
    elif comparison.patients < LEAST_PATIENTS:
        sentences.append(f"That needs at least {LEAST_PATIENTS} patients, and this score has {comparison.patients}.")
    return " ".join(sentences)


def _of_reports(reports: Mapping[str, Any]) -> Iterator[tuple[str, Comparison]]:
    paired = "lrrg" in reports
    wanted = [
        ("stating what changed", "lrrg", ["change_f1"]),
        ("naming the findings", "lrrg", ["ce.f1", "ce_rules.f1"]),
        ("naming the findings" + " from one film" * paired, "rrg", ["ce.f1", "ce_rules.f1"]),
        ("matching the wording", "lrrg" if paired else "rrg", ["bleu4"]),
    ]
    for ability, task, keys in wanted:
        for key in (key for key in keys if task in reports and key in reports[task]["metrics"]):
            comparison = compare_reports(reports[task], key)
            yield ability, replace(comparison, baselines=_to_beat(comparison.baselines, key))


def _to_beat(baselines: Sequence[Baseline], key: str) -> list[Baseline]:
    """The constant reports count as one, their best. A wrong prior tests changes alone: findings need no prior."""
    constants = [one for one in baselines if one.key.startswith("constant")]
    best = sorted(constants, key=lambda one: one.estimate["value"])[-1:]
    others = [one for one in baselines if one not in constants and (one.key != "wrong_prior" or key == "change_f1")]
    return [*(replace(one, key="best_constant") for one in best), *others]


def _of_heads(heads: Mapping[str, Any]) -> Iterator[tuple[str, Comparison]]:
    metrics = heads.get("metrics", {})
    if "auroc" in metrics:
        model, patients = metrics["auroc"], heads["cohort"]["patients"]
        yield "detecting findings", Comparison(HEAD_SCORES["auroc"], model, patients, [guessing(model, COIN_TOSS)])
    if "came_or_went" in metrics:
        model, patients = metrics["came_or_went"], heads["came_or_went_patients"]
        baselines = [guessing(model, COIN_TOSS)]
        if "came_or_went_gain" in metrics:
            baselines.append(Baseline("wrong_prior", metrics["came_or_went_wrong_prior"], metrics["came_or_went_gain"]))
        yield "seeing a finding come or go", Comparison(HEAD_SCORES["came_or_went"], model, patients, baselines)


def _of_directions(progression: Mapping[str, Any], settings: Sequence[str]) -> Abilities:
    """Of the first of `settings` that was scored."""
    for setting in (setting for setting in settings if setting in progression):
        scored, control = progression[setting], progression.get(WRONG_PRIOR_SETTINGS[setting], {})
        model = scored["metrics"]["mean"]
        baselines = [guessing(model, scored["chance"])]
        if "model_minus_control" in control:
            baselines.append(
                Baseline("wrong_prior", control["metrics"]["mean"], control["model_minus_control"]["mean"])
            )
        score = Score(f"{name_of(setting)} macro-accuracy", f"{MACRO_ACCURACY} {SETTINGS[setting]}")
        return {"telling better from worse": Comparison(score, model, scored["cohort"]["patients"], baselines)}
    return {}


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(parts) if len(parts) <= 2 else f"{', '.join(parts[:-1])}, and {parts[-1]}"
