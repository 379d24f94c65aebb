"""A loaded bundle at work on prepared films. The pipeline's stages and `mrid predict` both go through it.

Shapes: B studies, N image tokens, D width.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.devices import choose_dtype, frozen_dtype, to_device
from mrid.findings.decision import PredictedFindings, predict_findings
from mrid.findings.editor import Editor, plain_report
from mrid.findings.states import FindingState
from mrid.images.transforms import center_crop
from mrid.inference.drafts import Report, drop_repeats
from mrid.model.decoders.base import DecoderInputs
from mrid.model.decoders.prompts import ProgressionPrompts
from mrid.model.decoders.search import Search
from mrid.model.image_encoder import Encoded, ImageEncoder
from mrid.model.inputs import FilmOrder, Study
from mrid.model.network import ImageFeatures
from mrid.text.labeler import RuleLabeler


class ComparedStudies(NamedTuple):
    studies: list[Study]  # with the predicted states
    tokens: Tensor  # [B, N, D] I_d
    findings: list[PredictedFindings]


class Predictor:
    allows_unfamiliar = False  # films that are unlike the training films

    def __init__(
        self,
        bundle: Bundle,
        device: torch.device,
        decoding: Decoding,
        encoder: ImageEncoder | None = None,
        editor: Editor | None = None,
    ) -> None:
        """`encoder` is another predictor's, if their bundles have the same. `editor` replaces the bundle's own."""
        dtype = choose_dtype(decoding.precision, device)
        self.bundle, self.device, self.decoding = bundle, device, decoding
        self.network, self.tokenizer = bundle.network.cast(device, dtype).eval(), bundle.tokenizer
        self.encoder = encoder or bundle.load_image_encoder().cast(
            device, frozen_dtype("fp32" if dtype == torch.float32 else "auto", device)
        )
        self.editor = editor or Editor.of(bundle)
        self.decoder = bundle.load_decoder(dtype).for_prediction(device, dtype)
        self.prompts, words = ProgressionPrompts(self.decoder, bundle.vocabulary).to(device), self.decoder.tokenizer
        self._search = Search(
            start=words.start,
            end=words.end,
            max_tokens=self.network.config.max_tokens,
            beams=decoding.beams,
            length_penalty=decoding.length_penalty,
            banned=[token for token in words.special_ids if token != words.end],
        )

    @cached_property
    def labeler(self) -> RuleLabeler:
        return RuleLabeler(self.bundle.lexicon)

    @torch.no_grad()
    def encode(self, pixels: np.ndarray) -> list[Encoded]:
        """Films [B, size, size], as packed or as `read_image` gives them. Each result is one film's."""
        images = self.bundle.images
        return self.encoder.encode(pixels, np.tile(center_crop(images), (len(pixels), 1)), images.crop).unbind()

    @torch.no_grad()
    def compare(self, studies: Sequence[Study], films: Mapping[str, Encoded]) -> ComparedStudies:
        """`films` has every film that the studies name."""
        findings = predict_findings(self.encoder.heads, studies, films)
        studies = [
            study._replace(context=study.context.read_by(self.network.config)).with_states(predicted.states)
            for study, predicted in zip(studies, findings, strict=True)
        ]
        order = FilmOrder.of(studies)
        paired = torch.tensor(order.paired, dtype=torch.long, device=self.device)
        features = torch.stack([films[image_id].features for image_id in order.image_ids])
        conditioning = to_device(self.network.collate(studies, self.tokenizer), self.device)
        visual = self.network.encode_images(ImageFeatures.split(features, len(studies), paired), conditioning)
        return ComparedStudies(studies, visual.tokens, findings)

    def generate(self, compared: ComparedStudies) -> list[Report]:
        def redraft(asked: Sequence[tuple[int, FindingState]]) -> list[Report]:
            studies = [_with_only(compared.studies[row], state) for row, state in asked]
            return self._draft(studies, compared.tokens[[row for row, _ in asked]])

        if self.encoder.heads and self.bundle.record.from_labels:
            return [plain_report(predicted, self.encoder.heads.config) for predicted in compared.findings]
        reports = self._draft(compared.studies, compared.tokens)
        if self.editor:
            self.editor.edit(reports, compared.studies, redraft)
        if self.decoding.unique_sentences:
            for report in reports:
                drop_repeats(report)
        return reports

    @torch.no_grad()
    def classify(self, compared: ComparedStudies) -> np.ndarray:
        """Probabilities [B, findings, directions] of the word after "<finding> is"."""
        pairs = zip(compared.studies, compared.findings, strict=True)
        studies = [study.with_states(predicted.supposing_change()) for study, predicted in pairs]
        return self.prompts(self.decoder, self._decoder_inputs(studies, compared.tokens)).exp().cpu().numpy()

    def progression(self, compared: ComparedStudies) -> list[dict[str, tuple[float, ...]]]:
        """Each prompted finding's directions, as a user is told them: the heads', or else the decoder's."""
        answers = [
            dict(zip(self.prompts.findings, map(tuple, one), strict=True)) for one in self.classify(compared).tolist()
        ]
        if self.bundle.record.heads_give_progression:
            for answer, predicted in zip(answers, compared.findings, strict=True):
                answer |= {name: ways for name, ways in predicted.directions.items() if name in answer}
        return answers

    @torch.no_grad()
    def embed_images(self, compared: ComparedStudies) -> np.ndarray:
        """Unit vectors in IRC's shared space."""
        return self.network.embed_image(compared.tokens).cpu().numpy()

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors in IRC's shared space."""
        summaries = self.network.text(to_device(self.network.read(texts, self.tokenizer), self.device), first_only=True)
        return self.network.embed_text(summaries).cpu().numpy()

    @torch.no_grad()
    def _decoder_inputs(self, studies: Sequence[Study], tokens: Tensor) -> DecoderInputs:
        return self.network.decoder_inputs(
            tokens, to_device(self.network.collate(studies, self.tokenizer), self.device)
        )

    @torch.no_grad()
    def _draft(self, studies: Sequence[Study], tokens: Tensor) -> list[Report]:
        reports, size = [], self.decoding.batch_size
        for start in range(0, len(studies), size):
            inputs = self._decoder_inputs(studies[start : start + size], tokens[start : start + size])
            for ids in self.decoder.generate(inputs, self._search):
                text = self.decoder.tokenizer.decode(ids)
                reports.append(Report(text, truncated=len(ids) == self._search.max_tokens))
        return reports


def _with_only(study: Study, kept: FindingState) -> Study:
    return study.with_states(tuple(one if one == kept else FindingState(one.finding) for one in study.context.states))
