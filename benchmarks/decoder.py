"""SmolLM2 as the decoder, against a plain `transformers` and `peft` loop with the same weights and precision.

A training step takes 16 Open-i reports. Generation writes 8 reports of 60 tokens, with 3 beams, in fp32.
"""

from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.harness import DEVICE, PAPER_SIZES, alternate, openi_reports
from mrid.devices import autocast, choose_dtype, to_device
from mrid.model.decoders.base import DecoderInputs, DecoderSetup, Targets
from mrid.model.decoders.checkpoints import keep_language_model
from mrid.model.decoders.language_model import ADAPTER_GAIN, LanguageModel
from mrid.model.decoders.search import Search
from mrid.model.pretrained import load_weights

NAME, RANK = "HuggingFaceTB/SmolLM2-135M-Instruct", 16
TOKENS, WIDTH = 31, 96  # about what the `openi` preset gives a decoder
BATCH_SIZE, BATCHES, STUDIES = 16, 2, 8
IGNORED = -100
UNUSED: Any = None


class Peer(nn.Module):
    def __init__(self, ours: LanguageModel, dtype: torch.dtype) -> None:
        from peft import LoraConfig, get_peft_model
        from transformers import AutoModelForCausalLM

        super().__init__()
        lora = LoraConfig(r=RANK, lora_alpha=ADAPTER_GAIN * RANK, target_modules="all-linear", task_type="CAUSAL_LM")
        model: Any = get_peft_model(load_weights(AutoModelForCausalLM, NAME, dtype=dtype)[0], lora)
        model.base_model.model.load_state_dict(ours.pretrained.state_dict(), strict=False)
        self.model: Any = model
        self.projection, self.scale, self.start = deepcopy(ours.projection), ours.word_scale, ours.tokenizer.start

    def embed(self, tokens: Tensor, ids: Tensor) -> Tensor:
        words = self.model.get_input_embeddings()(nn.functional.pad(ids, (1, 0), value=self.start))
        return torch.cat([words[:, :1], (self.projection(tokens) * self.scale).to(words.dtype), words], dim=1)

    def loss(self, tokens: Tensor, targets: Targets) -> Tensor:
        layout = targets.inputs.layout
        ids, before = layout.pad(targets.ids[:, None])[:, :, 0], (TOKENS + 2, 0)
        labels = nn.functional.pad(ids.masked_fill(~layout.real, IGNORED), before, value=IGNORED)
        mask = nn.functional.pad(layout.real, before, value=True)
        return self.model(
            inputs_embeds=self.embed(tokens, ids), attention_mask=mask, labels=labels, use_cache=False
        ).loss

    @torch.no_grad()
    def write(self, tokens: Tensor, search: Search) -> list[list[int]]:
        prefix = self.embed(tokens, tokens.new_zeros(len(tokens), 0, dtype=torch.long))
        options = {"max_new_tokens": search.max_tokens, "num_beams": search.beams, "suppress_tokens": search.banned}
        mask = prefix.new_ones(prefix.shape[:2], dtype=torch.long)
        return self.model.generate(inputs_embeds=prefix, attention_mask=mask, **options).tolist()


def run() -> dict[str, float]:
    if not (reports := openi_reports()):
        return {}
    with TemporaryDirectory() as folder:
        keep_language_model(NAME, Path(folder))
        seconds = {"step": _train(Path(folder), reports), "generate": _generate(Path(folder))}
    figures = {f"decoder_{work}": sides["peer"] / sides["ours"] for work, sides in seconds.items()}
    return figures | {f"decoder_{work}_{side}_seconds": one for work in seconds for side, one in seconds[work].items()}


def _contenders(folder: Path, dtype: torch.dtype) -> tuple[LanguageModel, Peer]:
    torch.manual_seed(0)
    config = PAPER_SIZES.model_copy(update={"width": WIDTH, "lora_rank": RANK})
    ours = LanguageModel(DecoderSetup(config, UNUSED, folder, dtype)).to(DEVICE)
    return ours, Peer(ours, dtype).to(DEVICE)


def _train(folder: Path, reports: list[str]) -> dict[str, float]:
    dtype = choose_dtype("auto", DEVICE)
    (ours, peer), tokens = _contenders(folder, dtype), torch.randn(BATCH_SIZE, TOKENS, WIDTH, device=DEVICE)
    losses = {"peer": peer.loss, "ours": lambda _, one: ours.token_losses(DecoderInputs(tokens, UNUSED), one).mean()}
    trained = {"peer": peer.train(), "ours": ours.train()}
    weights = {side: [one for one in model.parameters() if one.requires_grad] for side, model in trained.items()}
    optimizers = {side: torch.optim.AdamW(own, lr=1e-5, fused=True) for side, own in weights.items()}
    found = {}

    def step(side: str, targets: Targets) -> None:
        optimizers[side].zero_grad()
        with autocast(DEVICE, dtype == torch.bfloat16):
            found[side] = losses[side](tokens, targets)
        found[side].backward()
        nn.utils.clip_grad_norm_(weights[side], 1.0)
        optimizers[side].step()

    words, rounds = ours.tokenizer, []
    for start in range(0, (BATCHES + 1) * BATCH_SIZE, BATCH_SIZE):
        ids = [[*words.encode(report).ids, words.end] for report in reports[start : start + BATCH_SIZE]]
        targets = to_device(Targets.of(ids, words.start), DEVICE)
        rounds.append(alternate({side: partial(step, side, targets) for side in trained}, 1))
        torch.testing.assert_close(found["ours"], found["peer"], rtol=0.02, atol=0)
    return {side: sum(timed[side] for timed in rounds[1:]) / BATCHES for side in trained}  # the first warms up


def _generate(folder: Path) -> dict[str, float]:
    (ours, peer), tokens = _contenders(folder, torch.float32), torch.randn(STUDIES, TOKENS, WIDTH, device=DEVICE)
    words = ours.for_prediction(DEVICE, torch.float32).tokenizer
    # The end token is banned too, so that both sides write all 60.
    search = Search(words.start, words.end, max_tokens=60, banned=words.special_ids)
    sides = {
        "peer": partial(peer.eval().write, tokens, search),
        "ours": partial(ours.generate, DecoderInputs(tokens, UNUSED), search),
    }
    if sides["ours"]() != sides["peer"]():
        raise RuntimeError("Our decoder and the peer wrote different tokens.")
    return alternate(dict(sides), rounds=1)
