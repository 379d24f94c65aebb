"""Whether each objective has learned: its score on validation studies, beside that of a guess.

A training loss cannot show it. IRC's rises as its queue fills, IRM's negatives get harder, and MIDM's target moves.

Shapes: B studies, T scored tokens, N image tokens, M hidden patches, D width.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mrid.curve_columns import GUESS, MARGIN, VALIDATION_SCORES
from mrid.devices import to_device
from mrid.distributed import DistributedContext
from mrid.model.retrieval import choose_candidates, recalled
from mrid.training.batches import BatchMaker
from mrid.training.forward import ForwardPass
from mrid.training.samples import Sample

LEAST_PATIENTS = 10  # for an interval

# What one objective needs of a batch: from the objective, the pass, and the same films under other studies' reports.
Observe = Callable[[Any, ForwardPass, ForwardPass], tuple[Tensor, ...]]


class Tally(NamedTuple):
    """[B] each. The score is the sum of `model` over that of `size`, and a guess's is likewise."""

    model: np.ndarray
    guess: np.ndarray
    size: np.ndarray


@dataclass(frozen=True)
class Validation:
    samples: Sequence[Sample]
    maker: BatchMaker
    distributed: DistributedContext
    batch_size: int

    def score(self, objectives: Mapping[str, Any], with_rg: bool) -> dict[str, float]:
        """The curve's columns. RG chooses the weights to keep, so it is scored on every study."""
        studies = [sample.study for sample in self.samples]
        has_prior = [study.prior_image_id is not None for study in studies]
        chosen = [self.samples[row] for row in choose_candidates([study.image_id for study in studies], has_prior)]
        scored = {name: objectives[name] for name in CHECKS if name in objectives and name != "rg"}
        if not any(has_prior):
            scored.pop("midm", None)
        return self._columns(chosen, scored) | self._columns(self.samples, {"rg": None} if with_rg else {})

    def _columns(self, samples: Sequence[Sample], objectives: Mapping[str, Any]) -> dict[str, float]:
        if not (samples and objectives):
            return {}
        starts, rank, size = range(0, len(samples), self.batch_size), self.distributed.rank, self.distributed.size
        mine = starts[len(starts) * rank // size : len(starts) * (rank + 1) // size]
        batches = self.distributed.gather_objects([self._observe(samples, start, objectives) for start in mine])
        columns: dict[str, float] = {}
        for name in objectives:
            observed = [np.concatenate(parts) for parts in zip(*(batch[name] for batch in batches), strict=True)]
            summary = summarize(CHECKS[name][1](samples, *observed), [sample.patient_id for sample in samples])
            columns |= {VALIDATION_SCORES[name] + ending: value for ending, value in summary.items()}
        return columns

    def _observe(self, samples: Sequence[Sample], start: int, objectives: Mapping[str, Any]) -> dict[str, list]:
        maker, device, own = self.maker, self.distributed.device, samples[start : start + self.batch_size]
        batch = to_device(maker.for_validation(own), device)
        shared = mismatched = ForwardPass(
            batch, maker.network, maker.features, maker.tokenizer, maker.decoder, self.distributed
        )
        if objectives.keys() & {"midm", "irm"}:
            texts = [samples[row - 1].text for row in range(start, start + len(own))]
            others = maker.network.read(texts, maker.tokenizer)
            mismatched = replace(shared, batch=batch._replace(texts=to_device(others, device)))
            mismatched.visual = shared.visual
        return {
            name: [values.float().cpu().numpy() for values in CHECKS[name][0](objective, shared, mismatched)]
            for name, objective in objectives.items()
        }


def summarize(tally: Tally, patient_ids: Sequence[str]) -> dict[str, float]:
    """The score, the guess and the margin, by their columns' endings. A patient's studies count as one draw."""
    if not (total := tally.size.sum(dtype=float)):
        return {}
    score, guess = (float(values.sum(dtype=float) / total) for values in (tally.model, tally.guess))
    residuals = pd.Series(tally.model - tally.guess - (score - guess) * tally.size).groupby(list(patient_ids)).sum()
    if len(residuals) < LEAST_PATIENTS:
        return {"": score, GUESS: guess}
    return {"": score, GUESS: guess, MARGIN: float(1.96 * residuals.std() * len(residuals) ** 0.5 / total)}


def _observe_mrm(mrm: Any, shared: ForwardPass, _: ForwardPass) -> tuple[Tensor, ...]:
    (ids, layout), hidden = shared.batch.texts, shared.batch.masked_tokens
    counts = layout.pad(torch.zeros_like(ids).index_fill(0, hidden, 1)[:, None]).sum(dim=(1, 2))
    return mrm.token_losses(shared), ids[hidden], counts


def _observe_rg(_: None, shared: ForwardPass, __: ForwardPass) -> tuple[Tensor, ...]:
    targets = shared.batch.targets
    losses = shared.decoder.token_losses(shared.decoder_inputs, targets)
    return losses, targets.ids, targets.inputs.layout.real.sum(dim=1)


def _tally_tokens(samples: Sequence[Sample], losses: np.ndarray, tokens: np.ndarray, counts: np.ndarray) -> Tally:
    """The guess knows how often each token is the answer, and nothing else."""
    _, kinds, frequencies = np.unique(tokens, return_inverse=True, return_counts=True)
    owners, guessed = np.arange(len(samples)).repeat(counts.astype(int)), -np.log(frequencies[kinds] / len(tokens))
    return Tally(np.bincount(owners, losses, len(samples)), np.bincount(owners, guessed, len(samples)), counts)


def _observe_midm(midm: Any, shared: ForwardPass, mismatched: ForwardPass) -> tuple[Tensor, ...]:
    target = shared.visual.differences
    errors, others = (midm.squared_errors(one, target).sum(dim=(1, 2)) for one in (shared, mismatched))
    # Sums over the batch, since every pair's tokens would be hundreds of megabytes to gather.
    totals, squares = target.float().sum(dim=0, keepdim=True), target.float().square().sum(dim=2)
    return errors, others, totals, squares, shared.batch.hidden_patches + 1


def _tally_midm(
    _: Any, errors: np.ndarray, others: np.ndarray, totals: np.ndarray, squares: np.ndarray, hidden: np.ndarray
) -> Tally:
    """The variance is across pairs, at each place. The guess is the model's own, given another pair's report."""
    spread = squares.mean(axis=0) - np.square(totals.sum(axis=0) / len(squares)).sum(axis=1)  # [N]
    variance = spread[hidden.astype(int)].sum(axis=1) * (len(squares) > 1)
    return Tally(variance - errors, variance - others, variance)


def _observe_irc(_: Any, shared: ForwardPass, __: ForwardPass) -> tuple[Tensor, ...]:
    return shared.image_embeddings, shared.text_embeddings


def _tally_irc(samples: Sequence[Sample], images: np.ndarray, texts: np.ndarray) -> Tally:
    return Tally(*recalled(images, texts, [sample.text for sample in samples]), np.ones(len(samples)))


def _observe_irm(irm: Any, shared: ForwardPass, mismatched: ForwardPass) -> tuple[Tensor, ...]:
    return irm.logits(shared, shared.batch.texts), irm.logits(shared, mismatched.batch.texts)


def _tally_irm(_: Any, true: np.ndarray, false: np.ndarray) -> Tally:
    """The AUROC. Each study's part is its influence on that, as in DeLong's test."""
    wins = (np.sign(true[:, None] - false) + 1) / 2
    return Tally(wins.mean(axis=0) + wins.mean(axis=1) - wins.mean(), np.full(len(true), 0.5), np.ones(len(true)))


CHECKS: dict[str, tuple[Observe, Callable[..., Tally]]] = {
    "mrm": (_observe_mrm, _tally_tokens),
    "midm": (_observe_midm, _tally_midm),
    "irc": (_observe_irc, _tally_irc),
    "irm": (_observe_irm, _tally_irm),
    "rg": (_observe_rg, _tally_tokens),
}
