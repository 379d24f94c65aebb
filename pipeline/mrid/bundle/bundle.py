"""A model on disk: a folder that loads by itself, with no network and no pickle."""

import hashlib
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from mrid.bundle.card import model_card
from mrid.bundle.migrations import migrate
from mrid.bundle.records import copy_files
from mrid.bundle.schema import CARD, CONFIG, FORMAT_VERSION, BundleConfig, ImageConfig, Record
from mrid.bundle.seen_films import NOT_LISTED, SEEN_FILMS, SeenFilms, read_seen_films
from mrid.errors import MridError
from mrid.files import read_json, write_json
from mrid.findings.states import HeadsConfig
from mrid.images.familiarity import Familiarity
from mrid.model.config import SHARED_STACK
from mrid.model.decoders import DECODERS
from mrid.model.decoders.base import Decoder, DecoderSetup
from mrid.model.image_encoder import ImageEncoder, UnknownBackboneError
from mrid.model.network import Network
from mrid.model.plugged import find_part
from mrid.text.tokenizer import ReportTokenizer
from mrid.text.vocabulary import CHEST, LEXICON_FILES, Vocabulary

WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"
IMAGE_ENCODER, DECODER, LEXICON = "image_encoder", "decoder", "lexicon"
OBJECTIVES, DECODER_WEIGHTS, FAMILIARITY = "objectives.", "decoder.", "familiarity."


