"""Whether reports are in the labeler's language. In any other it recognises nothing, and calls every film normal."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from mrid.text.vocabulary import lexicon_file, read_lexicon_file

WORD_FILES = ("findings.toml", "cues.toml", "changes.json")
REPORTS_SAMPLED = 2000
LEAST_WORDS = 3
LEAST_KNOWN_SHARE = 0.4  # of a report's words
LEAST_OWN_SHARE = 0.1  # of the reports, that must use the words which a project's lexicon adds
REMEDY = "Translate the reports, or write a lexicon in their language (docs/labeler.md)"

# Medical words are much alike across languages, so small words and the two sides are the better evidence.
ENGLISH = frozenset(
    """
    the of and is are was were with without there has have had this that these not or to for from at on by be been it
    its but which he she his her they we who than into
    """.split()  # noqa: SIM905
)
# Spanish, Portuguese, French, Italian, German, Dutch, the Nordic languages, Polish, Turkish and Indonesian.
FOREIGN = frozenset(
    """
    de del el la las los en y sin con se hay una que por al sem com da dos em uma pas le les et du des est sans avec
    au aucun aucune di il non senza della dei kein keine keinen und der die das ohne mit im bei geen van het een och og
    ingen inga ei ja bez nie ve ile yok tidak dan
    derecho derecha izquierdo izquierda direita esquerda droit droite gauche destro sinistro rechts links
    """.split()  # noqa: SIM905
)
# What a short report may say that is in no lexicon.
EVERYDAY = frozenset(
    """
    abnormalities above below bones cardiopulmonary chest clear finding findings intact intrathoracic lungs negative
    patient portable see structures thorax trachea view views year
    """.split()  # noqa: SIM905
)
_WORD = re.compile(r"[^\W\d_]+")


def language_problem(reports: Iterable[str], lexicon: Path | None = None, *, generated: bool = False) -> str | None:
    """Why the labeler cannot read these reports, or None if it can read at least half of those that have words.

    A weak model's `generated` text may be nonsense, which is to be scored. It must show another language to count.
    """
    texts = list(reports)
    sample = [words for text in texts[:: len(texts) // REPORTS_SAMPLED + 1] if (words := _WORD.findall(text.lower()))]
    english = english_words()
    own = _lexicon_words(lexicon) - english if lexicon else set()
    if sum(not own.isdisjoint(words) for words in sample) >= LEAST_OWN_SHARE * len(sample):
        return None
    # A word or two that the lexicon lacks, such as "Situs inversus", may well be English.
    may_be_unknown = generated or sum(map(len, sample)) < LEAST_WORDS
    foreign = sum(
        _shows_another_language(words) or not (may_be_unknown or _is_known(words, english)) for words in sample
    )
    if 2 * foreign <= len(sample):
        return None
    language = "the language of the lexicon" if lexicon else "English, the labeler's language"
    return f"most of the {'generated ' if generated else ''}reports are not in {language}"


def english_words() -> frozenset[str]:
    """The words of the packaged lexicon, and the small ones between them."""
    return _lexicon_words(None) | ENGLISH | EVERYDAY


def is_foreign(text: str) -> bool:
    return _shows_another_language(_WORD.findall(text.lower()))


def _shows_another_language(words: list[str]) -> bool:
    other_script = sum(word[0] > "\u024f" for word in words) > len(words) / 2
    return other_script or sum(word in FOREIGN for word in words) > sum(word in ENGLISH for word in words)


def _is_known(words: list[str], known: frozenset[str]) -> bool:
    return sum(word in known for word in words) >= LEAST_KNOWN_SHARE * len(words)


def finding_words(folder: Path | None) -> frozenset[str]:
    """Every word of a finding's names."""
    path = lexicon_file(folder, "findings.toml")
    return _file_words(path, path.read_bytes())


def _lexicon_words(folder: Path | None) -> frozenset[str]:
    paths = [lexicon_file(folder, name) for name in WORD_FILES]
    return frozenset().union(*(_file_words(path, path.read_bytes()) for path in paths))


@cache
def _file_words(path: Path, content: bytes) -> frozenset[str]:
    """`content` is only the cache's key, so that an edited file is read again."""
    return frozenset(_WORD.findall(" ".join(_phrases(read_lexicon_file(path))).lower()))


def _phrases(entry: object) -> Iterator[str]:
    if isinstance(entry, str):
        yield entry
    elif isinstance(entry, Mapping | list):
        for inner in entry.values() if isinstance(entry, Mapping) else entry:
            yield from _phrases(inner)
