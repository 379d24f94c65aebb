"""`python -m benchmarks.gpu_memory`: the peak memory of a step in bf16 on a GPU, counted without one.

The step runs on PyTorch's meta device, whose tensors have sizes and no values. Autocast does nothing there, so the
operations that it changes on a GPU are replaced. CUDA's own context, workspaces and fragmentation are not counted.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from transformers import Dinov2Config, Dinov2Model, Qwen2Config, Qwen2ForCausalLM

from benchmarks.harness import BERT
from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import ImageConfig
from mrid.devices import autocast
from mrid.distributed import DistributedContext
from mrid.findings.heads import FindingHeads
from mrid.findings.states import FindingState, HeadsConfig
from mrid.model.backbones.vit import VisionTransformer
from mrid.model.bert import load_bert
from mrid.model.building import build_network
from mrid.model.decoders.language_model import LanguageModel
from mrid.model.image_encoder import ImageEncoder
from mrid.model.inputs import Study
from mrid.params.schema import Params
from mrid.project.settings import preset_params
from mrid.text.masking import WordMasker, masking_table
from mrid.training.curriculum import CurriculumStage, StageData
from mrid.training.features import OnlineFeatures
from mrid.training.finetuning import ProgressionTask
from mrid.training.loop import Trainer
from mrid.training.samples import Sample

META = DistributedContext(torch.device("meta"))
FINDINGS = tuple(map(str, range(14)))
USUAL_TOKENS = 100


class PeakBytes(TorchDispatchMode):
    """The most that the tensors made inside this context hold at one time."""

    def __init__(self) -> None:
        super().__init__()
        self.peak, self._held = 0, 0

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = operation(*arguments, **options or {})
        for storage in _storages(result) - _storages((arguments, options)):
            self._add(storage.nbytes())
            weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, count: int) -> None:
        self._held += count
        self.peak = max(self.peak, self._held)


class BlankFilms:
    def __init__(self, size: int) -> None:
        self._size = size

    def read(self, image_ids: list[str]) -> np.ndarray:
        return np.zeros((len(image_ids), self._size, self._size), np.uint8)


def run() -> Iterator[tuple[str, float]]:
    gpu, paper = (preset_params(name, {"model.text_encoder": BERT}) for name in ("gpu", "paper"))
    resnet = ImageEncoder.load(gpu.model.image_encoder, gpu.model.image_layers, gpu.model.patch_pool)
    yield f"gpu: train_encoder, {gpu.findings.batch_size} films", _encoder_step(resnet, gpu)
    yield from _network_steps("gpu", gpu, resnet, [(gpu.train.batch_size, False)])
    with _large_language_model():
        decoding = preset_params("gpu", {"model.text_encoder": BERT, "model.decoder": "Qwen"})
        yield from _network_steps("gpu with Qwen2.5-1.5B", decoding, resnet, [(16, False), (16, True)])
    with META.device:  # RAD-DINO's shape
        vit = VisionTransformer(Dinov2Model(Dinov2Config()))
    encoder = ImageEncoder(vit, {"image_mean": [0.5], "image_std": [0.5]})
    yield from _network_steps("paper", paper, encoder, [(32, False), (32, True), (16, False)])


@contextmanager
def _large_language_model() -> Iterator[None]:
    """Qwen2.5-1.5B's shape, under BERT's word pieces."""
    sizes = {"hidden_size": 1536, "intermediate_size": 8960, "num_hidden_layers": 28, "num_attention_heads": 12}
    config = Qwen2Config(**sizes, num_key_value_heads=2, vocab_size=151_936, tie_word_embeddings=True)
    words = load_bert(BERT)[1]

    def opened(_: Path, dtype: torch.dtype) -> tuple[nn.Module, Any]:
        with META.device:
            return Qwen2ForCausalLM(config).to(dtype).requires_grad_(False), words

    with (
        patch("mrid.model.decoders.language_model.open_language_model", opened),
        patch.object(LanguageModel, "_reads_trees", True),
        patch("transformers.masking_utils.find_packed_sequence_indices", lambda _: None),  # which reads values
    ):
        yield


def _encoder_step(encoder: ImageEncoder, params: Params) -> float:
    config = HeadsConfig(findings=FINDINGS, with_side=FINDINGS, with_direction=FINDINGS, with_stable=FINDINGS)
    encoder.heads = FindingHeads(config, encoder.backbone.width)
    encoder.to(META.device).requires_grad_(True).train()

    def step() -> None:
        with autocast(META.device, enabled=True):
            crops = torch.empty(params.findings.batch_size, params.images.crop, params.images.crop, device=META.device)
            loss = encoder(crops).scores.sum()
        loss.backward()

    return _gigabytes(step, encoder)


def _network_steps(
    name: str, params: Params, encoder: ImageEncoder, settings: list[tuple[int, bool]]
) -> Iterator[tuple[str, float]]:
    """For each number of pairs, with or without checkpointing. One report always has the greatest length."""
    findings, most = FINDINGS if params.findings.enabled else (), params.model.max_tokens
    images = ImageConfig(**params.images.model_dump())
    network, tokenizer = build_network(params.model, encoder.output_shape(images.crop), [], state_findings=findings)
    films: Any = BlankFilms(images.size)
    features = OnlineFeatures(films, encoder.requires_grad_(False).eval().cast(META.device, torch.bfloat16), images)
    study = Study("current", "prior").with_states(tuple(map(FindingState, findings)))
    data = StageData(features, WordMasker(masking_table(["lung"])), [Sample(study, "")] * 100_000, [])
    train = params.train.model_copy(update={"precision": "bf16"})
    bundle = Bundle(network.to(META.device), tokenizer, images, Path())
    task = CurriculumStage(bundle, data, params.stage2, train, params.objectives, META, params.seed)
    labels = pd.DataFrame(
        [{"image_id": "current", "prior_image_id": "prior", "finding": "edema", "direction": "stable"}]
    )
    tuning = ProgressionTask(bundle, features, labels, {("current", "prior"): study}, train, 0.0, META)
    trainer, tuner = (Trainer(name, one, train, META, params.seed) for one in (task, tuning))
    for pairs, recompute in settings:
        network.recompute_activations(recompute)
        for one in (task, tuning) if recompute else ():
            one.decoder.recompute_activations()
        setting = f"{pairs} pairs" + ", checkpointing" * recompute
        for tokens in (USUAL_TOKENS, most):
            samples = [Sample(study, f"{row} " + "lung " * ((tokens if row else most) - 1)) for row in range(pairs)]
            batches = task.maker.for_step(samples, 1, META, seed=0)
            yield f"{name}: stage2, {setting}, {tokens} tokens", _step(trainer, batches, encoder)
        yield f"{name}: finetune, {setting}", _step(tuner, tuning.batches([0] * pairs, seed=0), encoder)


def _step(trainer: Trainer, batches: list[Any], encoder: ImageEncoder) -> float:
    return _gigabytes(partial(trainer.backward, batches), trainer.task, encoder)


def _gigabytes(step: Callable[[], object], *modules: nn.Module) -> float:
    """The weights, AdamW's two moments, and the step's own peak, which includes the gradients."""
    tensors = [tensor for module in modules for tensor in (*module.parameters(), *module.buffers())]
    with _as_on_a_gpu(), PeakBytes() as counted:
        step()
    return (counted.peak + sum(tensor.nbytes * (3 if tensor.requires_grad else 1) for tensor in tensors)) / 1e9


def _storages(values: Any) -> set[torch.UntypedStorage]:
    return {leaf.untyped_storage() for leaf in tree_leaves(values) if isinstance(leaf, Tensor) and leaf.is_meta}


@contextmanager
def _as_on_a_gpu() -> Iterator[None]:
    halved_weight = cache(Tensor.bfloat16)  # Autocast converts each trained weight once in a step.

    def cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
        if isinstance(tensor, nn.Parameter) and tensor.requires_grad and dtype == torch.bfloat16:
            return halved_weight(tensor)
        return tensor.to(dtype) if tensor.is_floating_point() else tensor

    def in_type(operation: Callable[..., Tensor], dtype: torch.dtype) -> Callable[..., Tensor]:
        def cast_and_run(*arguments: Any, **options: Any) -> Tensor:
            if torch.is_autocast_enabled("cpu"):
                arguments = tree_map_only(Tensor, lambda tensor: cast(tensor, dtype), arguments)
            return operation(*arguments, **options)

        return cast_and_run

    def attend(queries: Tensor, keys: Tensor, values: Tensor, attn_mask: Tensor | None = None, **_: Any) -> Tensor:
        if (group := queries.shape[1] // keys.shape[1]) > 1:
            keys, values = keys.repeat_interleave(group, dim=1), values.repeat_interleave(group, dim=1)
        return torch.ops.aten._scaled_dot_product_efficient_attention(queries, keys, values, None, True)[0]

    def drop(states: Tensor, share: float, training: bool, inplace: bool) -> Tensor:
        return torch.native_dropout(states, share, training)[0] if training and share else states

    with patch.multiple(
        functional,
        linear=in_type(functional.linear, torch.bfloat16),
        conv2d=in_type(functional.conv2d, torch.bfloat16),
        scaled_dot_product_attention=in_type(attend, torch.bfloat16),
        layer_norm=in_type(functional.layer_norm, torch.float32),
        cross_entropy=in_type(functional.cross_entropy, torch.float32),
        dropout=drop,
    ):
        yield


if __name__ == "__main__":
    for setting, gigabytes in run():
        print(f"{gigabytes:5.1f} GB  {setting}", flush=True)
