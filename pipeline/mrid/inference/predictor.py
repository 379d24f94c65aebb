"""A loaded bundle at work on prepared films. The pipeline's stages and `mrid predict` both go through it.

Shapes: B studies, N image tokens, F the frozen encoder's width, D width.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from mrid.bundle.bundle import Bundle
from mrid.devices import choose_dtype, to_device
from mrid.images.transforms import center_crop
from mrid.model.beam_search import Search, beam_search
from mrid.model.extensions.clinical_context import NO_CONTEXT, ClinicalContext
from mrid.model.extensions.history import Timing
from mrid.model.extensions.notes import Context
from mrid.model.image_encoder import ImageEncoder
from mrid.model.network import ImageFeatures
from mrid.model.packing import Texts
from mrid.model.prompts import ProgressionPrompts
from mrid.params.model import GenerateParams


class Predictor:
    def __init__(
        self, bundle: Bundle, device: torch.device, params: GenerateParams, encoder: ImageEncoder | None = None
    ) -> None:
        """`encoder` is another predictor's, if their bundles have the same."""
        dtype = choose_dtype(params.precision, device)
        self.bundle, self.device, self.batch_size = bundle, device, params.batch_size
        self.network, self.tokenizer = bundle.network.cast(device, dtype).eval(), bundle.tokenizer
        self.encoder = encoder or bundle.load_image_encoder().cast(device, dtype)
        self.prompts = ProgressionPrompts(self.tokenizer, bundle.vocabulary).to(device)
        self._search = Search(
            start=self.tokenizer.start,
            end=self.tokenizer.end,
            max_tokens=self.network.config.max_tokens,
            beams=params.beams,
            length_penalty=params.length_penalty,
            banned=[token for token in self.tokenizer.special_ids if token != self.tokenizer.end],
        )

    def encode(self, pixels: np.ndarray) -> Tensor:
        """ImageFeatures [B, size, size], as packed or as `read_image` gives them, to features [B, N, F]."""
        images = self.bundle.images
        return self.encoder.encode(pixels, np.tile(center_crop(images), (len(pixels), 1)), images.crop)

    @torch.no_grad()
    def encode_images(
        self,
        current: Sequence[Tensor],
        priors: Sequence[Tensor | None],
        backgrounds: Sequence[ClinicalContext] = (),
        earlier: Mapping[str, Tensor] | None = None,
    ) -> Tensor:
        """Each study's features [N, F], and its prior's or None, to the tokens [B, N, D] that the decoder reads.

        `earlier` has the features of the films that the `backgrounds` name.
        """
        config = self.network.config
        backgrounds = [one.read_by(config) for one in backgrounds] or [NO_CONTEXT] * len(current)
        known = {row: prior for row, prior in enumerate(priors) if prior is not None}
        older = [(earlier or {})[film] for row in known for film, _ in backgrounds[row].earlier]
        features = torch.stack([*current, *known.values(), *older]).split([len(current), len(known), len(older)])
        paired = torch.tensor(list(known), dtype=torch.long, device=self.device)
        timing = to_device(Timing.of([backgrounds[row] for row in known]), self.device) if known else None
        tokens = self.network.encode_images(ImageFeatures(features[0], features[1], paired, features[2], timing)).tokens
        context = Context.of(backgrounds, self.tokenizer, config.max_tokens)
        return self.network.with_context(tokens, to_device(context, self.device))

    def generate(self, visual: Tensor) -> list[str]:
        return [self.tokenizer.decode(ids) for ids in beam_search(self.network.text, visual, self._search)]

    @torch.no_grad()
    def classify(self, visual: Tensor) -> np.ndarray:
        """Probabilities [B, findings, directions]."""
        return self.prompts(self.network.text, visual).exp().cpu().numpy()

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors in IRC's shared space."""
        tokenizer, most = self.tokenizer, self.network.config.max_tokens
        packed = Texts.of([[tokenizer.cls_id, *tokenizer.encode(text, most).ids, tokenizer.end] for text in texts])
        summaries = self.network.text(to_device(packed, self.device), first_only=True)
        return self.network.embed_text(summaries).cpu().numpy()
