"""Running a predictor over many pairs of films, in flat memory and on every process."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np
from torch import Tensor

from mrid.images.store import Pair
from mrid.inference.predictor import Predictor
from mrid.model.world import World

Result = TypeVar("Result")

BATCHES_REMEMBERED = 8


class PairRunner:
    """Recent films' features are kept, so give a patient's pairs together and each film is encoded about once."""

    def __init__(self, predictor: Predictor, read: Callable[[list[str]], np.ndarray], world: World) -> None:
        self._predictor, self._read, self._world = predictor, read, world
        self._recent: OrderedDict[str, Tensor] = OrderedDict()

    def map(
        self,
        work: Callable[[Sequence[Tensor], Sequence[Tensor | None]], Iterable[Result]],
        pairs: Sequence[Pair],
        description: str,
    ) -> list[Result]:
        """`work` turns a batch's current and prior features into one result for each pair."""

        def run(batch: list[Pair]) -> list[Result]:
            self._encode([image_id for image_id in dict.fromkeys(chain(*batch)) if image_id is not None])
            priors = [None if prior is None else self._recent[prior] for _, prior in batch]
            return list(work([self._recent[current] for current, _ in batch], priors))

        distinct, size = list(dict.fromkeys(pairs)), self._predictor.batch_size
        batches = [distinct[start : start + size] for start in range(0, len(distinct), size)]
        results = dict(zip(distinct, chain(*self._world.share_out(run, batches, description)), strict=True))
        return [results[pair] for pair in pairs]

    def write_reports(self, pairs: Sequence[Pair]) -> list[str]:
        predictor = self._predictor
        return self.map(lambda current, priors: predictor.write(predictor.see(current, priors)), pairs, "Writing")

    def _encode(self, image_ids: list[str]) -> None:
        if new := [image_id for image_id in image_ids if image_id not in self._recent]:
            self._recent.update(zip(new, map(Tensor.clone, self._predictor.encode(self._read(new))), strict=True))
        for image_id in image_ids:
            self._recent.move_to_end(image_id)
        while len(self._recent) > BATCHES_REMEMBERED * self._predictor.batch_size:
            self._recent.popitem(last=False)
