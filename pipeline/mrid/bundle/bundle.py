"""A model on disk: a folder that loads by itself, with no network and no pickle."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from mrid.bundle.card import Record, model_card
from mrid.bundle.migrations import migrate
from mrid.errors import MridError
from mrid.files import read_json, write_json
from mrid.model.config import NetworkConfig
from mrid.model.image_encoder import ImageEncoder
from mrid.model.network import Network
from mrid.params.data import ImageParams
from mrid.text.tokenizer import ReportTokenizer
from mrid.text.vocabulary import CHEST, Vocabulary

FORMAT_VERSION = 2
CONFIG, WEIGHTS, TOKENIZER, IMAGE_ENCODER = "config.json", "model.safetensors", "tokenizer.json", "image_encoder"
CARD = "README.md"


@dataclass
class Bundle:
    network: Network
    tokenizer: ReportTokenizer
    images: ImageParams
    # Kept as a folder: it never changes, and training on cached features never opens it.
    image_encoder_folder: Path
    record: Record = field(default_factory=Record)
    vocabulary: Vocabulary = CHEST

    def save(self, folder: Path) -> None:
        shutil.copytree(self.image_encoder_folder, folder / IMAGE_ENCODER, dirs_exist_ok=True)
        self.tokenizer.save(folder / TOKENIZER)
        try:
            save_file(self.network.state_dict(), folder / WEIGHTS)
            shutil.copymode(folder / TOKENIZER, folder / WEIGHTS)  # safetensors makes it private to its owner
        except SafetensorError as error:
            raise MridError(f"Cannot write {folder / WEIGHTS}: {error}. Free some disk space.") from None
        (folder / CARD).write_text(model_card(self.record), encoding="utf-8")
        # Written last, so a folder with a configuration is whole.
        write_json(
            folder / CONFIG,
            {
                "format_version": FORMAT_VERSION,
                "network": self.network.config.model_dump(),
                "images": self.images.model_dump(),
                "record": self.record.model_dump(),
                "vocabulary": self.vocabulary.model_dump(),
            },
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / CONFIG).is_file():
            raise MridError(f"{folder} is not a model: it has no {CONFIG}. Give a folder such as models/stage4.")
        try:
            config = read_json(folder / CONFIG)
            if config["format_version"] > FORMAT_VERSION:
                raise MridError(
                    f"{folder} has format {config['format_version']}, and this mrid reads up to {FORMAT_VERSION}. "
                    "Upgrade mrid."
                )
            config, weights = migrate(config, load_file(folder / WEIGHTS))
            with torch.random.fork_rng(devices=[]):
                network = Network(NetworkConfig(**config["network"]))
            network.load_state_dict(weights)
            tokenizer = ReportTokenizer.load(folder / TOKENIZER)
            images, record = ImageParams(**config["images"]), Record(**config["record"])
            vocabulary = Vocabulary.model_validate(config.get("vocabulary", CHEST))
            return cls(network.eval(), tokenizer, images, folder / IMAGE_ENCODER, record, vocabulary)
        except MridError:
            raise
        except Exception as error:  # `tokenizers` raises plain Exception
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise MridError(f"The model in {folder} is damaged ({cause}). Copy or train it again.") from error

    def load_image_encoder(self) -> ImageEncoder:
        if not self.image_encoder_folder.is_dir():
            raise MridError(f"The model is damaged: {self.image_encoder_folder} is missing. Copy or train it again.")
        try:
            return ImageEncoder.load(str(self.image_encoder_folder))
        except MridError as error:
            folder = self.image_encoder_folder
            raise MridError(f"The model is damaged: {folder} does not load. Copy or train it again.") from error
