import torch

from mrid.model.feature_basis import FeatureBasis
from mrid.model.image_encoder import ImageEncoder


def test_the_first_change_component_follows_disease_under_far_larger_pose_and_anatomy():
    torch.manual_seed(0)
    disease, pose, anatomy = torch.randn(3, 5, 6)
    severity = torch.randn(400)
    films = severity[:, None, None] * disease + 9 * torch.randn(200).repeat_interleave(2)[:, None, None] * anatomy
    views = films[:, None] + 9 * torch.randn(400, 2, 1, 1) * pose + 0.3 * torch.randn(400, 2, 5, 6)
    basis = FeatureBasis(tokens=5, width=6, local=2, change=1)
    basis.fit_components(views[:, 0])
    basis.fit_changes(views.split(64), torch.arange(400).view(200, 2))
    tokens = basis(views[:, 0])
    found = tokens[::2, 0, 2] - tokens[1::2, 0, 2]
    assert torch.corrcoef(torch.stack([found, severity[::2] - severity[1::2]]))[0, 1].abs() > 0.9
    torch.testing.assert_close(tokens.flatten(0, 1).std(dim=0), torch.ones(3), atol=0.05, rtol=0)


def test_identical_films_give_a_finite_basis():
    basis, views = FeatureBasis(tokens=5, width=6, local=2, change=3), torch.ones(4, 2, 5, 6)
    basis.fit_components(views[:, 0])
    basis.fit_changes([views], torch.zeros(0, 2, dtype=torch.long))
    assert basis(torch.rand(1, 5, 6)).isfinite().all()


def test_pooling_averages_squares_of_patches_and_is_saved(tmp_path):
    ImageEncoder.load("random", pool=2).save(tmp_path)
    crops = torch.rand(1, 64, 64)
    pooled, whole = (ImageEncoder.load(str(tmp_path), pool=pool)(crops)[0] for pool in (None, 1))
    torch.testing.assert_close(pooled[[0, 2]], torch.stack([whole[0], whole[[3, 4, 7, 8]].mean(dim=0)]))
