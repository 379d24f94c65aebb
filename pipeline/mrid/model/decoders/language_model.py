"""A pretrained causal language model as the decoder. It is not in the paper.

It reads [start] the study's tokens [start] and then the report. Its own weights stay frozen, as files in the bundle.
What is trained is a projection of the study's tokens, and a low-rank adapter (LoRA) on each linear layer.

Shapes: B studies, M input tokens, L the most tokens in a report, T packed tokens, E the language model's width,
V its vocabulary, F prompts, W words.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self
from warnings import catch_warnings

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrid.errors import MridError
from mrid.model.decoders.base import Decoder, DecoderInputs, DecoderSetup, Targets
from mrid.model.decoders.checkpoints import open_language_model
from mrid.model.decoders.prompts import Continuations
from mrid.model.decoders.search import Search
from mrid.model.packing import Layout

ADAPTER_LEARNING_RATE = 5e-4  # at most
ADAPTER_GAIN = 2  # LoRA's alpha, over its rank
# A CPU reads this many reports of about one length at a time, since it pays for padding and not for calls.
REPORTS_IN_A_PASS = 4
ROUNDING = 1e-3  # which, in a mixture of experts, depends on the other tokens


class LanguageModel(Decoder):
    word_scale: Tensor

    def __init__(self, setup: DecoderSetup) -> None:
        super().__init__(setup)
        self.pretrained, self.tokenizer = open_language_model(setup.folder, setup.frozen_dtype)
        self._max_tokens = setup.config.max_tokens
        self.pretrained.max_learning_rate = ADAPTER_LEARNING_RATE
        _add_adapters(self.pretrained, setup.config.lora_rank)
        self.pretrained.register_state_dict_post_hook(_leave_out_frozen)
        self.pretrained.register_load_state_dict_post_hook(_excuse_frozen)

        words = self._embed(torch.arange(0, len(self.tokenizer), math.ceil(len(self.tokenizer) / 1000))).float()
        width = words.shape[1]
        self.projection = nn.Sequential(
            nn.Linear(setup.config.width, width), nn.GELU(), nn.Linear(width, width), nn.LayerNorm(width)
        )
        # The study's tokens start as large as words are, whatever that is in this model.
        self.register_buffer("word_scale", words.square().mean().sqrt())

    def prompt(self, finding: str) -> str:
        return super().prompt(finding).capitalize()

    def recompute_activations(self) -> None:
        if self.pretrained.supports_gradient_checkpointing:
            self.pretrained.activation_checkpointing_enable({"use_reentrant": False})

    def for_prediction(self, device: torch.device, dtype: torch.dtype) -> Self:
        """With the adapters added into the weights. Those have their precision already, and buffers keep theirs."""
        for name, layer in reversed(list(self.pretrained.named_modules())):  # Experts have one adapter around another.
            if hasattr(layer, "lora_A"):
                layer.merge()
                self.pretrained.set_submodule(name, layer.get_base_layer())
        # PyTorch would copy the head's weights for each row of an input that is a slice.
        self.pretrained.get_output_embeddings().register_forward_pre_hook(lambda _, given: given[0].contiguous())
        self.projection.to(dtype)
        return self.to(device).eval()

    def token_losses(self, inputs: DecoderInputs, targets: Targets) -> Tensor:
        layout, prefix = targets.inputs.layout, self._prefix(inputs)
        read, wanted = (layout.pad(ids[:, None])[:, :, 0] for ids in (targets.inputs.ids, targets.ids))
        if not read.is_cpu:
            return self._losses(prefix, read, wanted, layout)
        if self.training:  # On a CPU, the fused attention's backward pass takes longer than the plain one's.
            self.pretrained.set_attn_implementation("eager")
        lengths, order = layout.real.sum(dim=1).sort(stable=True)
        losses: list[Tensor] = []
        for rows, own in zip(order.split(REPORTS_IN_A_PASS), lengths.split(REPORTS_IN_A_PASS), strict=True):
            part = Layout.of(layout.real[rows, : own[-1]])
            losses += part.split(self._losses(prefix[rows], read[rows, : own[-1]], wanted[rows, : own[-1]], part))
        return torch.cat([losses[place] for place in order.argsort()])

    @torch.no_grad()
    def generate(self, inputs: DecoderInputs, search: Search) -> list[list[int]]:
        prefix = self._prefix(inputs)
        prefix = torch.cat([prefix, prefix[:, :1]], dim=1)
        written = self.pretrained.generate(
            inputs_embeds=prefix,
            attention_mask=prefix.new_ones(prefix.shape[:2], dtype=torch.long),
            max_new_tokens=search.max_tokens,
            num_beams=search.beams,
            **({"length_penalty": search.length_penalty} if search.beams > 1 else {}),
            eos_token_id=search.end,
            pad_token_id=search.end,
            # Some models have rows for tokens that their tokenizer lacks.
            suppress_tokens=[*search.banned, *range(len(self.tokenizer), self.pretrained.config.vocab_size)] or None,
            use_cache=True,
        )
        return [[token for token in report if token != search.end] for report in written.tolist()]

    def score_continuations(self, inputs: DecoderInputs, continuations: Continuations) -> Tensor:
        """All in one sequence for each study, as a tree in which a token sees only the study and its own branch."""
        prefix, (prompts, prefixes) = self._prefix(inputs), (continuations.prompts, continuations.prefixes)
        texts = [prompt + written for prompt in prompts for written in prefixes]
        window = getattr(self.pretrained.config, "sliding_window", None) or math.inf
        if not self._reads_trees or prefix.shape[1] + max(map(len, texts)) > window:
            return super().score_continuations(inputs, continuations)
        return continuations.score(self._tree_logits(prefix, texts).unflatten(1, (len(prompts), -1)))

    def _embed(self, ids: Tensor) -> Tensor:
        return self.pretrained.get_input_embeddings()(ids)

    def _prefix(self, inputs: DecoderInputs) -> Tensor:
        """[B, 1 + M, E]"""
        room = (
            (getattr(self.pretrained.config, "max_position_embeddings", None) or math.inf) - inputs.tokens.shape[1] - 2
        )
        if self._max_tokens > room:
            raise MridError(f"model.max_tokens is {self._max_tokens}, but model.decoder has room for {room}. Lower it.")
        start = self._embed(inputs.tokens.new_full((len(inputs.tokens), 1), self.tokenizer.start, dtype=torch.long))
        return torch.cat([start, (self.projection(inputs.tokens) * self.word_scale).to(start.dtype)], dim=1)

    def _logits(self, prefix: Tensor, ids: Tensor, pick: Callable[[Tensor], Tensor], **options: Tensor) -> Tensor:
        """After those of `ids` [B, L] that `pick` takes from [B, L, E]. Logits are most of a step's memory."""
        embeddings = torch.cat([prefix, self._embed(ids)], dim=1)
        head = self.pretrained.get_output_embeddings()
        # By a hook, since some models scale or bend what their head gives.
        with head.register_forward_pre_hook(lambda _, given: pick(given[0][:, prefix.shape[1] :])):
            return self.pretrained(inputs_embeds=embeddings, use_cache=False, **options).logits

    def _losses(self, prefix: Tensor, read: Tensor, wanted: Tensor, layout: Layout) -> Tensor:
        """[T]. Padding comes last, so no real token sees it."""
        logits = self._logits(prefix, read, layout.pack).float()
        return functional.cross_entropy(logits, layout.pack(wanted), reduction="none")

    def _tree_logits(self, prefix: Tensor, texts: list[tuple[int, ...]]) -> Tensor:
        """[B, texts, V], after the last token of each."""
        nodes = sorted({text[:length] for text in texts for length in range(1, len(text) + 1)})
        (studies, known), device = prefix.shape[:2], prefix.device
        visible = torch.ones(known + len(nodes), known + len(nodes), dtype=torch.bool).tril()
        visible[known:, known:] = torch.tensor([[node[: len(other)] == other for other in nodes] for node in nodes])
        mask = prefix.new_zeros(visible.shape).masked_fill(~visible.to(device), torch.finfo(prefix.dtype).min)
        positions = torch.tensor([*range(known), *(known + len(node) - 1 for node in nodes)], device=device)
        return self._logits(
            prefix,
            torch.tensor([node[-1] for node in nodes], device=device).expand(studies, -1),
            lambda states: states[:, list(map(nodes.index, texts))],
            attention_mask=mask.expand(studies, 1, -1, -1),
            position_ids=positions.expand(studies, -1),
        )

    @cached_property
    def _reads_trees(self) -> bool:
        """Whether a mask hides a token wholly, as it cannot from a model with recurrent or convolutional layers."""
        if not self.pretrained.is_backend_compatible():
            return False
        prefix = self._embed(torch.tensor([[self.tokenizer.start]], device=self.word_scale.device))
        last, was_training = len(self.tokenizer) - 1, self.pretrained.training
        with torch.no_grad():
            self.pretrained.eval()
            seen = [self._tree_logits(prefix, [(hidden,), (last,)])[0] for hidden in (last // 3, last // 2)]
        self.pretrained.train(was_training)
        own_change, leak = (seen[0] - seen[1]).float().norm(dim=1)
        return bool(leak < ROUNDING * own_change)


def _add_adapters(model: Any, rank: int) -> None:
    """In fp32, whatever the frozen weights' precision."""
    from peft import LoraConfig, inject_adapter_in_model

    # The projections of a state-space layer are used by their weights, and not called, so no adapter would count.
    unused = r".*(mixer|mamba)\.(out|dt)_proj"
    config = LoraConfig(r=rank, lora_alpha=ADAPTER_GAIN * rank, target_modules="all-linear", exclude_modules=unused)
    with catch_warnings(action="ignore"):  # of GPT-2's transposed weights, which it handles
        inject_adapter_in_model(config, model)
    for layer in model.modules():
        if hasattr(layer, "lora_A"):
            layer.lora_A.float()
            layer.lora_B.float()
            layer.cast_input_dtype_enabled = False  # Autocast would only cast it back.


def _leave_out_frozen(model: nn.Module, weights: dict[str, Tensor], prefix: str, _: Any) -> None:
    for name in [name for name in weights if name.startswith(prefix) and ".lora_" not in name]:
        del weights[name]


def _excuse_frozen(_: nn.Module, keys: Any) -> None:
    keys.missing_keys[:] = [name for name in keys.missing_keys if ".lora_" in name or "pretrained." not in name]
