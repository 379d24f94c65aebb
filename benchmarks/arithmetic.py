"""The useful floating-point operations of a step: matrix products on real tokens, with no padding or recomputation."""

from collections.abc import Collection, Sequence

from mrid.model.config import NetworkConfig

FORWARD_AND_BACKWARD = 3
VIT_LAYERS, PATCH_PIXELS = 12, 3 * 16 * 16


def step_operations(
    config: NetworkConfig, objectives: Collection[str], lengths: Sequence[int], masked_tokens: float
) -> float:
    """For pairs whose reports have these lengths, [TXT] and [SEP] included. IRM's wrong texts count as average ones."""
    width, image = config.width, len(lengths) * (places := config.image_grid**2 + 1)
    linear = 2 * width**2  # one square matrix on one token
    feed_forward = 4 * width * config.feed_forward_width
    words, word_pairs = sum(lengths), sum(length**2 for length in lengths)

    def text(*, sees_image: bool, causal: bool = False, first_only: bool = False) -> float:
        within = 4 * linear * words + 4 * width * word_pairs / (2 if causal else 1)
        rest = feed_forward + sees_image * (2 * linear + 4 * width * places)
        last = len(lengths) if first_only else words
        return config.text_layers * within + rest * ((config.text_layers - 1) * words + last)

    vit = image * (VIT_LAYERS * (12 * linear + 4 * width * places) + 2 * PATCH_PIXELS * width)
    dual = config.dual_layers * image * (6 * linear + 8 * width * places + feed_forward)
    prior_memory = config.dual_layers * image * 2 * linear
    word_head = linear + 2 * width * config.vocabulary_size

    frozen: float = 2 * vit
    trained: float = dual + prior_memory + config.text_layers * image * 2 * linear
    if {"midm", "irc", "irm"}.intersection(objectives):
        trained += text(sees_image=False)
    if "mrm" in objectives:
        trained += text(sees_image=True) + masked_tokens * word_head
    if "midm" in objectives:
        frozen += vit
        trained += dual + config.dual_layers * (2 * linear * (image + words) + 4 * width * places * words)
        trained += 0.6 * image * linear
    if "irc" in objectives:
        frozen += dual + prior_memory + text(sees_image=False, first_only=True)
    if "irm" in objectives:
        trained += 3 * text(sees_image=True, first_only=True)
    if "rg" in objectives:
        trained += (text(sees_image=True, causal=True) + words * word_head) * (1 - len(lengths) / words)
    return frozen + FORWARD_AND_BACKWARD * trained
