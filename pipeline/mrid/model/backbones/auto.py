"""Whatever else `transformers` offers as a backbone, such as ConvNeXt, Swin or BiT. The film's vector is the mean."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from mrid.errors import MridError
from mrid.model.backbones.base import Backbone
from mrid.model.pretrained import check_layers, load_weights

# A backbone may end in a norm of its own, which a classifier's checkpoint lacks. It starts with no scale or shift.
OWN_NORMS = "hidden_states_norms."
STAGE_COUNTS = ("num_stages", "num_encoder_blocks", "num_hidden_layers")
USUAL_SIDE = 224


class AutoBackbone(Backbone):
    description = "another backbone of transformers such as ConvNeXt or Swin"
    # The rate at which ConvNeXt's authors fine-tune it. On films, a Swin gained at this one and lost at ten times it.
    max_learning_rate = 1e-4

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.channels = model.eval(), getattr(model.config, "num_channels", 3)
        # The families share no way of stating these.
        _, self.width, _, cells = self._probe().shape
        self.stride = _native_side(model.config) // cells

    @classmethod
    def accepts(cls, config: dict[str, Any]) -> bool:
        from transformers.models.auto.modeling_auto import MODEL_FOR_BACKBONE_MAPPING_NAMES

        # timm's would fetch its weights again whenever a bundle is opened.
        return config.get("model_type") in MODEL_FOR_BACKBONE_MAPPING_NAMES.keys() - {"timm_backbone"}

    @classmethod
    def load(cls, name: str, layers: int | None) -> Self:
        import transformers

        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        stages = [stage for stage in config.stage_names if stage != "stem"]
        check_layers(name, layers or 0, len(stages))
        config.out_features = [stages[layers - 1] if layers else config.out_features[-1]]
        # The library's own AutoBackbone asks the hub about the name, even if it is a folder's.
        model_class = transformers.MODEL_FOR_BACKBONE_MAPPING[type(config)]
        whole = cls(load_weights(model_class, name, OWN_NORMS, config=config)[0])
        if layers and layers < len(stages):
            # The later stages would be computed for nothing. A few families cannot be built without them, and the
            # grid is the same either way.
            with suppress(Exception):
                cut = cls(_first_stages(whole.model, layers, len(stages)))
                if torch.equal(cut._probe(), whole._probe()):
                    return cut
        return whole

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        [grid] = self.model(pixels).feature_maps
        return grid.mean(dim=(2, 3)), grid

    def verify(self, crop: int) -> None:
        config, cells = self.model.config, crop // self.stride
        refusal = MridError(
            f"model.image_encoder is a {config.model_type}, which does not give {cells} x {cells} patches for an "
            f"images.crop of {crop}. It was made for {_native_side(config)}."
        )
        try:
            grid = self._probe(crop)
        except (RuntimeError, ValueError) as error:
            raise refusal from error
        if grid.shape[2:] != (cells, cells):
            raise refusal

    @torch.no_grad()
    def _probe(self, side: int | None = None) -> Tensor:
        """The grid of a ramp."""
        side = side or _native_side(self.model.config)
        return self(torch.linspace(-1, 1, side**2).view(side, side).expand(1, self.channels, -1, -1))[1]


def _first_stages(model: Any, kept: int, stages: int) -> Any:
    values = {
        key: kept if key in STAGE_COUNTS else one[:kept] if isinstance(one, list) and len(one) == stages else one
        for key, one in model.config.to_dict().items()
        if key not in ("stage_names", "out_indices")
    }
    cut = type(model)(type(model.config).from_dict(values))
    # A classifier's last norm changes its width, but no backbone's output passes through that.
    shapes = {key: weight.shape for key, weight in cut.state_dict().items()}
    cut.load_state_dict({key: one for key, one in model.state_dict().items() if one.shape == shapes.get(key)}, False)
    return cut


def _native_side(config: Any) -> int:
    size = getattr(config, "image_size", None) or USUAL_SIDE
    return size if isinstance(size, int) else size[0]
