"""The folder that stages work in, and where each of their outputs lies. `dvc.yaml` names the same paths."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    import pandas as pd

_INSTALLED = Path(__file__).resolve().parents[1]
# The stage scripts, and the files that a project starts with: the checkout's own, or the copies that a wheel carries.
TEMPLATE = _INSTALLED.parent if _INSTALLED.name == "pipeline" else _INSTALLED / "mrid_template"


class Limits(NamedTuple):
    """For a rehearsal on a sample: training takes a few timed steps, and no report is written twice."""

    scale: float  # how many times larger the whole training split is

    def least(self, examples: int) -> int:
        """The fewest examples of a word or a finding shrink with the sample, or the model would be another."""
        return math.ceil(examples / self.scale)


class _Place:
    """A path under a workspace's root. On the class itself, it is the relative path."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)

    def __get__(self, workspace: "Places | None", _: type) -> Path:
        return workspace.root / self._path if workspace else self._path


class Places:
    root: Path

    params = _Place("params.yaml")
    pipeline = _Place("dvc.yaml")
    lock = _Place("dvc.lock")

    data = _Place("data")
    code = _Place("data/code")
    checked = _Place("data/checked")
    device_checked = _Place("data/device_checked")
    phantom = _Place("data/phantom")
    phantom_note = _Place("data/phantom/ABOUT.txt")
    source = _Place("data/source")
    lexicon = _Place("data/source/lexicon")
    reports = _Place("data/reports.parquet")
    images = _Place("data/images")
    pairs = _Place("data/pairs.parquet")
    contradicted = _Place("data/contradicted.parquet")
    trained_on = _Place("data/trained_on.csv")
    timeline = _Place("data/timeline.parquet")
    labels = _Place("data/labels.parquet")
    states = _Place("data/states.parquet")
    reversed_states = _Place("data/reversed_states.parquet")
    heads = _Place("data/heads.json")
    masking = _Place("data/masking.parquet")
    reversed = _Place("data/reversed.parquet")
    reversal_audit = _Place("data/reversal_audit.parquet")
    features = _Place("data/features")
    published = _Place("data/published")
    predictions = _Place("data/predictions.parquet")
    controls = _Place("data/controls.parquet")
    published_predictions = _Place("data/published_predictions.parquet")
    progression = _Place("data/progression.parquet")
    findings = _Place("data/findings.parquet")
    similarity = _Place("data/similarity.parquet")
    retrieval = _Place("data/retrieval.parquet")
    scores = _Place("data/scores")
    explanations = _Place("data/explanations")

    models = _Place("models")
    single_image_model = _Place("models/stage0")
    image_encoder = _Place("models/image_encoder")
    initial_model = _Place("models/initial")
    trained_model = _Place("models/stage4")
    classifiers = _Place("models/classifiers")
    final_model = _Place("models/final")

    inherited = _Place("reports/inherited.json")
    cohort = _Place("reports/cohort.json")
    labels_summary = _Place("reports/labels.json")
    reversal_summary = _Place("reports/reversal.json")
    curves = _Place("reports/curves")
    metrics = _Place("reports/metrics.json")
    evaluation = _Place("reports/evaluation.json")
    public_report = _Place("reports/public")
    private_report = _Place("reports/private")


class Workspace(Places):
    def __init__(
        self, root: Path, project: Path | None = None, model: Path | None = None, limits: Limits | None = None
    ) -> None:
        """Relative paths in the parameters start from `project`. `model` is scored in place of the one trained here."""
        self.root, self.project, self.limits = root, (project or root).resolve(), limits
        self.given_model, self.scored_model = model, model or self.trained_model
        self._state = root.resolve() / ".mrid"

    @classmethod
    def here(cls) -> Self:
        """The working folder. The copy that `dvc exp run --temp` makes shares the state of the user's project."""
        workspace = cls(Path(), Path(os.environ.get("DVC_ROOT", ".")))
        workspace._state = workspace.project / ".mrid"
        return workspace

    def state(self, name: str) -> Path:
        """An ignored folder that outlives a stage's outputs."""
        return self._state / name

    def curve(self, stage: str) -> Path:
        """Stage 0 is off by default, so its curve is no plot of DVC's."""
        if stage == "stage0":
            return self.single_image_model / "curve.csv"
        return self.curves / f"{stage.removeprefix('train_')}.csv"

    def own_columns(self, stage: str) -> Path:
        return self.source / "columns" / f"{stage}.parquet"

    def read_studies(self) -> "tuple[pd.DataFrame, pd.DataFrame]":
        """The pairs, and their reports' texts."""
        import pandas as pd

        return pd.read_parquet(self.pairs), self.read_texts()

    def read_texts(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_parquet(self.reports, columns=["study_id", "text"])
