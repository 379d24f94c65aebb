"""The paper's Dec_t. It has no weights of its own: it is the text stack, with causal attention (section 3.5).

Shapes: B studies, T packed tokens, F prompts, W words.
"""

from torch import Tensor
from torch.nn import functional

from mrid.model.decoders.base import Decoder, DecoderInputs, Targets
from mrid.model.decoders.prompts import Continuations
from mrid.model.decoders.search import Search
from mrid.model.packing import Layout, Texts


class SharedStack(Decoder):
    @staticmethod
    def token_losses(inputs: DecoderInputs, targets: Targets) -> Tensor:
        logits = inputs.stack.logits(inputs.stack(targets.inputs, inputs.key_values, causal=True)).float()
        return functional.cross_entropy(logits, targets.ids, reduction="none")

    def generate(self, inputs: DecoderInputs, search: Search) -> list[list[int]]:
        return search.through(inputs.stack, inputs.tokens)

    def score_continuations(self, inputs: DecoderInputs, continuations: Continuations) -> Tensor:
        """In one pass, in which a study's texts share its keys and values."""
        studies, read_at = len(inputs.tokens), continuations.read_at
        layout = Layout.padded(continuations.real.repeat(studies, 1))
        states = inputs.stack(
            Texts(continuations.ids.flatten().repeat(studies), layout), inputs.key_values, causal=True
        )
        states = states.unflatten(0, (studies, -1)).index_select(1, read_at.flatten()).unflatten(1, read_at.shape)
        return continuations.score(inputs.stack.logits(states))
