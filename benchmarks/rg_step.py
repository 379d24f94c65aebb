"""A whole RG training step on 32 Open-i reports in fp32, against the peer padded to the longest."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from benchmarks.harness import BERT, DEVICE, IMAGE_TOKENS, PAPER_SIZES, alternate, openi_reports
from benchmarks.peer import copy_peer, make_peer
from mrid.devices import to_device
from mrid.model.bert import load_bert
from mrid.model.decoders.base import DecoderInputs, Targets
from mrid.model.decoders.shared_stack import SharedStack
from mrid.model.packing import Texts
from mrid.model.text_stack import TextStack
from mrid.project.settings import preset_params
from mrid.training.loop import make_optimizer

BATCH_SIZE, BATCHES = 32, 3
IGNORED = -100


def run() -> dict[str, float]:
    if not (reports := openi_reports()):
        return {}
    torch.manual_seed(0)
    tokenizer = load_bert(BERT)[1]
    peer, stack = make_peer(PAPER_SIZES).to(DEVICE).train(), TextStack(PAPER_SIZES).to(DEVICE).train()
    copy_peer(peer, stack)
    visual = torch.randn(BATCH_SIZE, IMAGE_TOKENS, PAPER_SIZES.width, device=DEVICE, requires_grad=True)

    def our_loss(targets: Targets) -> Tensor:
        return SharedStack.token_losses(DecoderInputs(visual, stack), targets).mean()

    def peer_loss(targets: Targets) -> Tensor:
        layout = targets.inputs.layout
        inputs, labels = (layout.pad(ids[:, None])[:, :, 0] for ids in (targets.inputs.ids, targets.ids))
        return peer(
            encoder_outputs=BaseModelOutput(last_hidden_state=visual),
            decoder_input_ids=inputs,
            decoder_attention_mask=layout.real,
            labels=labels.masked_fill(~layout.real, IGNORED),
        ).loss

    batches = []
    for start in range(0, BATCHES * BATCH_SIZE, BATCH_SIZE):
        pieces = [tokenizer.encode(report).ids for report in reports[start : start + BATCH_SIZE]]
        inputs = Texts.of([[tokenizer.cls_id, *ids] for ids in pieces])
        ids = Texts.of([[*ids, tokenizer.end] for ids in pieces]).ids
        batches.append(to_device(Targets(inputs, ids), DEVICE))
    steps = {"peer": _stepper(peer, peer_loss), "ours": _stepper(stack, our_loss)}
    rounds = [
        alternate({side: partial(step, batch) for side, step in steps.items()}, 1) for batch in [batches[0], *batches]
    ]
    seconds = {side: sum(timed[side] for timed in rounds[1:]) / BATCHES for side in steps}  # the first warms up
    return {
        "rg_step": seconds["peer"] / seconds["ours"],
        **{f"rg_step_{side}_seconds": value for side, value in seconds.items()},
        "rg_step_mean_pieces": sum(len(batch.ids) for batch in batches) / (BATCHES * BATCH_SIZE),
        "rg_step_padded_pieces": sum(batch.inputs.layout.real.shape[1] for batch in batches) / BATCHES,
    }


def _stepper(model: nn.Module, loss: Callable[[Targets], Tensor]) -> Callable[[Targets], None]:
    """Both sides get the same clipping and the same fused optimizer."""
    optimizer = make_optimizer(model, preset_params("paper").train)

    def step(targets: Targets) -> None:
        optimizer.zero_grad()
        loss(targets).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    return step
