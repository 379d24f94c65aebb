"""The endpoint: where reports may be sent, which weights it serves, and one question to it."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

import openai

from mrid.errors import MridError
from mrid.params.schema import ReversalParams
from mrid.reversal.llm.cache import AnswerCache
from mrid.reversal.llm.questions import Question, has_thoughts, without_thoughts

KEY_VARIABLE = "MRID_LLM_API_KEY"
# Narrower than what a URL may be, so that no HTTP library can find another host in it than we do.
_URL = re.compile(
    r"https?://(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?(?:/[\w./~%-]*)?", re.ASCII | re.IGNORECASE
)
_CLOUD_MODEL = re.compile(r"[:-]cloud\s*$", re.IGNORECASE)
_HIGHEST_PORT = 65_535

CONNECT_SECONDS = 5
QUOTED_CHARACTERS = 300
# Parts of a model's listing that change with each request or restart, while its weights do not.
PASSING_FIELDS = ("created", "permission", "max_model_len", "status")
NO_SUCH_ROUTE = (404, 405, 501)
WEIGHTS_SAMPLE_BYTES = 2**20


def permitted_host(params: ReversalParams) -> str:
    """The host of `base_url`, if reports may go there. Nothing is looked up or connected to.

    PhysioNet's agreement forbids giving them to third parties.
    """
    url = _URL.fullmatch(params.base_url)
    if url is None or int(url["port"] or 0) > _HIGHEST_PORT:
        # Not quoted, as it may hold a password.
        raise MridError(
            "reversal.base_url is not a plain address. Write it like http://127.0.0.1:8000/v1, "
            f"and put any key in the environment variable {KEY_VARIABLE}."
        )
    host = url["host"].strip("[]").lower()
    if f".{host.rstrip('.')}".endswith(".openai.com"):
        raise MridError("reversal.base_url names OpenAI's cloud, which gets no reports. Serve the model yourself.")
    if not (is_loopback(host) or params.allow_remote):
        raise MridError(
            f"reversal.base_url names {host}, which is not a loopback address, and patients' reports would be sent "
            "there. Use 127.0.0.1, or set reversal.allow_remote to true if your data use agreement covers that host."
        )
    if _CLOUD_MODEL.search(params.model) and not params.allow_remote:
        raise MridError(
            "reversal.model names one of Ollama's cloud models, so the local server would pass patients' reports on. "
            "Choose a local model, or set reversal.allow_remote to true if your data use agreement covers that service."
        )
    return host


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class CutOff(Exception):
    """The token budget ran out before the answer was complete."""


class Interrupted(Exception):
    """The answer ended in any other way than by a normal stop, as it does when a content filter ends it."""


@contextmanager
def _without_openais_variables() -> Iterator[None]:
    """They are set for other work, and a new client would send their keys and headers to any server."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


