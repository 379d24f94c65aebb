"""Word pieces: a pretrained BERT's, or a vocabulary counted from the training reports."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from mrid.text.identifiers import MIN_PATIENTS, widely_shared
from mrid.text.vocabulary import CHEST, Vocabulary

# The paper's [TXT] is BERT's [CLS], and [SEP] ends a report.
BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ADDED_TOKENS = ["[MATCH]", "[START]"]
MOST_DIGITS = 3

# Word pieces forget which punctuation touched its neighbours, and scores depend on it ("2.5 cm", "ground-glass").
_LOOSE_SPACE = re.compile(r" (?=[-/'.,;:?!%)\]])|(?<=[-/'(\[]) |(?<=\d [.:]) (?=\d+(?![.\d]| \.))|(?<=_) (?=_)")
_SENTENCE_START = re.compile(r"(?:^|(?<=[.?!] ))[a-z]")


class Tokens(NamedTuple):
    """A text's word pieces, without special tokens, and the character at which each starts."""

    ids: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, tokenizer: Tokenizer, text: str, max_tokens: int | None) -> Self:
        encoding = tokenizer.encode(text, add_special_tokens=False)
        starts = [start for start, _ in encoding.offsets[:max_tokens]]
        return cls(np.array(encoding.ids[:max_tokens], dtype=np.int64), np.array(starts, dtype=np.int64))

    def within(self, spans: Iterable[tuple[int, int]]) -> np.ndarray:
        """For each piece, whether it lies in one of these character spans."""
        bounds = np.array(list(spans), dtype=np.int64).reshape(-1, 2)
        return ((self.starts >= bounds[:, :1]) & (self.starts < bounds[:, 1:])).sum(axis=0) > 0


class ReportTokenizer:
    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.add_special_tokens(BERT_TOKENS + ADDED_TOKENS)
        tokenizer.encode_special_tokens = True  # "[MASK]" typed in a report is only text
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.decoder = decoders.WordPiece(cleanup=False)
        self._tokenizer = tokenizer
        vocabulary: dict[str, int] = tokenizer.get_vocab()
        self.special_ids = [vocabulary[token] for token in BERT_TOKENS + ADDED_TOKENS]
        self.pad, self.unknown, self.cls_id, self.end, self.mask, self.match, self.start = self.special_ids

    @classmethod
    def from_texts(
        cls,
        training_texts: Iterable[str],
        max_words: int,
        prompted: Vocabulary = CHEST,
        patients: Iterable[str] | None = None,
        least_patients: int = MIN_PATIENTS,
    ) -> Self:
        """The commonest whole words, with single characters to spell the rest.

        A bundle is shared with its vocabulary, so a word or a character needs several of the texts' `patients`.
        The library's WordPiece trainer breaks ties at random, so the same seed would not give the same model.
        """
        normalizer, splitter = normalizers.BertNormalizer(lowercase=True), pre_tokenizers.BertPreTokenizer()

        def words(text: str) -> list[str]:
            return [word for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(text))]

        counts: Counter[str] = Counter()

        def pieces(text: str) -> set[str]:
            counts.update(found := words(text))
            return {*found, *"".join(found)}

        found = map(pieces, training_texts)
        shared = set(chain(*found)) if patients is None else widely_shared(found, patients, least_patients)
        public = [word for word in shared.intersection(counts) if sum(map(str.isdigit, word)) <= MOST_DIGITS]
        common = sorted(public, key=lambda word: (-counts[word], word))[:max_words]
        prompts = words(" ".join([*prompted.observations.progression, "is", *chain(*prompted.change_terms.values())]))
        characters = sorted(
            {*string.ascii_lowercase, *string.digits, ".", *(piece for piece in shared if len(piece) == 1)}
        )
        tokens = [*BERT_TOKENS, *ADDED_TOKENS, *characters, *(f"##{c}" for c in characters), *prompts, *common]
        vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
        tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
        return cls(tokenizer)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(Tokenizer.from_file(str(path)))

    def save(self, path: Path) -> None:
        self._tokenizer.save(str(path))

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def encode(self, text: str, max_tokens: int | None = None) -> Tokens:
        return Tokens.of(self._tokenizer, text, max_tokens)

    def decode(self, ids: Sequence[int]) -> str:
        text = _LOOSE_SPACE.sub("", self._tokenizer.decode(list(ids)))
        return _SENTENCE_START.sub(lambda letter: letter[0].upper(), text)
