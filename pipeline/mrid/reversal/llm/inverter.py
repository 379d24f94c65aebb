"""Having the model invert every sentence and then check its own work: a pilot first, then the rest."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from random import Random

from mrid.console import duration, say, track
from mrid.errors import MridError
from mrid.params.schema import ReversalParams
from mrid.reversal.llm.cache import TOKEN_BUDGET, Answer, AnswerCache
from mrid.reversal.llm.questions import Question, Unreadable, inversion_of, verdict_on
from mrid.reversal.llm.server import CutOff, Interrupted, Server, connect
from mrid.reversal.verify import Inversion, judge
from mrid.text.reading.terms import Lexicon

PILOT_SENTENCES = 200
TRIES = 3
EMPTY_ANSWER, INTERRUPTED, UNREADABLE = "empty_answer", "interrupted_answer", "unreadable_answer"
# Each way of giving no answer, and what to do if it is common.
_REMEDIES: dict[str | None, str] = {
    TOKEN_BUDGET: "It ran out of tokens: raise reversal.max_tokens, or set reversal.thinking to false.",
    EMPTY_ANSWER: "Its replies were empty: check the server's reasoning parser, or change reversal.thinking.",
    INTERRUPTED: 'Its replies did not end with the finish_reason "stop": turn off any content filter on the server.',
    UNREADABLE: "Its replies could not be read: use a server that keeps to a JSON schema, and an instruction model.",
}
# Past both of these, the fault lies with the set-up and not with a few hard sentences.
MAX_UNANSWERED_SHARE, MAX_UNANSWERED_COUNT = 0.25, 10

Ask = Callable[[Question], Answer]


def check_endpoint(params: ReversalParams) -> str:
    """What the server did with an invented sentence, or MridError if it may not be used or gave no answer."""
    with closing(Server(params.model_copy(update={"retries": 1}), quote_errors=True)) as server:
        server.describe_model()
        failure = invert_uncached("The right pleural effusion has increased.", server).failure
    if failure in _REMEDIES:
        raise MridError(f"{params.model} did not answer a test sentence. {_REMEDIES[failure]}")
    return f"{params.model} answers. {_describe_thinking(params, server)}"


def invert_uncached(sentence: str, server: Server) -> Inversion:
    return _invert(sentence, partial(_ask, server))


def invert_all(
    sentences: Sequence[str], params: ReversalParams, cache_folder: Path, lexicon: Lexicon | None = None
) -> dict[str, Inversion]:
    """Each sentence's inversion with the model's verdict on it, or MridError: there is no partial result."""
    with connect(params, cache_folder) as (server, cache, _, down):

        def ask(question: Question) -> Answer:
            with suppress(KeyError):
                return cache.recall(question)
            answer = _ask(server, question)
            if answer.failure not in (EMPTY_ANSWER, INTERRUPTED):  # The server's faults, which a restart may mend.
                cache.keep(question, answer)
            return answer

        inversions, waiting = {}, []
        for sentence in dict.fromkeys(sentences):
            if known := _recall(sentence, cache):
                inversions[sentence] = known
            else:
                waiting.append(sentence)
        say(f"{len(inversions):,} sentences are answered in the cache, and {len(waiting):,} go to {params.model}.")
        if waiting and down:
            raise down
        Random(0).shuffle(waiting)
        first, rest = waiting[:PILOT_SENTENCES], waiting[PILOT_SENTENCES:]
        if first:
            started = time.monotonic()
            pilot = _invert_concurrently(first, ask, params.concurrency, "Pilot")
            say(_describe_thinking(params, server))
            _report_pilot(pilot, len(rest), time.monotonic() - started, lexicon)
            inversions |= pilot
        if rest:
            _require_answers(inversions)
            inversions |= _invert_concurrently(rest, ask, params.concurrency, "Inverting sentences")
    _require_answers(inversions)
    return inversions


def _recall(sentence: str, cache: AnswerCache) -> Inversion | None:
    """After an unreadable answer the sentence starts afresh, as any line of prose may have passed for its inversion."""
    try:
        known = _invert(sentence, cache.recall)
    except KeyError:
        return None
    if known.failure != UNREADABLE:
        return known
    cache.forget(inversion_of(sentence))
    if known.text:
        cache.forget(verdict_on(sentence, known.text))
    return None


def _invert(sentence: str, ask: Ask) -> Inversion:
    text, failure = ask(inversion_of(sentence))
    if not isinstance(text, str):
        return Inversion(None, failure=failure or "llm_declined")
    verdict, failure = ask(verdict_on(sentence, text))
    if not isinstance(verdict, bool):
        return Inversion(text, failure=failure)
    return Inversion(text, verdict, None if verdict else "llm_rejected")


def _ask(server: Server, question: Question) -> Answer:
    for seed in range(TRIES):
        try:
            if answer := server.ask(question, seed):
                return Answer(question.read(answer))
            failure = EMPTY_ANSWER
        except CutOff:
            failure = TOKEN_BUDGET
        except Interrupted:
            failure = INTERRUPTED
        except Unreadable:
            failure = UNREADABLE
    return Answer(failure=failure)


def _invert_concurrently(sentences: Sequence[str], ask: Ask, threads: int, description: str) -> dict[str, Inversion]:
    # Unlike an executor, this pool does not wait for requests in flight after an error or Ctrl-C.
    with ThreadPool(min(threads, len(sentences))) as pool:
        done = pool.imap_unordered(lambda sentence: (sentence, _invert(sentence, ask)), sentences)
        try:
            return dict(track(done, description, len(sentences)))
        except MridError as error:
            raise MridError(f"{error} The answers so far are kept, and a rerun continues from them.") from None


def _describe_thinking(params: ReversalParams, server: Server) -> str:
    if server.has_thought:
        return "Thoughts came back" + ("." if params.thinking else ", although reversal.thinking is false.")
    if not params.thinking:
        return "No thoughts came back, as reversal.thinking is false."
    return (
        "No thoughts came back, although reversal.thinking is true. "
        "Start vLLM with --reasoning-parser, or the JSON schema keeps the model from thinking."
    )


def _report_pilot(pilot: Mapping[str, Inversion], remaining: int, seconds: float, lexicon: Lexicon | None) -> None:
    reasons = Counter(judge(*entry, lexicon).reason or "accepted" for entry in pilot.items())
    accepted = reasons.pop("accepted", 0)
    rejected = ", ".join(f"{reason} {count}" for reason, count in reasons.most_common()) or "none"
    say(f"Pilot: {accepted} of {len(pilot)} inversions accepted ({accepted / len(pilot):.0%}). Rejected: {rejected}.")
    if remaining:
        say(f"The other {remaining:,} sentences will take about {duration(seconds / len(pilot) * remaining)}.")


def _require_answers(inversions: Mapping[str, Inversion]) -> None:
    failures = Counter(one.failure for one in inversions.values() if one.failure in _REMEDIES)
    are_many = failures.total() > max(MAX_UNANSWERED_COUNT, MAX_UNANSWERED_SHARE * len(inversions))
    if are_many or (failures and not any(one.llm_verdict for one in inversions.values())):
        raise MridError(
            f"The model gave no answer for {failures.total():,} of {len(inversions):,} sentences, "
            f"which would thin the reversed set. {_REMEDIES[failures.most_common(1)[0][0]]}"
        )
