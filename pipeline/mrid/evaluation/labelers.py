"""The labelers that read findings and changes in the reports that are scored."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mrid.files import digest_contents
from mrid.locations import locate_weights
from mrid.params.schema import EvaluateParams
from mrid.text.labels import ReportLabels
from mrid.text.vocabulary import LEXICON_FILES, PACKAGED

if TYPE_CHECKING:
    from mrid.evaluation.chexbert import CheXbert

Findings = Mapping[str, str]


class Labelers:
    """The rule labeler, and CheXbert for the findings if there is one. Each reads a distinct report once."""

    def __init__(self, chexbert: "CheXbert | None" = None, lexicon: Path | None = None) -> None:
        # spaCy takes seconds to import, and comparing or showing scores does not need it.
        from mrid.text.labeler import RuleLabeler

        self._rules = RuleLabeler(lexicon)
        self.observations = self._rules.observations
        if chexbert:
            self.observations.require_chexberts()
        self.chexbert, self.lexicon = chexbert, lexicon
        self.names = {"findings": (chexbert or self._rules).name, "changes": self._rules.name}
        own = [lexicon / name for name in LEXICON_FILES] if lexicon else []
        self.lexicon_digest = digest_contents([PACKAGED, *own])[:16]
        self._labels: dict[str, ReportLabels] = {}
        self._findings: dict[str, Findings] = {}

    def labels(self, reports: Sequence[str]) -> list[ReportLabels]:
        unseen = [report for report in dict.fromkeys(reports) if report not in self._labels]
        self._labels.update(zip(unseen, self._rules.label_many(unseen), strict=True))
        return [self._labels[report] for report in reports]

    def findings(self, reports: Sequence[str]) -> Sequence[Findings]:
        if not self.chexbert:
            return [labels.findings for labels in self.labels(reports)]
        unseen = [report for report in dict.fromkeys(reports) if report not in self._findings]
        self._findings.update(zip(unseen, self.chexbert.findings(unseen), strict=True))
        return [self._findings[report] for report in reports]


def load_chexbert(params: EvaluateParams, device: str = "auto", root: Path = Path()) -> "CheXbert | None":
    """The configured CheXbert, or None. One that does not load raises `MridError`. Relative paths start at `root`."""
    if params.chexbert is None:
        return None
    from mrid.evaluation.chexbert import CheXbert

    return CheXbert(locate_weights(params.chexbert, root), locate_weights(params.chexbert_base, root), device)
