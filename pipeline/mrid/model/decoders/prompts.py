"""A finding's progression, as the decoder's next word after "<finding> is" (section 6.4).

Shapes: B studies, F findings, Q continuations of a prompt, L their most tokens, W words, P the most tokens in a word,
V vocabulary, C directions.
"""

import torch
from torch import Tensor, nn

from mrid.model.decoders.base import Decoder, DecoderInputs
from mrid.model.packing import Texts
from mrid.text.vocabulary import CHEST, Vocabulary

Word = tuple[int, ...]


class Continuations(nn.Module):
    """Every word after every prompt, laid out so that words with the same first tokens are read once."""

    ids: Tensor
    real: Tensor
    read_at: Tensor
    prefix_of_token: Tensor
    tokens: Tensor
    is_token: Tensor

    def __init__(self, prompts: list[Word], words: list[Word]) -> None:
        """Each prompt begins with the start token."""
        super().__init__()
        self.prompts, self.words = prompts, words
        # A prefix is what has been written when one of a word's tokens is predicted.
        self.prefixes = sorted({word[:length] for word in words for length in range(len(word))})
        texts, read_at = _continue_prompts(prompts, self.prefixes)

        prefix_of_token = torch.zeros(len(words), max(map(len, words)), dtype=torch.long)  # [W, P]
        tokens, is_token = torch.zeros_like(prefix_of_token), torch.zeros_like(prefix_of_token, dtype=torch.bool)
        for row, word in enumerate(words):
            for column, token in enumerate(word):
                prefix_of_token[row, column] = self.prefixes.index(word[:column])
                tokens[row, column], is_token[row, column] = token, True
        buffers = {
            "ids": texts.layout.pad(texts.ids[:, None])[:, :, 0],  # [F * Q, L]
            "real": texts.layout.real,
            "read_at": texts.layout.slots[read_at],  # [F, prefixes]
            "prefix_of_token": prefix_of_token,
            "tokens": tokens,
            "is_token": is_token,
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)

    def score(self, logits: Tensor) -> Tensor:
        """The words' log-probabilities [B, F, W], from the logits [B, F, prefixes, V] after each prefix."""
        next_token = logits.float().log_softmax(dim=-1)
        wanted = (self.prefix_of_token * next_token.shape[-1] + self.tokens).flatten()
        tokens = next_token.flatten(2).index_select(2, wanted).unflatten(2, self.tokens.shape)
        return (tokens * self.is_token).sum(dim=-1)


class ProgressionPrompts(nn.Module):
    """Scores every Table A1 word for every finding. It has no weights of its own."""

    other_class: Tensor

    def __init__(self, decoder: Decoder, vocabulary: Vocabulary = CHEST) -> None:
        super().__init__()
        self.findings, tokenizer = vocabulary.observations.progression, decoder.tokenizer

        def encode(text: str) -> Word:
            return tuple(tokenizer.encode(text).ids.tolist())

        def in_a_sentence(term: str) -> Word:
            """Some tokenizers make the space before a word a part of it."""
            return encode(f"is {term}")[len(encode("is")) :]

        words_of_direction = [_without_extensions(set(map(in_a_sentence, terms))) for _, terms in vocabulary.changes]
        words = [word for members in words_of_direction for word in members]
        prompts = [(tokenizer.start, *encode(decoder.prompt(name.replace("_", " ")))) for name in self.findings]
        self.continuations = Continuations(prompts, words)
        other_class = torch.tensor([[word not in members for word in words] for members in words_of_direction])
        self.register_buffer("other_class", other_class, persistent=False)

    def forward(self, decoder: Decoder, inputs: DecoderInputs) -> Tensor:
        """Log-probabilities [B, F, C], normalised over the directions."""
        words = decoder.score_continuations(inputs, self.continuations)
        return words[:, :, None].masked_fill(self.other_class, float("-inf")).logsumexp(dim=-1).log_softmax(dim=-1)


def _continue_prompts(prompts: list[Word], prefixes: list[Word]) -> tuple[Texts, Tensor]:
    """Each prompt followed by each of the longest prefixes, and where [F, prefixes] in those every prefix ends."""
    longest = [prefix for prefix in prefixes if not any(_extends(other, prefix) for other in prefixes)]
    holders = [next(i for i, one in enumerate(longest) if one[: len(prefix)] == prefix) for prefix in prefixes]
    texts = Texts.of([prompt + prefix for prompt in prompts for prefix in longest])
    starts = texts.layout.firsts.view(len(prompts), len(longest))[:, holders]
    lengths = torch.tensor([len(prompt) for prompt in prompts])[:, None] + torch.tensor(list(map(len, prefixes)))
    return texts, starts + lengths - 1


def _extends(word: Word, prefix: Word) -> bool:
    return len(word) > len(prefix) and word[: len(prefix)] == prefix


def _without_extensions(words: set[Word]) -> list[Word]:
    """The probability of "worse" already includes that of "worse ##ning"."""
    return sorted(word for word in words if not any(_extends(word, other) for other in words))
