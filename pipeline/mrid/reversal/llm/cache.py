"""The model's answers on disk, so that a killed run loses nothing and a rerun asks nothing."""

import hashlib
import json
import sqlite3
import threading
from pathlib import Path
from typing import Any, NamedTuple

from mrid.errors import MridError
from mrid.params.schema import ReversalParams
from mrid.reversal.llm.questions import Question

FORMAT_VERSION = 2
TOKEN_BUDGET = "token_budget"
SECONDS_TO_WAIT_FOR_ANOTHER_RUN = 60


class Answer(NamedTuple):
    value: str | bool | None = None
    failure: str | None = None


class AnswerCache:
    """Answers by model, its weights, sampling, prompt and sentence. Threads and concurrent runs may share it."""

    def __init__(self, folder: Path, params: ReversalParams) -> None:
        self._path, self._params, self._lock = folder / "answers.sqlite", params, threading.Lock()
        self._weights: list[str] = []
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(
                self._path, SECONDS_TO_WAIT_FOR_ANOTHER_RUN, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise MridError(f"{self._path} cannot be opened ({error}). Make its folder writable.") from error
        [(version,)] = self._run("PRAGMA user_version")
        if version < FORMAT_VERSION:
            self._run("CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, answer TEXT, max_tokens INTEGER)")
            self._run("CREATE TABLE IF NOT EXISTS served (model TEXT PRIMARY KEY, first TEXT, latest TEXT)")
            self._run(f"PRAGMA user_version = {FORMAT_VERSION}")
        elif version != FORMAT_VERSION:
            raise MridError(
                f"{self._path} has format {version}, and this mrid reads format {FORMAT_VERSION}. "
                "Use the mrid that wrote it, or move it away to ask every sentence again."
            )

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def answer_for(self, description: str | None) -> str | None:
        """Go by this description of the model from now on or, for None, by the latest one, which is returned.

        The first description of a model adds nothing to its keys, so it inherits the answers of format 1.
        """
        model = self._params.model
        if description is not None:
            self._run("INSERT OR IGNORE INTO served VALUES (?, ?, ?)", model, description, description)
            self._run("UPDATE served SET latest = ? WHERE model = ?", description, model)
        for first, latest in self._run("SELECT first, latest FROM served WHERE model = ?", model):
            description = latest if description is None else description
            self._weights = [description] if description != first else []
        return description

    def with_files(self, description: str, files: str) -> str:
        """The description, with this digest of the weights' files unless it is the first that it was seen with."""
        self._run("CREATE TABLE IF NOT EXISTS files (description TEXT PRIMARY KEY, first TEXT)")
        self._run("INSERT OR IGNORE INTO files VALUES (?, ?)", description, files)
        [(first,)] = self._run("SELECT first FROM files WHERE description = ?", description)
        return description if files == first else f"{description} {files}"

    def recall(self, question: Question) -> Answer:
        """Raises KeyError for a new question, and for one that ran out of a smaller budget than today's."""
        for stored, budget in self._run("SELECT answer, max_tokens FROM answers WHERE key = ?", self._key(question)):
            answer = Answer(*json.loads(stored))
            if answer.failure != TOKEN_BUDGET or budget >= self._params.max_tokens:
                return answer
        raise KeyError

    def keep(self, question: Question, answer: Answer) -> None:
        row = (self._key(question), json.dumps(answer), self._params.max_tokens)
        self._run("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", *row)

    def forget(self, question: Question) -> None:
        self._run("DELETE FROM answers WHERE key = ?", self._key(question))

    def _key(self, question: Question) -> bytes:
        params = self._params
        asked = [params.model, params.thinking, float(params.temperature), question.instructions, question.data]
        return hashlib.sha256(json.dumps([*asked, *self._weights]).encode()).digest()

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise MridError(
                f"The LLM cache {self._path} cannot be used ({error}). "
                "Free some disk space or, if the file is damaged, move it away to ask every sentence again."
            ) from error