@dataclass
class Bundle:
    network: Network
    tokenizer: ReportTokenizer
    images: ImageConfig
    # Kept as a folder: it never changes, and training on cached features never opens it.
    image_encoder_folder: Path
    record: Record = field(default_factory=Record)
    vocabulary: Vocabulary = CHEST
    # The project's own, with which reports are checked against the predicted states.
    lexicon: Path | None = None
    # The objectives' own heads, as plain tensors, so that loading needs none of their code.
    objective_weights: dict[str, Tensor] = field(default_factory=dict)
    seen_films: SeenFilms = NOT_LISTED  # its own and its ancestors'
    familiarity: Familiarity | None = None  # Formats 1 and 2 have none, and answer for any film.
    # A decoder other than the shared stack: the files that it never changes, and the weights that it trains.
    decoder_folder: Path | None = None
    decoder_weights: dict[str, Tensor] | None = None  # None until it is first built

    @property
    def heads(self) -> HeadsConfig | None:
        return HeadsConfig.read(self.image_encoder_folder)

    def weights_digest(self) -> str:
        """Names a loaded bundle without its path."""
        return _checksum(self.image_encoder_folder.with_name(WEIGHTS))[:12]

    def save(self, folder: Path) -> None:
        copies = copy_files(self.image_encoder_folder, folder / IMAGE_ENCODER)
        copies += copy_files(self.decoder_folder, folder / DECODER) if self.decoder_folder else []
        for name in LEXICON_FILES:
            if self.lexicon and (self.lexicon / name).is_file():
                (folder / LEXICON).mkdir(exist_ok=True)
                shutil.copyfile(self.lexicon / name, folder / LEXICON / name)
        self.tokenizer.save(folder / TOKENIZER)
        heads = {OBJECTIVES + name: weight for name, weight in self.objective_weights.items()}
        heads |= {DECODER_WEIGHTS + name: weight.clone() for name, weight in (self.decoder_weights or {}).items()}
        arrays = self.familiarity.arrays if self.familiarity else {}
        familiar = {FAMILIARITY + name: torch.tensor(values) for name, values in arrays.items()}
        try:
            save_file(self.network.state_dict() | heads | familiar | self.seen_films.as_tensors(), folder / WEIGHTS)
        except SafetensorError as error:
            raise MridError(f"Cannot write {folder / WEIGHTS}: {error}. Free some disk space.") from None
        (folder / CARD).write_text(model_card(self.record), encoding="utf-8")
        files = [folder / WEIGHTS, folder / TOKENIZER, *copies, *folder.glob(f"{LEXICON}/*")]
        config = BundleConfig(
            format_version=FORMAT_VERSION,
            network=self.network.config,
            images=self.images,
            record=self.record,
            vocabulary=self.vocabulary,
            checksums={file.relative_to(folder).as_posix(): _checksum(file) for file in sorted(files)},
        )
        write_json(folder / CONFIG, config.model_dump())  # last, so a folder with a configuration is whole
        for file in (*files, folder / CARD):  # safetensors makes its files private to their owner
            shutil.copymode(folder / CONFIG, file)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / CONFIG).is_file():
            raise MridError(f"{folder} is not a model: it has no {CONFIG}. Give a folder such as models/stage4.")
        try:
            return cls._read(folder)
        except MridError:
            raise
        except Exception as error:  # `tokenizers` raises plain Exception
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise MridError(f"The model in {folder} is damaged ({cause}). Copy or train it again.") from error

    @classmethod
    def _read(cls, folder: Path) -> Self:
        saved = read_json(folder / CONFIG)
        if (version := saved["format_version"]) > FORMAT_VERSION:
            raise MridError(f"{folder} has format {version}, and this mrid reads up to {FORMAT_VERSION}. Upgrade mrid.")
        saved, weights = migrate(saved, load_file(folder / WEIGHTS))
        config = BundleConfig.model_validate(saved)
        _verify(folder, config.checksums)
        with torch.random.fork_rng(devices=[]):
            network = Network(config.network)
        familiar = {name: one.numpy() for name, one in part_of(weights, FAMILIARITY).items()}
        others = (OBJECTIVES, DECODER_WEIGHTS, SEEN_FILMS, FAMILIARITY)
        network.load_state_dict({name: one for name, one in weights.items() if not name.startswith(others)})
        tokenizer = ReportTokenizer.load(folder / TOKENIZER)
        if len(tokenizer) != config.network.vocabulary_size:
            raise ValueError(f"{TOKENIZER} is another model's")
        return cls(
            network=network.eval(),
            tokenizer=tokenizer,
            images=config.images,
            image_encoder_folder=folder / IMAGE_ENCODER,
            record=config.record,
            vocabulary=config.vocabulary,
            lexicon=folder / LEXICON if (folder / LEXICON).is_dir() else None,
            objective_weights=part_of(weights, OBJECTIVES),
            seen_films=read_seen_films(folder / WEIGHTS),
            familiarity=Familiarity(familiar) if familiar else None,
            decoder_folder=None if config.network.decoder == SHARED_STACK else folder / DECODER,
            decoder_weights=part_of(weights, DECODER_WEIGHTS),
        )

    def load_decoder(self, frozen_dtype: torch.dtype = torch.float32) -> Decoder:
        """A new copy on each call. Whoever trains it puts its `state_dict` back in `decoder_weights`."""
        config = self.network.config
        make = find_part(DECODERS, "model.decoder", config.decoder, config)
        with torch.random.fork_rng(devices=[]):
            decoder = make(DecoderSetup(config, self.tokenizer, self.decoder_folder or Path(), frozen_dtype))
        if self.decoder_weights is not None:
            try:
                decoder.load_state_dict(self.decoder_weights)
            except RuntimeError as error:
                raise MridError(
                    f"The model's weights do not fit its decoder, '{config.decoder}'. It was trained with another "
                    "version of that decoder's code. Use that version, or train it again."
                ) from error
        if self.network.text.recompute:
            decoder.recompute_activations()
        return decoder

    def load_image_encoder(self) -> ImageEncoder:
        if not self.image_encoder_folder.is_dir():
            raise MridError(f"The model is damaged: {self.image_encoder_folder} is missing. Copy or train it again.")
        try:
            return ImageEncoder.load_saved(self.image_encoder_folder)
        except UnknownBackboneError:
            raise
        except MridError as error:
            folder = self.image_encoder_folder
            raise MridError(f"The model is damaged: {folder} does not load. Copy or train it again.") from error


def part_of(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): one for name, one in weights.items() if name.startswith(prefix)}


def _checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _verify(folder: Path, checksums: dict[str, str]) -> None:
    # Looked up among the folder's own files, so that a stranger's configuration cannot name one elsewhere.
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*")}
    for name, checksum in checksums.items():
        if name not in files or _checksum(files[name]) != checksum:
            fault = "is not the file that was saved" if name in files else "is missing"
            raise MridError(f"The model is damaged: {folder / name} {fault}. Copy or train it again.")
