"""The model beside its baselines, and the sentences that open the report: did it beat each, and by how much?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mrid.evaluation.bootstrap import LEAST_PATIENTS, Estimate, Lead, lead_of
from mrid.evaluation.display_names import name_of
from mrid.evaluation.metrics import all_scores
from mrid.evaluation.metrics.clinical_efficacy import clinical_prefix
from mrid.evaluation.metrics.metric import Score
from mrid.evaluation.report.meanings import BASELINE_PHRASES, MACRO_ACCURACY, SETTINGS
from mrid.evaluation.runs.classifiers import HEADLINE_SETTINGS, control_of, untuned_setting
from mrid.findings.metrics import HEAD_SCORES
from mrid.text.vocabulary import NO_FINDING

COIN_TOSS = 0.5
SENTENCES = {
    Lead.BEHIND: ("It falls behind {}.", "{phrase} by {size:.3f}"),
    Lead.UNCLEAR: ("This run cannot tell it from {}.", "{phrase} (a difference of {value:+.3f})"),
    Lead.AHEAD: ("It beats {}.", "{phrase} by {size:.3f}"),
}
IN_SHORT = {
    Lead.AHEAD: "The model beats every baseline at {}.",
    Lead.BEHIND: "The model falls behind a baseline at {}.",
    Lead.UNCLEAR: "This run cannot tell whether the model beats every baseline at {}.",
    None: "There is no baseline for {}.",
}


@dataclass(frozen=True)
class Baseline:
    """`difference` is the model's score minus this one's, on the same resamples of patients."""

    key: str
    estimate: Estimate
    difference: Estimate


@dataclass(frozen=True)
class Comparison:
    score: Score
    model: Estimate
    patients: int
    baselines: list[Baseline]

    def lead(self, baseline: Baseline) -> Lead:
        if self.patients < LEAST_PATIENTS:
            return Lead.UNCLEAR
        return lead_of(baseline.difference, self.score.lower_is_better)

    @property
    def worst_lead(self) -> Lead | None:
        return min(map(self.lead, self.baselines), key=list(Lead).index, default=None)

    @property
    def is_fraction(self) -> bool:
        """A plugin's score need not be."""
        return all(0 <= one["value"] <= 1 for one in (self.model, *(baseline.estimate for baseline in self.baselines)))


def compare_reports(scored: Mapping[str, Any], key: str) -> Comparison:
    """`scored` is one task of `evaluation.json`'s `reports`."""
    baselines = [
        Baseline(name, control["metrics"][key], control["model_minus_control"][key])
        for name, control in scored["controls"].items()
        if key in control["model_minus_control"]
    ]
    return Comparison(all_scores()[key], scored["metrics"][key], scored["cohort"]["patients"], baselines)


def _guessing(model: Estimate, chance: float) -> Baseline:
    """Chance is known exactly, so the difference has the model's own interval, shifted."""
    low, high = (None if bound is None else bound - chance for bound in (model["low"], model["high"]))
    difference = Estimate(value=model["value"] - chance, low=low, high=high)
    return Baseline("guessing", Estimate(value=chance, low=None, high=None), difference)


Abilities = dict[str, Comparison]  # by what the model has to do, such as "stating what changed"


def abilities(evaluation: Mapping[str, Any], from_labels: bool) -> Abilities:
    """Reports that were made from labels have a template's wording, so their text is not held up as a result."""
    of_text = {} if from_labels else dict(_of_reports(evaluation["reports"]))
    untuned = untuned_setting(evaluation["progression"])
    # A prompted decoder only repeats the heads.
    settings = (untuned, "heads") if untuned == "zero_shot" and not from_labels else ("heads", untuned)
    of_heads = dict(_of_heads(evaluation["findings"]))
    return of_text | of_heads | _of_directions(evaluation["progression"], settings)


def in_short(measured: Abilities) -> str:
    leads = {ability: comparison.worst_lead for ability, comparison in measured.items()}
    if not leads:
        return "This run has no score to set beside a baseline."
    if set(leads.values()) == {Lead.AHEAD}:
        return "The model beats every baseline on each task's main score."
    return " ".join(
        sentence.format(_listed(names))
        for lead, sentence in IN_SHORT.items()
        if (names := [ability for ability in leads if leads[ability] == lead])
    )


def in_words(comparison: Comparison) -> str:
    """Bad news comes first."""
    sentences = []
    for lead, (sentence, part) in SENTENCES.items():
        parts = [
            part.format(phrase=BASELINE_PHRASES[one.key], size=abs(one.difference["value"]), **one.difference)
            for one in comparison.baselines
            if comparison.lead(one) == lead
        ]
        if parts:
            sentences.append(sentence.format(_listed(parts)))
    if not comparison.baselines:
        sentences.append("There is no baseline to set beside it.")
    elif comparison.patients < LEAST_PATIENTS:
        sentences.append(f"That needs at least {LEAST_PATIENTS} patients, and this score has {comparison.patients}.")
    return " ".join(sentences)


