"""The networks that can serve as the image encoder. To add one, write its file and list it here."""

from mrid.model.backbones.auto import AutoBackbone
from mrid.model.backbones.base import Backbone
from mrid.model.backbones.resnet import ResNet
from mrid.model.backbones.vit import VisionTransformer

# The first that accepts a checkpoint loads it.
BACKBONES: list[type[Backbone]] = [
    ResNet,
    VisionTransformer,
    AutoBackbone,
]
