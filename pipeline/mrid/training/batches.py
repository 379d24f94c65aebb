"""Turning a step's samples into tensors, on the host.

Every random choice is made here, from the step and the sample's position in it, and every count that a loss divides by
is taken over the whole step. So a step means the same however many processes share it.

A step's samples are cut into `accumulation` groups, within which IRC and IRM find negatives; each group is cut among
the processes. Shapes: G samples in a group, B of them this process's, P of those with a prior, N patches.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mrid.distributed import DistributedContext
from mrid.model.decoders.base import Decoder, Targets
from mrid.model.inputs import Study
from mrid.model.network import Conditioning, Network
from mrid.model.packing import Texts
from mrid.params.schema import ObjectiveParams
from mrid.seeds import random_for, stable_hash
from mrid.text.masking import WordMasker
from mrid.text.sentences import split_sentences
from mrid.text.tokenizer import ReportTokenizer
from mrid.training.features import FeatureSource, ImageBatch
from mrid.training.samples import Sample


class Totals(NamedTuple):
    """Counts over the whole step."""

    samples: int
    pairs: int
    masked_tokens: int
    targets: int
    matches: int  # IRM's positives and negatives


class Group(NamedTuple):
    texts: Texts  # G
    keys: Tensor  # [G] equal where two reports have the same sentences
    noise: Tensor  # [2, G, G] Gumbel noise, for drawing IRM's negatives
    first: int  # where this process's samples start
    has_negatives: bool


class Column(NamedTuple):
    """One of the manifest's own, which a plugin has asked for. A value that is not known is NaN."""

    values: Tensor  # [B] of the current films
    prior_values: Tensor  # [B] of their priors
    known: int  # the studies in the whole step that have a value
    known_pairs: int  # and those of them whose prior has one too


class Batch(NamedTuple):
    images: ImageBatch
    conditioning: Conditioning
    texts: Texts  # B, each as [TXT] report [SEP]
    masked_tokens: Tensor  # indices into `texts.ids`
    hidden_patches: Tensor  # [P, a share of N] patch numbers
    targets: Targets
    group: Group
    totals: Totals
    columns: dict[str, Column]


class _Report(NamedTuple):
    ids: np.ndarray
    masked: np.ndarray
    targets: np.ndarray
    key: int


