"""A model's answers for a whole cohort and for its controls, as the tables that evaluation reads."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, starmap
from typing import TypeVar

import numpy as np
import pandas as pd

from mrid.distributed import DistributedContext
from mrid.findings.decision import NOT_PREDICTED, predict_findings
from mrid.images.store import as_pairs
from mrid.inference.drafts import Report
from mrid.inference.predictor import Predictor
from mrid.model.image_encoder import Encoded
from mrid.model.inputs import FilmOrder, Study, Timeline
from mrid.model.retrieval import choose_candidates, recalled
from mrid.text.vocabulary import DIRECTIONS

Result = TypeVar("Result")

BATCHES_REMEMBERED = 8

LABEL_COLUMNS = ["patient_id", "study_id", "image_id", "prior_image_id", "finding", "direction", "origin"]
FINDING_COLUMNS = ["patient_id", "study_id", "finding", "probability", "threshold", *DIRECTIONS, "stated_direction"]
WRONG_PRIOR_COLUMNS = [f"wrong_prior_{direction}" for direction in DIRECTIONS]
HEADS, HEADS_WRONG_PRIOR = "heads", "heads_wrong_prior"
UNKNOWN = (np.nan,) * len(DIRECTIONS)


class RecentFilms(OrderedDict[str, Encoded]):
    """For runners whose predictors have one encoder. Beyond a few batches, it keeps as many as fit in `most_bytes`."""

    def __init__(self, most_bytes: int = 0) -> None:
        super().__init__()
        self._most_bytes = most_bytes

    def forget_oldest(self, least_kept: int) -> None:
        while len(self) > least_kept and len(self) * next(iter(self.values())).features.nbytes > self._most_bytes:
            self.popitem(last=False)


class PairRunner:
    """Recent films' features are kept, so give a patient's pairs together and each film is encoded about once."""

    def __init__(
        self,
        predictor: Predictor,
        read: Callable[[list[str]], np.ndarray],
        distributed: DistributedContext,
        recent: RecentFilms | None = None,
    ) -> None:
        self.predictor, self._read, self._distributed = predictor, read, distributed
        self._recent = RecentFilms() if recent is None else recent

    def map(
        self,
        work: Callable[[list[Study], Mapping[str, Encoded]], Iterable[Result]],
        studies: Sequence[Study],
        description: str,
    ) -> list[Result]:
        """`work` turns a batch of studies, and their encoded films, into one result for each study."""

        def run(batch: list[Study]) -> list[Result]:
            self._encode(list(dict.fromkeys(FilmOrder.of(batch).image_ids)))
            return list(work(batch, self._recent))

        distinct, size = list(dict.fromkeys(studies)), self.predictor.decoding.batch_size
        batches = [distinct[start : start + size] for start in range(0, len(distinct), size)]
        results = dict(zip(distinct, chain(*self._distributed.map_sharded(run, batches, description)), strict=True))
        return [results[study] for study in studies]

    def generate_reports(self, studies: Sequence[Study]) -> list[Report]:
        return self.map(lambda *batch: self.predictor.generate(self.predictor.compare(*batch)), studies, "Writing")

    def _encode(self, image_ids: list[str]) -> None:
        if new := [image_id for image_id in image_ids if image_id not in self._recent]:
            self._recent.update(zip(new, self.predictor.encode(self._read(new)), strict=True))
        for image_id in image_ids:
            self._recent.move_to_end(image_id)
        self._recent.forget_oldest(max(BATCHES_REMEMBERED * self.predictor.decoding.batch_size, len(image_ids)))


def control_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Each row of `pairs` once per `control`, with the films to give the model in `shown` and `shown_prior`.

    They are the wrong films, to show whether its answer comes from comparing them.
    """
    current, prior = pairs["image_id"], pairs["prior_image_id"]
    shown = {"same_image": (current, current), "swapped": (prior, current)}
    if pairs["patient_id"].nunique() > 1:
        shown["wrong_prior"] = (current, _another_patients_prior(pairs))
    return pd.concat([pairs.assign(control=name, shown=a, shown_prior=b) for name, (a, b) in shown.items()])


