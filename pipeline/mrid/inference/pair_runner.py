"""Running a predictor over many pairs of films, in flat memory and on every process."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np
from torch import Tensor

from mrid.distributed import DistributedContext
from mrid.images.store import Pair
from mrid.inference.predictor import Predictor
from mrid.model.extensions.clinical_context import NO_CONTEXT, ClinicalContext

Result = TypeVar("Result")
# Gives a batch's tokens as this predictor sees them. Predictors that share a frozen encoder can share a batch.
Seen = Callable[[Predictor], Tensor]

BATCHES_REMEMBERED = 8


class PairRunner:
    """Recent films' features are kept, so give a patient's pairs together and each film is encoded about once."""

    def __init__(
        self, predictor: Predictor, read: Callable[[list[str]], np.ndarray], distributed: DistributedContext
    ) -> None:
        self._predictor, self._read, self._distributed = predictor, read, distributed
        self._recent: OrderedDict[str, Tensor] = OrderedDict()

    def map(
        self,
        work: Callable[[Seen], Iterable[Result]],
        pairs: Sequence[Pair],
        description: str,
        backgrounds: Sequence[ClinicalContext] = (),
    ) -> list[Result]:
        """`work` turns a batch into one result for each pair."""

        def run(batch: list[tuple[Pair, ClinicalContext]]) -> list[Result]:
            films = [film for pair, known in batch for film in (*pair, *dict(known.earlier)) if film is not None]
            self._encode(list(dict.fromkeys(films)))
            current = [self._recent[film] for (film, _), _ in batch]
            priors = [None if prior is None else self._recent[prior] for (_, prior), _ in batch]
            return list(
                work(lambda model: model.encode_images(current, priors, [known for _, known in batch], self._recent))
            )

        studies = list(zip(pairs, backgrounds or [NO_CONTEXT] * len(pairs), strict=True))
        distinct, size = list(dict.fromkeys(studies)), self._predictor.batch_size
        batches = [distinct[start : start + size] for start in range(0, len(distinct), size)]
        results = dict(zip(distinct, chain(*self._distributed.map_sharded(run, batches, description)), strict=True))
        return [results[study] for study in studies]

    def generate_reports(self, pairs: Sequence[Pair], backgrounds: Sequence[ClinicalContext] = ()) -> list[str]:
        return self.map(lambda seen: self._predictor.generate(seen(self._predictor)), pairs, "Writing", backgrounds)

    def _encode(self, image_ids: list[str]) -> None:
        if new := [image_id for image_id in image_ids if image_id not in self._recent]:
            self._recent.update(zip(new, map(Tensor.clone, self._predictor.encode(self._read(new))), strict=True))
        for image_id in image_ids:
            self._recent.move_to_end(image_id)
        while len(self._recent) > max(BATCHES_REMEMBERED * self._predictor.batch_size, len(image_ids)):
            self._recent.popitem(last=False)
