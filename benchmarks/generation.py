"""Beam search against the peer: 8 studies, 3 beams and 60 tokens, from the same weights."""

from functools import partial

import torch

from benchmarks.harness import DEVICE, IMAGE_TOKENS, PAPER_SIZES, alternate
from benchmarks.peer import copy_peer, make_peer, peer_search
from mrid.devices import choose_dtype
from mrid.model.decoders.search import Search, beam_search
from mrid.model.text_stack import TextStack

STUDIES = 8
# The end token is banned, so that both sides write all 60.
SEARCH = Search(start=101, end=102, max_tokens=60, beams=3, banned=(102,))


def run() -> dict[str, float]:
    torch.manual_seed(0)
    peer, stack = make_peer(PAPER_SIZES), TextStack(PAPER_SIZES).eval()
    copy_peer(peer, stack)
    tokens = torch.randn(STUDIES, IMAGE_TOKENS, PAPER_SIZES.width)
    is_native = choose_dtype("auto", DEVICE) == torch.bfloat16  # Emulated, one round takes minutes.
    figures = {"generate_bf16_is_native": float(is_native)}
    for name, dtype in [("fp32", torch.float32), ("bf16", torch.bfloat16)][: 1 + is_native]:
        visual = tokens.to(DEVICE, dtype)
        ours = partial(beam_search, stack.to(DEVICE, dtype), visual, SEARCH)
        theirs = partial(peer_search, peer.to(DEVICE, dtype), visual, SEARCH)
        if dtype == torch.float32 and ours() != theirs():
            raise RuntimeError("Our beam search and the peer's wrote different tokens in fp32.")
        seconds = alternate({"peer": theirs, "ours": ours}, rounds=3)
        figures |= {f"generate_{name}_{side}_seconds": value for side, value in seconds.items()}
        figures[f"generate_{name}"] = seconds["peer"] / seconds["ours"]
    return figures
