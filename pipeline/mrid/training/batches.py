"""Turning a step's samples into tensors, on the host.

Every random choice is made here, from the step and the sample's place in it, and every count that a loss divides by
is taken over the whole step. So a step means the same however many processes share it.

A step's samples are cut into `accumulation` groups, within which IRC and IRM find negatives; each group is cut among
the processes. Shapes: G samples in a group, B of them this process's, P of those with a prior, N patches.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mrid.distributed import DistributedContext
from mrid.model.extensions.notes import Context
from mrid.model.packing import Texts
from mrid.params.training import ObjectiveParams
from mrid.seeds import random_for, stable_hash
from mrid.text.masking import WordMasker
from mrid.text.sentences import split_sentences
from mrid.text.tokenizer import ReportTokenizer
from mrid.text.vocabulary import (
    CHEST,
    DIRECTIONS,
    Vocabulary,
)
from mrid.training.backgrounds import partly_forgotten
from mrid.training.directional import states_a_direction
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


class Targets(NamedTuple):
    """What Dec_t reads and should write, packed alike."""

    inputs: Texts
    ids: Tensor


class Directions(NamedTuple):
    """The targets that are words of Table A1. Only words of one piece count."""

    places: Tensor  # indices into `Targets.ids`
    classes: Tensor  # the direction of each
    words: Tensor  # [W] all such words' ids
    other_class: Tensor  # [directions, W]


class Batch(NamedTuple):
    films: ImageBatch
    texts: Texts  # B, each as [TXT] report [SEP]
    masked_tokens: Tensor  # indices into `texts.ids`
    hidden_patches: Tensor  # [P, a share of N] patch numbers
    targets: Targets
    directions: Directions
    group: Group
    totals: Totals
    context: Context | None
    directional: Tensor  # the samples whose swapped pair is a negative


class _Report(NamedTuple):
    ids: np.ndarray
    masked: np.ndarray
    targets: np.ndarray
    key: int


@dataclass(frozen=True)
class BatchMaker:
    films: FeatureSource
    tokenizer: ReportTokenizer
    masker: WordMasker | None
    objectives: ObjectiveParams
    max_tokens: int
    patches: int
    shuffle_sentences: bool
    swapped_negatives: bool = False
    vocabulary: Vocabulary = CHEST

    def for_step(
        self, samples: Sequence[Sample], accumulation: int, distributed: DistributedContext, seed: int
    ) -> list[Batch]:
        """This process's batch for each group. `seed` is the step's own."""
        randoms = [random_for(seed, place) for place in range(len(samples))]
        reports = [self._prepare(sample.text, random) for sample, random in zip(samples, randoms, strict=True)]
        size = len(samples) // accumulation
        share = size // distributed.size
        starts = range(0, len(samples), size)
        groups = [_group(reports[start : start + size], distributed.rank * share, seed + start) for start in starts]
        directional = np.array([self._is_directional(sample) for sample in samples])
        totals = Totals(
            samples=len(samples),
            pairs=sum(sample.prior_image_id is not None for sample in samples),
            masked_tokens=sum(int(report.masked.sum()) for report in reports),
            targets=sum(len(report.targets) for report in reports),
            matches=sum(size * (3 if group.has_negatives else 1) for group in groups) + int(directional.sum()),
        )
        batches = []
        for start, group in zip(starts, groups, strict=True):
            mine = slice(start + group.first, start + group.first + share)
            backgrounds = [
                partly_forgotten(samples[place].background, self.objectives.background_dropout, seed, place)
                for place in range(mine.start, mine.stop)
            ]
            films = self.films.load([sample[:2] for sample in samples[mine]], randoms[mine], backgrounds)
            hidden = self._hide_patches([randoms[mine][row] for row in films.paired.tolist()])
            texts = Texts.of([report.ids for report in reports[mine]])
            masked = torch.from_numpy(np.flatnonzero(np.concatenate([report.masked for report in reports[mine]])))
            targets = self._targets(reports[mine])
            directions, context = (
                self._directions(targets.ids),
                Context.of(backgrounds, self.tokenizer, self.max_tokens),
            )
            swapped = torch.from_numpy(np.flatnonzero(directional[mine]))
            batches.append(Batch(films, texts, masked, hidden, targets, directions, group, totals, context, swapped))
        return batches

    def for_validation(self, samples: Sequence[Sample]) -> tuple[ImageBatch, Targets, Context | None]:
        """Plain films, whole backgrounds, and reports as they were written."""
        reports, backgrounds = [self._prepare(sample.text, None) for sample in samples], [s.background for s in samples]
        films = self.films.load([sample[:2] for sample in samples], None, backgrounds)
        return films, self._targets(reports), Context.of(backgrounds, self.tokenizer, self.max_tokens)

    def _is_directional(self, sample: Sample) -> bool:
        return self.swapped_negatives and sample.prior_image_id is not None and states_a_direction(sample.text)

    def _prepare(self, text: str, random: np.random.Generator | None) -> _Report:
        sentences = split_sentences(text)
        key = stable_hash(*sorted(sentence.lower() for sentence in sentences))
        if random and self.shuffle_sentences:
            text = " ".join(sentences[index] for index in random.permutation(len(sentences)))
        pieces = self.tokenizer.encode(text, self.max_tokens)
        masked = pieces.within(self.masker.draw(text, random) if self.masker and random else [])
        return _Report(
            ids=np.concatenate([[self.tokenizer.cls_id], pieces.ids, [self.tokenizer.end]]),
            masked=np.pad(masked, 1),
            # A report that was cut short must not teach the decoder to stop there.
            targets=np.append(pieces.ids, self.tokenizer.end)[: self.max_tokens],
            key=key,
        )

    def _targets(self, reports: Sequence[_Report]) -> Targets:
        return Targets(
            Texts.of([np.append(self.tokenizer.start, report.targets[:-1]) for report in reports]),
            torch.from_numpy(np.concatenate([report.targets for report in reports])),
        )

    @cached_property
    def _change_words(self) -> Tensor:
        """[2, W]: each word's id and direction."""
        terms = [(term, index) for index, (_, members) in enumerate(self.vocabulary.changes) for term in members]
        encoded = [(self.tokenizer.encode(term).ids, index) for term, index in terms]
        whole = [(int(ids[0]), index) for ids, index in encoded if len(ids) == 1 and ids[0] != self.tokenizer.unknown]
        return torch.tensor(whole, dtype=torch.long).view(-1, 2).T

    def _directions(self, targets: Tensor) -> Directions:
        words, classes = self._change_words
        places, found = (targets[:, None] == words).nonzero(as_tuple=True)
        return Directions(places, classes[found], words, classes != torch.arange(len(DIRECTIONS))[:, None])

    def _hide_patches(self, randoms: Sequence[np.random.Generator]) -> Tensor:
        count = max(round(self.objectives.image_mask_ratio * self.patches), 1)
        drawn = [random.permutation(self.patches)[:count] for random in randoms]
        return torch.from_numpy(np.array(drawn, dtype=np.int64).reshape(-1, count))


def _group(reports: Sequence[_Report], first: int, seed: int) -> Group:
    keys = [report.key for report in reports]
    noise = random_for(seed, "negatives").gumbel(size=(2, len(keys), len(keys))).astype(np.float32)
    texts = Texts.of([report.ids for report in reports])
    return Group(texts, torch.tensor(keys), torch.from_numpy(noise), first, len(set(keys)) > 1)
