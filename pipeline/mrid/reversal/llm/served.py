"""Which weights a server has under the model's name, as far as it says."""

from contextlib import closing
from pathlib import Path

from mrid.params.reversal import ReversalParams
from mrid.reversal.llm.cache import AnswerCache
from mrid.reversal.llm.server import Server


def served_model(params: ReversalParams, cache_folder: Path) -> str | None:
    """What the server says of it or, while the server is down, what it said last."""
    with closing(Server(params)) as server, closing(AnswerCache(cache_folder, params)) as cache:
        return cache.answer_for(server.describe_model())
