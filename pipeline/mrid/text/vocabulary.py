"""What makes a modality: its change words (the paper's Table A1), its findings and its views. All are data files."""

import json
import re
import tomllib
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mrid.errors import MridError

DIRECTIONS = ("improving", "stable", "worsening")
OPPOSITE = {"improving": "worsening", "stable": "stable", "worsening": "improving"}
NO_FINDING = "no_finding"

PACKAGED = Path(str(files("mrid.text"))) / "lexicon"
LEXICON_FILES = sorted(file.name for file in PACKAGED.glob("[a-z]*.*"))
# The scores use these names beside the findings'.
RESERVED = {"other", "overall", "mean", "mixed_change"}


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Changes(_Part):
    improving: tuple[str, ...]
    stable: tuple[str, ...]
    worsening: tuple[str, ...]

    @model_validator(mode="after")
    def _each_term_has_one_direction(self) -> Self:
        terms = [term for _, members in self for term in members]
        if not all(members for _, members in self) or len(set(terms)) < len(terms):
            raise ValueError("each direction needs a term, and no term may be listed twice")
        if wrong := [term for term in terms if term != term.lower() or not re.fullmatch(r"\w+([ -]\w+)*", term)]:
            raise ValueError(f"{wrong[0]!r} must be words in lower case")
        return self


class Observations(_Part):
    clinical: tuple[str, ...]
    progression: tuple[str, ...]

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        if wrong := [name for name in self.clinical if name in RESERVED or not re.fullmatch(r"[a-z][a-z0-9_]*", name)]:
            raise ValueError(f"{wrong[0]!r} must be in snake case, and none of {', '.join(sorted(RESERVED))}")
        if unknown := [name for name in self.progression if name not in self.clinical or name == NO_FINDING]:
            raise ValueError(f"progression lists {unknown[0]!r}, which is not one of the findings in clinical")
        if not self.progression:
            raise ValueError("progression must list one or more of the findings in clinical")
        if any(len(set(names)) < len(names) for _, names in self):
            raise ValueError("a finding is listed twice")
        return self

    def require_chexberts(self) -> None:
        if self.clinical != CHEST.observations.clinical:
            raise MridError("CheXbert labels its own 14 findings, and the lexicon lists others. Use one or the other.")


class Views(_Part):
    used: tuple[str, ...]
    refused: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _patterns_are_usable(self) -> Self:
        if not 1 <= len(self.used) <= 3:
            raise ValueError("used must have one to three entries; join views that are as good as each other with |")
        for pattern in (*self.used, *self.refused):
            try:
                re.compile(f"(?:{pattern})")
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression ({error})") from None
        return self


class Vocabulary(_Part):
    """A bundle keeps its own, so that it needs no lexicon folder."""

    changes: Changes
    observations: Observations
    views: Views

    @classmethod
    def read(cls, folder: Path | None = None) -> Self:
        """The packaged files, or in place of any, the one in `folder`."""
        if folder and not any((folder / name).is_file() for name in LEXICON_FILES):
            raise MridError(f"{folder} holds none of {', '.join(LEXICON_FILES)}. Copy one from {PACKAGED}.")
        paths = {
            Path(name).stem: lexicon_file(folder, name) for name in ("changes.json", "observations.toml", "views.toml")
        }
        try:
            return cls.model_validate({part: read_lexicon_file(path) for part, path in paths.items()})
        except ValidationError as error:
            (part, *keys), message = error.errors()[0]["loc"], error.errors()[0]["msg"].removeprefix("Value error, ")
            raise MridError(f"{': '.join(map(str, (paths[str(part)], *keys)))}: {message}.") from None

    @property
    def is_frontal_chest(self) -> bool:
        """False for a lexicon with views or findings of its own, whose films may show anything."""
        return self.views == CHEST.views and not set(self.observations.progression).isdisjoint(PROGRESSION_FINDINGS)

    @cached_property
    def change_terms(self) -> dict[str, list[str]]:
        return {direction: list(terms) for direction, terms in self.changes}

    @cached_property
    def change_term(self) -> re.Pattern[str]:
        terms = (term.replace(" ", r"\s+") for terms in self.change_terms.values() for term in terms)
        return re.compile(rf"\b(?:{'|'.join(terms)})\b", re.IGNORECASE)


def lexicon_file(folder: Path | None, name: str) -> Path:
    return folder / name if folder and (folder / name).is_file() else PACKAGED / name


def read_lexicon_file(path: Path) -> dict[str, Any]:
    kind = path.suffix[1:].upper()
    try:
        return (json if kind == "JSON" else tomllib).loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise MridError(f"{path} is not {kind} in UTF-8: {error}. Correct it and run again.") from error


CHEST = Vocabulary.read()
FINDINGS, PROGRESSION_FINDINGS = CHEST.observations.clinical, CHEST.observations.progression
