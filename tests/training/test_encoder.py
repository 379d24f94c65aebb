"""Training the image encoder on the labels that the reports give."""

import numpy as np
import pandas as pd
import pytest
import torch

from mrid.bundle.schema import ImageConfig
from mrid.errors import MridError
from mrid.findings.calibration import calibrate, score_films
from mrid.findings.heads import FindingHeads
from mrid.findings.labels import StateTable, choose_heads, read_states, state_table
from mrid.findings.states import SIDES
from mrid.findings.training import UNLABELED, FindingTask, LabeledFilms, encoder_train_params
from mrid.images.transforms import flatten_shading
from mrid.model.image_encoder import ImageEncoder
from mrid.project.settings import preset_params
from mrid.text.labeler import RuleLabeler
from mrid.training.checkpoint import Checkpoint
from mrid.training.loop import Trainer
from tests.tiny import ALONE

LABELER = RuleLabeler()
IMAGES = ImageConfig(size=34, crop=32, rotation=1)


def cohort(patients, seed):
    """Two films each. An effusion is a bright square, whose size is in the film's name."""
    random, rows = np.random.default_rng(seed), []
    for patient in range(patients):
        side, (before, now) = random.choice(["left", "right"]), random.integers(3, size=2)
        change = ("is unchanged", "has increased", "has decreased" if now else "has resolved")[np.sign(now - before)]
        first, second = (f"{seed} {patient} {visit} {side} {size}" for visit, size in enumerate((before, now)))
        rows.append((first, None, f"There is a {side} effusion." if before else "No effusion."))
        rows.append((second, first, f"The {side} effusion {change}." if before or now else "No effusion."))
    return pd.DataFrame(rows, columns=["image_id", "prior_image_id", "text"])


class Squares:
    def read(self, image_ids):
        films = []
        for *_, side, size in map(str.split, image_ids):
            film = np.full((34, 34), 60, dtype=np.uint8)
            film[4 : 4 + 13 * int(size), 3:13] = 220
            films.append(film[:, ::-1] if side == "left" else film)
        return np.stack(films)


def labeled(studies, heads=None):
    stated = read_states(studies, LABELER)
    table = state_table(studies, stated, stated)
    heads = heads or choose_heads(table, len(studies), LABELER.observations.clinical)
    return LabeledFilms.of(studies, StateTable(table, heads), heads), heads


def tiny_resnet(folder):
    from transformers import ResNetConfig, ResNetModel

    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic")
    ResNetModel(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"image_mean": [0.5], "image_std": [0.25]}')
    return str(folder)


@pytest.mark.parametrize(
    ("backbone", "mirror"), [(tiny_resnet, True), (lambda folder: "random", False)], ids=["mirrored resnet", "vit"]
)
def test_it_learns_presence_side_and_direction_from_reports(backbone, mirror, tmp_path):
    accuracies = train_on_squares(backbone(tmp_path), mirror, tmp_path)
    assert min(accuracies.values()) > 0.9, accuracies


def train_on_squares(backbone, mirror, tmp_path, distributed=ALONE, precision="fp32"):
    """The heads' accuracies on unseen patients."""
    torch.manual_seed(0)
    (training, config), encoder = labeled(cohort(120, 0)), ImageEncoder.load(backbone, 1)
    assert config.with_side == config.with_stable == ("pleural_effusion",)
    heads = FindingHeads(config, encoder.backbone.width)
    settings = preset_params("demo", {"findings.learning_rate": 0.01, "findings.mirror": mirror}).findings
    task = FindingTask(encoder, heads, training, Squares(), IMAGES, settings)
    Trainer("encoder", task, encoder_train_params(settings, precision), distributed, seed=0).fit(
        150, Checkpoint(tmp_path / "checkpoint.pt", 600)
    )

    unseen = labeled(cohort(60, 1), config)[0]
    scores = score_films(encoder.requires_grad_(False).eval(), unseen, Squares(), IMAGES)
    fitted = {"presence_scale", "threshold", "thresholds", "direction_scale", "stable_offset"}
    assert set(calibrate(heads, unseen, scores)) == fitted
    heads, scores = heads.cpu(), scores.cpu()
    answers = {
        "presence": heads.presence_logits(scores).sigmoid() >= heads.config.threshold,
        "sides": heads.side_logits(scores).argmax(dim=2),
        "directions": heads.direction_logits(scores, scores[unseen.priors]).argmax(dim=2),
    }
    truths = {name: getattr(unseen, name) for name in answers}
    return {name: (answers[name].numpy() == truth)[truth != UNLABELED].mean() for name, truth in truths.items()}


