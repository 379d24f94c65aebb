"""Clinical efficacy: do two reports name the same findings? Every convention in use is computed and named."""

from collections.abc import Collection, Sequence

import numpy as np

from mrid.evaluation.bootstrap import Draws, Statistics, Totals, ratio
from mrid.evaluation.labelers import Findings
from mrid.evaluation.metrics.metric import COUNT, Metric, ReportPairs, Score
from mrid.text.vocabulary import FINDINGS

MEASURES = ("precision", "recall", "f1")
AVERAGES = ("micro", "macro", "example")
POLICIES = {"uncertain_positive": ("positive", "uncertain"), "uncertain_negative": ("positive",)}
HEADLINE_POLICY = "uncertain_positive"
FIVE_FINDINGS = ("cardiomegaly", "edema", "consolidation", "atelectasis", "pleural_effusion")


def class_sets(names: Sequence[str]) -> dict[str, list[int]]:
    """All the findings, and CheXpert's five if they are among them, each set under its size."""
    five = {"5": [names.index(name) for name in FIVE_FINDINGS]} if set(FIVE_FINDINGS) < set(names) else {}
    return {str(len(names)): list(range(len(names)))} | five


def present(findings: Findings, policy: str = HEADLINE_POLICY) -> set[str]:
    return {name for name, status in findings.items() if status in POLICIES[policy]}


def clinical_statistics(
    prefix: str, references: Sequence[Findings], predictions: Sequence[Findings], names: Sequence[str] = FINDINGS
) -> Statistics:
    statistics = {}
    for policy in POLICIES:
        true, predicted = _indicators(references, policy, names), _indicators(predictions, policy, names)
        counts = np.stack([true * predicted, predicted, true], axis=1)  # [reports, 3, findings]
        statistics[f"{prefix}.{policy}"] = counts.reshape(len(counts), -1)
        for classes, columns in class_sets(names).items():
            statistics[f"{prefix}.{policy}.{classes}"] = _measures(counts[:, :, columns].sum(axis=2))
    return statistics


def clinical_metrics(prefix: str, totals: Totals, names: Sequence[str] = FINDINGS) -> Draws:
    """Keys are like `ce.uncertain_positive.14.micro.f1`, which is also given as plain `ce.f1`."""
    draws = {}
    for policy in POLICIES:
        counts = totals[f"{prefix}.{policy}"].reshape(-1, 3, len(names))
        for classes, columns in class_sets(names).items():
            micro = _measures(counts[:, :, columns].sum(axis=2))
            macro = _measures(counts[:, :, columns]).mean(axis=2)
            example = totals[f"{prefix}.{policy}.{classes}"] / totals[COUNT]
            for average, values in zip(AVERAGES, (micro, macro, example), strict=True):
                for measure, column in zip(MEASURES, values.T, strict=True):
                    draws[f"{prefix}.{policy}.{classes}.{average}.{measure}"] = column
    matched, predicted, true = totals[f"{prefix}.{HEADLINE_POLICY}"].reshape(-1, 3, len(names)).swapaxes(0, 1)
    per_finding = ratio(2 * matched, predicted + true)
    headline = f"{prefix}.{HEADLINE_POLICY}.{len(names)}.micro"
    return {
        **{f"{prefix}.{measure}": draws[f"{headline}.{measure}"] for measure in MEASURES},
        **draws,
        **{f"{prefix}.finding.{name}.f1": column for name, column in zip(names, per_finding.T, strict=True)},
    }


def _indicators(reports: Sequence[Findings], policy: str, names: Sequence[str]) -> np.ndarray:
    found = [present(findings, policy) for findings in reports]
    return np.array([[name in stated for name in names] for stated in found], dtype=float)


def _measures(counts: np.ndarray) -> np.ndarray:
    """Precision, recall and F1 along axis 1, from (matched, predicted, true) along it. By convention 0/0 is 0."""
    matched, predicted, true = counts.swapaxes(0, 1)
    fractions = [(matched, predicted), (matched, true), (2 * matched, predicted + true)]
    return np.stack([ratio(numerator, denominator, 0.0) for numerator, denominator in fractions], axis=1)


def _clinical_efficacy(prefix: str, by_chexbert: bool) -> Metric:
    """Each labeler has its own keys, so that scores by rules are never taken for CheXbert's."""

    def statistics(pairs: ReportPairs) -> Statistics:
        if bool(pairs.labelers.chexbert) != by_chexbert:
            return {}
        pairs.require_language(None if by_chexbert else pairs.labelers.lexicon)
        findings = pairs.labelers.findings(pairs.reports)
        return clinical_statistics(prefix, findings[::2], findings[1::2], pairs.labelers.observations.clinical)

    suffix, labeler = ("", "CheXbert") if by_chexbert else (" (rules)", "the rule labeler")
    meanings = {
        "precision": "the share of the generated findings that the reference has too",
        "recall": "the share of the reference's findings that were generated",
        "F1": "whether both reports name the same findings",
    }
    scores = {
        f"{prefix}.{measure.lower()}": Score(
            f"CE {measure}{suffix}", f"Clinical efficacy: {meaning}, as {labeler} reads them.", headline=True
        )
        for measure, meaning in meanings.items()
    }
    return Metric(prefix, scores, statistics, lambda totals, names: clinical_metrics(prefix, totals, names.clinical))


CE = _clinical_efficacy("ce", by_chexbert=True)
CE_RULES = _clinical_efficacy("ce_rules", by_chexbert=False)


def clinical_prefix(keys: Collection[str]) -> str:
    """Which of the two these scores have."""
    return CE.key if f"{CE.key}.f1" in keys else CE_RULES.key