class Server:
    """`quote_errors` repeats what the server says of a refusal. That may echo the request, so send no report then."""

    def __init__(self, params: ReversalParams, quote_errors: bool = False) -> None:
        remote = not is_loopback(permitted_host(params))
        self._params, self._quote_errors = params, quote_errors
        self.has_thought = False
        self._key = os.environ.get(KEY_VARIABLE, "").strip() or "no-key"  # The client insists on one.
        if not (self._key.isascii() and self._key.isprintable()):
            raise MridError(f"{KEY_VARIABLE} holds characters that cannot be sent. Set it to the server's key alone.")
        logging.getLogger("openai").setLevel(logging.WARNING)  # OPENAI_LOG=debug would print each sentence.
        with _without_openais_variables():
            self._client = openai.OpenAI(
                base_url=params.base_url,
                api_key=self._key,
                max_retries=params.retries,
                timeout=openai.Timeout(params.timeout_seconds, connect=CONNECT_SECONDS),
                # A proxy variable or a redirect would take reports to a host that the user did not name.
                http_client=openai.DefaultHttpxClient(trust_env=remote, follow_redirects=False),
            )

    def describe_model(self) -> str:
        """Its entry in the server's list of models. Any program may have taken the port, so ask this first."""
        model = self._params.model
        try:
            listing = self._client.models.with_raw_response.list(timeout=2 * CONNECT_SECONDS).http_response.json()
            # Ollama lists a model with its default tag.
            entries = [entry for entry in listing["data"] if entry["id"] in (model, f"{model}:latest")]
            lasting = [{key: entry[key] for key in entry if key not in PASSING_FIELDS} for entry in entries]
        except openai.APIError as error:
            if getattr(error, "status_code", None) not in NO_SUCH_ROUTE:
                raise self._failure(self._explain(error)) from None
            lasting = []
        except (ValueError, LookupError, TypeError):
            lasting = []
        if not lasting:
            raise self._failure(
                f"does not list {model} under /models, so it is sent no report. Start the right server, or correct "
                "reversal.model or reversal.base_url, which usually ends in /v1"
            )
        return json.dumps(lasting, sort_keys=True)

    def close(self) -> None:
        self._client.close()

    def ask(self, question: Question, seed: int) -> str:
        """The model's answer, without its thoughts. It may be empty."""
        params = self._params
        # Baichuan-M2's chat template reads the first key, and vLLM's reasoning parser the second.
        thinking = {"thinking_mode": "on" if params.thinking else "off", "enable_thinking": params.thinking}
        try:
            reply = self._client.chat.completions.with_raw_response.create(
                model=params.model,
                messages=[
                    {"role": "system", "content": question.instructions},
                    {"role": "user", "content": question.data},
                ],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": question.field, "schema": question.schema},
                },
                temperature=params.temperature,
                max_tokens=params.max_tokens,
                seed=seed,
                extra_body={"chat_template_kwargs": thinking},
            )
        except openai.APIError as error:
            raise self._failure(self._explain(error)) from None
        try:
            choice = reply.http_response.json()["choices"][0]
            ending, answer = choice.get("finish_reason"), without_thoughts(choice["message"].get("content") or "")
            if has_thoughts(choice["message"]):
                self.has_thought = True
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._failure("sent no chat completion. Check reversal.base_url, which usually ends in /v1") from None
        if ending == "length":
            raise CutOff
        if ending in ("abort", "error"):
            raise self._failure("gave up in the middle of an answer. See its log, and restart it")
        if ending != "stop":
            raise Interrupted
        return answer

    def _failure(self, problem: str) -> MridError:
        return MridError(f"The LLM server at {self._params.base_url} {problem}.")

    def _explain(self, error: openai.APIError) -> str:
        if isinstance(error, openai.APITimeoutError):
            return "did not answer in time. Raise reversal.timeout_seconds, or lower reversal.concurrency"
        if not isinstance(error, openai.APIStatusError):
            return "cannot be reached. Start it, correct reversal.base_url, or set reversal.backend to rules"
        status = error.status_code
        if status < 400:
            return f"redirects (HTTP {status}), and reports do not follow. Set reversal.base_url to the final address"
        if status in (401, 403):
            return f"refused access (HTTP {status}). Put its key in the environment variable {KEY_VARIABLE}"
        if status == 429:
            return "is overloaded (HTTP 429). Lower reversal.concurrency, or raise reversal.retries"
        if status >= 500:
            return f"failed (HTTP {status}). See its log, and restart it"
        said = " ".join(error.response.text.replace(self._key, "***").split())[:QUOTED_CHARACTERS]
        return (
            f"refused the request (HTTP {status}; {said if self._quote_errors else '`mrid check` shows why'}). "
            f"Check that it serves reversal.model ({self._params.model}), that reversal.base_url ends in /v1, "
            "and that reversal.max_tokens fits its context"
        )


class Served(NamedTuple):
    server: Server
    cache: AnswerCache  # of these weights' answers
    digest: str  # of what the server says of them or, while it is down, of what it said last
    down: MridError | None  # why it cannot be asked


@contextmanager
def connect(params: ReversalParams, cache_folder: Path, asks: bool = True) -> Iterator[Served]:
    """Unless it `asks` the server, the weights are those that the cache last went by."""
    with closing(Server(params)) as server, closing(AnswerCache(cache_folder, params)) as cache:
        description, down = None, None
        try:
            description = server.describe_model() if asks else None
        except MridError as error:
            down = error
        if description and (files := _sample_weights(description, params)):
            description = cache.with_files(description, files)
        digest = sha256(json.dumps(cache.answer_for(description)).encode()).hexdigest()[:16]
        yield Served(server, cache, digest, down)


def _sample_weights(description: str, params: ReversalParams) -> str | None:
    """A digest of the middle of each file, if the server names weights on this machine. They may be overwritten."""
    root = json.loads(description)[0].get("root")
    if not (isinstance(root, str) and root.startswith("/") and is_loopback(permitted_host(params))):
        return None
    digest, files = sha256(), sorted(Path(root).glob("*.safetensors")) if os.access(root, os.R_OK | os.X_OK) else []
    for file in (readable := [file for file in files if os.access(file, os.R_OK)]):
        with file.open("rb") as opened:
            opened.seek(file.stat().st_size // 2)
            digest.update(opened.read(WEIGHTS_SAMPLE_BYTES))
    return digest.hexdigest() if readable else None