def first_batch(studies, **findings):
    films, config = labeled(studies)
    encoder, settings = ImageEncoder.load("random", 1), preset_params("demo").findings.model_copy(update=findings)
    task = FindingTask(encoder, FindingHeads(config, encoder.backbone.width), films, Squares(), IMAGES, settings)
    return task.batches(list(range(len(films))), seed=0)[0], config.findings.index("pleural_effusion")


def test_a_mirrored_film_has_its_finding_on_the_other_side():
    (plain, effusion), (batch, _) = (first_batch(cohort(40, 0), mirror=mirror) for mirror in (False, True))
    has_side = plain.sides[:, effusion] != UNLABELED
    assert 0.3 < (batch.sides != plain.sides)[has_side, effusion].float().mean() < 0.7
    on_the_films_right = batch.pixels[has_side, 5, -5] > 200
    assert torch.equal(batch.sides[has_side, effusion] == SIDES.index("left"), on_the_films_right)


@pytest.mark.parametrize("zoom", [0, 0.2])
def test_films_are_zoomed_either_way_by_up_to_the_share_asked_for(zoom):
    zooms = first_batch(cohort(40, 0), zoom=zoom)[0].zooms
    assert [zooms.min(), zooms.max()] == pytest.approx([1 - zoom, 1 + zoom], abs=0.02)


def test_smoothing_moves_a_label_towards_those_of_its_own_series():
    # The first film has no report.
    priors, labels = np.array([UNLABELED, 0, 1, 2, 3, UNLABELED]), np.array([[UNLABELED, 1, 0, 1, 1, 0]]).T
    films = LabeledFilms(list("abcdef"), priors, labels, labels, labels)
    assert films.smoothed_presence(0.5)[:, 0].tolist() == [UNLABELED, 0.875, 0.375, 0.875, 0.875, 0]
    assert np.array_equal(films.smoothed_presence(0), labels)
    batch, effusion = first_batch(cohort(40, 0), smoothing=0.5)
    assert set(batch.presence[:, effusion].tolist()) == {0, 0.25, 0.75, 1}


def test_reports_with_too_few_labels_are_refused_with_the_way_round():
    studies = cohort(20, 0).assign(text="Le cœur est de taille normale.")
    with pytest.raises(MridError, match=r"40 training reports give too few labels.*findings.enabled to false"):
        labeled(studies)


def test_a_finding_that_every_film_has_still_gets_a_head():
    assert labeled(cohort(20, 0).assign(text="There is pneumonia."))[1].findings == ("pneumonia",)


def test_an_epoch_has_every_film_once_and_keeps_most_pairs_together():
    names = [f"0 0 {visit} left 1" for visit in range(30)]
    series = pd.DataFrame({"image_id": names, "prior_image_id": [None, *names[:-1]], "text": "Effusion."})
    films = labeled(pd.concat([series, cohort(20, 1)]))[0]
    order = films.shuffled_runs(np.random.default_rng(0), longest=8)
    assert sorted(order) == list(range(70)) and (films.priors[order[1:]] == order[:-1]).sum() >= 45


def test_half_of_the_films_lose_broad_shading_and_keep_their_detail():
    (plain, _), (batch, _) = (first_batch(cohort(40, 0), flatten=flatten) for flatten in (False, True))
    assert 0.3 < (batch.pixels != plain.pixels).flatten(1).any(dim=1).float().mean() < 0.7
    rows, columns = np.indices((64, 64))
    film = (3 * rows + 20 * (columns % 2)).astype(np.uint8)
    flat = flatten_shading(film, 0.95)[16:48, 16:48]
    assert flat[:, 1::2].min() > flat[:, ::2].max() and film[16, 17] < film[47, 16]