def _another_patients_prior(pairs: pd.DataFrame) -> pd.Series:
    """The next patient's, whose features are about to be needed anyway. A film gets the same one in every row."""
    priors = pairs.groupby("patient_id")["prior_image_id"].unique()
    donors = dict(zip(priors.index, [*priors.iloc[1:], priors.iloc[0]], strict=True))
    turns = pairs.groupby("patient_id")["image_id"].transform(lambda films: films.factorize()[0])
    chosen = [
        donors[patient][turn % len(donors[patient])] for patient, turn in zip(pairs["patient_id"], turns, strict=True)
    ]
    return pd.Series(chosen, index=pairs.index, dtype="str")


def generate_reports(
    runner: PairRunner, studies: pd.DataFrame, timeline: Timeline
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The predictions for both tasks, and for the controls. `studies` are rows of the pairs table, with `text`."""
    paired = studies.dropna(subset="prior_image_id")
    requests = pd.concat(
        [
            paired.assign(task="lrrg", shown=paired["image_id"], shown_prior=paired["prior_image_id"]),
            studies.assign(task="rrg", shown=studies["image_id"]),
            control_pairs(paired),
        ]
    ).sort_values("patient_id", kind="stable")
    reports = runner.generate_reports(_as_shown(requests, timeline))
    requests = requests.assign(
        reference=requests["text"],
        prediction=[report.text for report in reports],
        draft=[report.draft for report in reports],
        truncated=np.array([report.truncated for report in reports], dtype=bool),
        plain_sentences=np.array([report.edits.count("plain") for report in reports], dtype=int),
    ).sort_values(["task", "study_id"])
    is_control = requests["control"].notna()
    texts = ["task", "patient_id", "study_id", "reference", "prediction", "draft"]
    return (
        requests.loc[~is_control, [*texts, "truncated", "plain_sentences"]].astype(dict.fromkeys(texts, "str")),
        requests.loc[is_control, ["control", "study_id", "prediction"]].astype("str"),
    )


def classify_labels(
    runner: PairRunner, setting: str, labels: pd.DataFrame, timeline: Timeline, with_controls: bool = True
) -> pd.DataFrame:
    """Each label's probabilities from the runner's model, under `setting`. The controls include the heads' answers."""
    model, as_given = runner.predictor, labels.assign(shown=labels["image_id"], shown_prior=labels["prior_image_id"])
    parts, heads = [as_given.assign(setting=setting, control=None)], model.encoder.heads
    if with_controls:
        parts.append(controls := control_pairs(labels).assign(setting=lambda rows: rows["control"]))
        if heads and heads.config.with_direction:
            wrong = controls[controls["control"] == "wrong_prior"].assign(setting=HEADS_WRONG_PRIOR)
            headed = pd.concat([as_given.assign(setting=HEADS), wrong])
            parts.append(headed[headed["finding"].isin(heads.config.with_direction)])
    rows = pd.concat(parts).sort_values("patient_id", kind="stable")

    def classify(studies: list[Study], films: Mapping[str, Encoded]) -> Iterable[tuple[Mapping, Mapping]]:
        """For each study, each finding's probabilities from the decoder and from the heads."""
        compared = model.compare(studies, films)
        written = (dict(zip(model.prompts.findings, one, strict=True)) for one in model.classify(compared))
        return zip(written, (one.directions for one in compared.findings), strict=True)

    answers = runner.map(classify, _as_shown(rows, timeline), "Classifying")
    probabilities = [
        (seen if name in (HEADS, HEADS_WRONG_PRIOR) else written)[finding]
        for (written, seen), name, finding in zip(answers, rows["setting"], rows["finding"], strict=True)
    ]
    table = rows[["setting", *LABEL_COLUMNS]].astype("str").reset_index(drop=True)
    table[list(DIRECTIONS)] = np.array(probabilities, dtype=float).reshape(-1, len(DIRECTIONS))
    return table.sort_values(["setting", "patient_id"], kind="stable")


def detect_findings(runner: PairRunner, studies: pd.DataFrame) -> pd.DataFrame:
    """The heads' answers for each of the pairs table's `studies` and each finding. It is empty without heads.

    `WRONG_PRIOR_COLUMNS` have the directions that they give when shown another patient's prior.
    """
    rows = []
    if heads := runner.predictor.encoder.heads:
        studies = studies.sort_values("patient_id", kind="stable")
        wrong = control_pairs(studies.dropna(subset="prior_image_id")).query("control == 'wrong_prior'")
        asked = pd.concat([studies.assign(shown_prior=studies["prior_image_id"]), wrong])
        asked = asked.sort_values("patient_id", kind="stable")
        shown = [Study(*pair) for pair in as_pairs(asked["image_id"], asked["shown_prior"])]
        predicted = runner.map(lambda *batch: predict_findings(heads, *batch), shown, "Detecting findings")
        answers = dict(zip(zip(asked["study_id"], asked["control"].notna(), strict=True), predicted, strict=True))
        for patient, study in zip(studies["patient_id"], studies["study_id"], strict=True):
            answer, control = answers[study, False], answers.get((study, True), NOT_PREDICTED)
            for name, direction in ((state.finding, state.direction) for state in answer.states):
                ways, wrong_ways = (one.directions.get(name, UNKNOWN) for one in (answer, control))
                seen = answer.presence[name], heads.config.threshold_of(name)
                rows.append((patient, study, name, *seen, *ways, direction, *wrong_ways))
    numbers = dict.fromkeys(["probability", "threshold", *DIRECTIONS, *WRONG_PRIOR_COLUMNS], float)
    table = pd.DataFrame(rows, columns=[*FINDING_COLUMNS, *WRONG_PRIOR_COLUMNS])
    return table.astype(dict.fromkeys(FINDING_COLUMNS, "str") | numbers)


def retrieve_reports(runner: PairRunner, studies: pd.DataFrame, timeline: Timeline) -> pd.DataFrame:
    """Whether IRC's embeddings find each study's report, beside a guess. `studies` are pairs' rows, with `text`."""
    rows = studies.iloc[choose_candidates(studies["image_id"].tolist(), studies["prior_image_id"].notna().tolist())]
    rows, predictor = rows.sort_values("patient_id", kind="stable"), runner.predictor
    if rows.empty:
        return pd.DataFrame(columns=["patient_id", "report", "recalled", "guess"])
    shown = list(starmap(timeline.study, as_pairs(rows["image_id"], rows["prior_image_id"])))
    images = runner.map(lambda *batch: predictor.embed_images(predictor.compare(*batch)), shown, "Retrieving")
    texts, size = rows["text"].tolist(), predictor.decoding.batch_size
    embedded = np.concatenate([predictor.embed_texts(texts[at : at + size]) for at in range(0, len(texts), size)])
    found, guess = recalled(np.stack(images), embedded, texts)
    return rows[["patient_id"]].assign(report=rows["text"].factorize()[0], recalled=found, guess=guess)


def compare_sentences(predictor: Predictor, sentences: pd.DataFrame) -> pd.DataFrame:
    """The cosine similarity of each of MS-CXR-T's sentence pairs."""
    pairs = zip(sentences["sentence_1"], sentences["sentence_2"], strict=True)
    similarity = [float(predictor.embed_texts(pair).prod(axis=0).sum()) for pair in pairs]
    return sentences[["category", "subset"]].assign(similarity=np.array(similarity, dtype=float))


def _as_shown(requests: pd.DataFrame, timeline: Timeline) -> list[Study]:
    """A study that is shown no prior is told nothing of one."""
    real = as_pairs(requests["image_id"], requests["prior_image_id"].where(requests["shown_prior"].notna()))
    shown = as_pairs(requests["shown"], requests["shown_prior"])
    contexts = (timeline.context(*pair) for pair in real)
    return [
        Study(*pair, context if pd.isna(control) else context.for_other_films())
        for pair, context, control in zip(shown, contexts, requests["control"], strict=True)
    ]
