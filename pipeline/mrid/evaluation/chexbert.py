"""CheXbert (Smit et al., 2020), loaded strictly from its released checkpoint."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from torch import nn
from transformers import AutoTokenizer, BertConfig, BertModel

from mrid.console import track
from mrid.devices import choose_device
from mrid.errors import MridError
from mrid.locations import HUB_ID
from mrid.params.schema import CHEXBERT_BASE
from mrid.text.vocabulary import FINDINGS

CHECKPOINT_NAME = "chexbert.pth"

WHERE_TO_GET = f"Give the path of {CHECKPOINT_NAME}, or the hub id StanfordAIMI/RRG_scorers."
# A head's classes, in order. The last head, "no finding", has only the first two.
STATUSES = (None, "positive", "negative", "uncertain")
# A constant that some versions of transformers saved with the weights.
FORGIVEN_KEY = "bert.embeddings.position_ids"
MAX_TOKENS = 512
BATCH_SIZE = 16


class CheXbertNetwork(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.bert = BertModel(config)
        sizes = [len(STATUSES)] * (len(FINDINGS) - 1) + [2]
        self.linear_heads = nn.ModuleList(nn.Linear(config.hidden_size, size) for size in sizes)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        """Each head's class, [reports, findings]. Heads read the first token's state, not the pooler's."""
        first = self.bert(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state[:, 0]
        return torch.stack([head(first).argmax(dim=1) for head in self.linear_heads], dim=1)


class CheXbert:
    """Labels the 14 findings. Making one is also the check of the setting: any fault raises `MridError`.

    :param checkpoint: the file, its folder, or a hub repository that holds it.
    :param base: the BERT whose configuration and vocabulary it uses; the checkpoint has neither.
    :param device: `auto`, `cpu` or `cuda`.
    """

    def __init__(self, checkpoint: str, base: str = CHEXBERT_BASE, device: str = "auto") -> None:
        path = _find_checkpoint(checkpoint)
        weights = _read_weights(path)
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(base)
            config = BertConfig.from_pretrained(base)
        except (OSError, ValueError) as error:
            raise MridError(
                f"CheXbert needs the configuration and vocabulary of {base}, which did not load "
                f"({type(error).__name__}). Check the network, or set evaluate.chexbert_base to a local copy."
            ) from error
        if len(self._tokenizer) != config.vocab_size:
            raise MridError(
                f"{base} has {len(self._tokenizer)} words in its vocabulary, but its configuration says "
                f"{config.vocab_size}. Set evaluate.chexbert_base to a complete copy of {CHEXBERT_BASE}."
            )
        network = CheXbertNetwork(config)
        _require_layout(weights, network.state_dict(), path)
        network.load_state_dict(weights)
        self._device = choose_device(device)
        self._network = network.to(self._device).eval()
        with path.open("rb") as file:
            self.name = f"CheXbert (sha256 {hashlib.file_digest(file, 'sha256').hexdigest()[:12]})"

    @torch.inference_mode()
    def findings(self, reports: Sequence[str]) -> list[dict[str, str]]:
        """For each report, the findings that it mentions: `positive`, `negative` or `uncertain`."""
        by_length = sorted(set(reports), key=lambda report: (len(report), report))
        batches = [by_length[start : start + BATCH_SIZE] for start in range(0, len(by_length), BATCH_SIZE)]
        found = {}
        for batch in track(batches, "CheXbert", len(batches)):
            texts = [" ".join(report.split()) for report in batch]
            tokens = self._tokenizer(texts, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
            classes = self._network(tokens["input_ids"].to(self._device), tokens["attention_mask"].to(self._device))
            for report, row in zip(batch, classes.tolist(), strict=True):
                found[report] = {
                    name: status for name, index in zip(FINDINGS, row, strict=True) if (status := STATUSES[index])
                }
        return [found[report] for report in reports]


def _find_checkpoint(checkpoint: str) -> Path:
    path = Path(checkpoint).expanduser()
    file = path / CHECKPOINT_NAME if path.is_dir() else path
    if file.is_file():
        return file
    if path.is_dir() or path.suffix in (".pth", ".pt", ".bin") or not HUB_ID.fullmatch(checkpoint):
        raise MridError(f"There is no CheXbert checkpoint at {file}. {WHERE_TO_GET}")
    try:
        return Path(hf_hub_download(checkpoint, CHECKPOINT_NAME))
    except Exception as error:  # The hub's client raises its own errors and its HTTP library's.
        raise MridError(
            f"{checkpoint} is not a local path, and {CHECKPOINT_NAME} could not be downloaded from that hub "
            f"repository ({type(error).__name__}). {WHERE_TO_GET}"
        ) from error


def _read_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise MridError(
            f"{path} is damaged, or holds more than plain weights ({type(error).__name__}). Download it again."
        ) from error
    weights = saved.get("model_state_dict") if isinstance(saved, dict) else None
    if not isinstance(weights, dict) or not all(isinstance(value, torch.Tensor) for value in weights.values()):
        raise MridError(f"{path} is not CheXbert's checkpoint: it has no weights in model_state_dict. {WHERE_TO_GET}")
    renamed = {str(key).removeprefix("module."): value for key, value in weights.items()}
    renamed.pop(FORGIVEN_KEY, None)
    return renamed


def _require_layout(weights: dict[str, torch.Tensor], expected: dict[str, torch.Tensor], path: Path) -> None:
    faults = {
        "missing": [key for key in expected if key not in weights],
        "unexpected": [key for key in weights if key not in expected],
        "of the wrong shape": [key for key in expected if key in weights and weights[key].shape != expected[key].shape],
    }
    if found := [f"{len(keys)} {fault} (first {keys[0]})" for fault, keys in faults.items() if keys]:
        raise MridError(f"{path} does not have CheXbert's layout. Weights: {'; '.join(found)}. {WHERE_TO_GET}")