def weakest_finding(evaluation: Mapping[str, Any], from_labels: bool) -> str:
    """A pooled score hides a finding that the model mostly gets wrong. Empty if no two findings were scored."""
    scored = {} if from_labels else evaluation["reports"].get("lrrg", evaluation["reports"].get("rrg", {}))
    of_reports, of_heads = scored.get("metrics", {}), evaluation["findings"].get("metrics", {})
    measures = (
        ("The reports'", "F1", of_reports, f"{clinical_prefix(of_reports)}.finding.{{}}.f1"),
        ("The finding heads'", "AUROC", of_heads, "finding.{}.auroc"),
    )
    names = [name for name in evaluation["observations"]["clinical"] if name != NO_FINDING]
    for whose, measure, metrics, key in measures:
        values = {name: metrics[key.format(name)]["value"] for name in names if metrics.get(key.format(name))}
        if len(values) > 1:
            name = min(values, key=values.__getitem__)
            return f"{whose} weakest finding is {name_of(name).lower()}, with an {measure} of {values[name]:.2f}."
    return ""


def lost_scores(evaluation: Mapping[str, Any], from_labels: bool) -> list[str]:
    """A sentence for each score, main or not, on which a baseline does better, however narrowly."""
    sentences = []
    for where, comparison in _every_comparison(evaluation, from_labels):
        sign = -1 if comparison.score.lower_is_better else 1
        best = min(comparison.baselines, key=lambda one: sign * one.difference["value"], default=None)
        if best and sign * best.difference["value"] < 0:
            doubt = "" if comparison.lead(best) == Lead.BEHIND else ", which may be chance"
            sentences.append(
                f"{comparison.score.name}{where}: {comparison.model['value']:.3f}, against "
                f"{best.estimate['value']:.3f} for {BASELINE_PHRASES[best.key]}{doubt}."
                + " Lower is better."
                * comparison.score.lower_is_better
            )
    return sentences


def _every_comparison(evaluation: Mapping[str, Any], from_labels: bool) -> Iterator[tuple[str, Comparison]]:
    reports = {} if from_labels else evaluation["reports"]
    for task, scored in reports.items():
        where = " from one film" if task == "rrg" and "lrrg" in reports else ""
        yield from ((where, _against_rivals(scored, key)) for key in all_scores() if key in scored["metrics"])
    yield from (("", comparison) for _, comparison in _of_heads(evaluation["findings"]))
    for setting in (setting for setting in HEADLINE_SETTINGS if "wrong_prior" not in setting):
        yield from (("", comparison) for comparison in _of_directions(evaluation["progression"], [setting]).values())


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
            yield ability, _against_rivals(reports[task], key)


def _against_rivals(scored: Mapping[str, Any], key: str) -> Comparison:
    """The constant reports count as one, their best. A wrong prior tests changes alone: findings need no prior."""
    comparison = compare_reports(scored, key)
    baselines = comparison.baselines
    constants = [one for one in baselines if one.key.startswith("constant")]
    best = sorted(constants, key=lambda one: one.estimate["value"], reverse=comparison.score.lower_is_better)[-1:]
    others = [one for one in baselines if one not in constants and (one.key != "wrong_prior" or key == "change_f1")]
    return replace(comparison, baselines=[*(replace(one, key="best_constant") for one in best), *others])


def _of_heads(heads: Mapping[str, Any]) -> Iterator[tuple[str, Comparison]]:
    metrics = heads.get("metrics", {})
    if "auroc" in metrics:
        model, patients = metrics["auroc"], heads["cohort"]["patients"]
        yield "detecting findings", Comparison(HEAD_SCORES["auroc"], model, patients, [_guessing(model, COIN_TOSS)])
    if "came_or_went" in metrics:
        model, patients = metrics["came_or_went"], heads["came_or_went_patients"]
        baselines = [_guessing(model, COIN_TOSS)]
        if "came_or_went_gain" in metrics:
            baselines.append(Baseline("wrong_prior", metrics["came_or_went_wrong_prior"], metrics["came_or_went_gain"]))
        yield "seeing a finding come or go", Comparison(HEAD_SCORES["came_or_went"], model, patients, baselines)


def _of_directions(progression: Mapping[str, Any], settings: Sequence[str]) -> Abilities:
    """Of the first of `settings` that was scored."""
    for setting in (setting for setting in settings if setting in progression):
        scored, control = progression[setting], progression.get(control_of(setting), {})
        model = scored["metrics"]["mean"]
        baselines = [_guessing(model, scored["chance"])]
        if "model_minus_control" in control:
            baselines.append(
                Baseline("wrong_prior", control["metrics"]["mean"], control["model_minus_control"]["mean"])
            )
        score = Score(f"{name_of(setting)} macro-accuracy", f"{MACRO_ACCURACY} {SETTINGS[setting]}")
        return {"telling better from worse": Comparison(score, model, scored["cohort"]["patients"], baselines)}
    return {}


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(parts) if len(parts) <= 2 else f"{', '.join(parts[:-1])}, and {parts[-1]}"