@dataclass(frozen=True)
class BatchMaker:
    network: Network
    features: FeatureSource
    tokenizer: ReportTokenizer
    decoder: Decoder
    masker: WordMasker | None
    objectives: ObjectiveParams
    shuffle_sentences: bool
    columns: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # each one's values, by film

    def for_step(
        self, samples: Sequence[Sample], accumulation: int, distributed: DistributedContext, seed: int
    ) -> list[Batch]:
        """This process's batch for each group. `seed` is the step's own."""
        randoms = [random_for(seed, position) for position in range(len(samples))]
        reports = [
            self._prepare(sample.text, random, self.shuffle_sentences)
            for sample, random in zip(samples, randoms, strict=True)
        ]
        studies = drop_context([sample.study for sample in samples], self.objectives.background_dropout, seed)
        size = len(samples) // accumulation
        share = size // distributed.size
        starts = range(0, len(samples), size)
        groups = [_group(reports[start : start + size], distributed.rank * share, seed + start) for start in starts]
        totals, batches = _totals(studies, reports, groups), []
        for start, group in zip(starts, groups, strict=True):
            mine = slice(start + group.first, start + group.first + share)
            images = self.features.load(studies[mine], randoms[mine])
            batches.append(self._batch(studies, mine, images, reports[mine], randoms[mine], group, totals))
        return batches

    def for_validation(self, samples: Sequence[Sample]) -> Batch:
        """Plain films, the whole clinical context, and reports as they were written. A film's masks never change."""
        studies = [sample.study for sample in samples]
        randoms = [random_for("validation", study.image_id) for study in studies]
        reports = [self._prepare(sample.text, random, False) for sample, random in zip(samples, randoms, strict=True)]
        images, group = self.features.load(studies, None), _group(reports, 0, 0)
        return self._batch(studies, slice(None), images, reports, randoms, group, _totals(studies, reports, [group]))

    def _batch(
        self,
        all_studies: Sequence[Study],
        mine: slice,
        images: ImageBatch,
        reports: Sequence[_Report],
        randoms: Sequence[np.random.Generator],
        group: Group,
        totals: Totals,
    ) -> Batch:
        return Batch(
            images=images,
            conditioning=self.network.collate(all_studies[mine], self.tokenizer),
            texts=Texts.of([report.ids for report in reports]),
            masked_tokens=torch.from_numpy(np.flatnonzero(np.concatenate([report.masked for report in reports]))),
            hidden_patches=self._hide_patches([randoms[row] for row in images.paired.tolist()]),
            targets=Targets.of([report.targets for report in reports], self.decoder.tokenizer.start),
            group=group,
            totals=totals,
            columns={name: _column(values, all_studies, mine) for name, values in self.columns.items()},
        )

    def _prepare(self, text: str, random: np.random.Generator, shuffle: bool) -> _Report:
        sentences, key = _sentences_and_key(text)
        if shuffle:
            text = " ".join(sentences[index] for index in random.permutation(len(sentences)))
        max_tokens = self.network.config.max_tokens
        tokens = self.tokenizer.encode(text, max_tokens)
        masked = tokens.within(self.masker.draw(text, random) if self.masker else [])
        own = self.decoder.tokenizer
        written = tokens if own is self.tokenizer else own.encode(text, max_tokens)
        return _Report(
            ids=np.concatenate([[self.tokenizer.cls_id], tokens.ids, [self.tokenizer.end]]),
            masked=np.concatenate([[False], masked, [False]]),
            # A report that was cut short must not teach the decoder to stop there.
            targets=np.append(written.ids, own.end)[:max_tokens],
            key=key,
        )

    def _hide_patches(self, randoms: Sequence[np.random.Generator]) -> Tensor:
        patches = self.network.config.image_grid**2
        count = max(round(self.objectives.image_mask_ratio * patches), 1)
        drawn = [random.permutation(patches)[:count] for random in randoms]
        return torch.from_numpy(np.array(drawn, dtype=np.int64).reshape(-1, count))


@lru_cache(1 << 14)  # A small cohort's steps are so short that splitting its reports in each epoch would show.
def _sentences_and_key(text: str) -> tuple[Sequence[str], int]:
    sentences = split_sentences(text)
    return sentences, stable_hash(*sorted(sentence.lower() for sentence in sentences))


def drop_context(studies: Sequence[Study], rate: float, seed: int) -> list[Study]:
    """A step's studies, each with some of its clinical context hidden. The draws disturb none of the others."""
    return [
        study._replace(context=study.context.with_dropout(rate, random_for(seed, "background", position)))
        if study.context.has_record
        else study
        for position, study in enumerate(studies)
    ]


def _column(by_film: Mapping[str, float], studies: Sequence[Study], mine: slice) -> Column:
    films = [(study.image_id, study.prior_image_id or "") for study in studies]
    values = torch.tensor([[by_film.get(film, np.nan) for film in pair] for pair in films], dtype=torch.float32)
    known = ~values.isnan()
    return Column(values[mine, 0], values[mine, 1], int(known[:, 0].sum()), int(known.all(dim=1).sum()))


def _totals(studies: Sequence[Study], reports: Sequence[_Report], groups: Sequence[Group]) -> Totals:
    return Totals(
        samples=len(studies),
        pairs=sum(study.prior_image_id is not None for study in studies),
        masked_tokens=sum(int(report.masked.sum()) for report in reports),
        targets=sum(len(report.targets) for report in reports),
        matches=sum(len(group.keys) * (3 if group.has_negatives else 1) for group in groups),
    )


def _group(reports: Sequence[_Report], first: int, seed: int) -> Group:
    keys = [report.key for report in reports]
    noise = random_for(seed, "negatives").gumbel(size=(2, len(keys), len(keys))).astype(np.float32)
    texts = Texts.of([report.ids for report in reports])
    return Group(texts, torch.tensor(keys), torch.from_numpy(noise), first, len(set(keys)) > 1)
