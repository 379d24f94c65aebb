"""Running a predictor over many studies, in flat memory and on every process."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from mrid.distributed import DistributedContext
from mrid.inference.predictor import Predictor
from mrid.inference.writing.reports import Report
from mrid.model.extensions.clinical_context import FilmOrder, Study
from mrid.model.image_encoder import Encoded

Result = TypeVar("Result")

BATCHES_REMEMBERED = 8


class PairRunner:
    """Recent films' features are kept, so give a patient's pairs together and each film is encoded about once."""

    def __init__(
        self, predictor: Predictor, read: Callable[[list[str]], np.ndarray], distributed: DistributedContext
    ) -> None:
        self.predictor, self._read, self._distributed = predictor, read, distributed
        self._recent: OrderedDict[str, Encoded] = OrderedDict()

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
        while len(self._recent) > max(BATCHES_REMEMBERED * self.predictor.decoding.batch_size, len(image_ids)):
            self._recent.popitem(last=False)
