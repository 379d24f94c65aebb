import shutil
from collections import namedtuple

import pytest
import torch

from mrid.errors import MridError
from mrid.model.inputs import Study
from mrid.training.features import CachedFeatures, CachedFilm, FeatureCache, write_feature_cache
from tests.tiny import IMAGES, NoiseFilms, tiny_encoder, tiny_features

FILMS = [CachedFilm("a", "1", 3), CachedFilm("b", "1", 3), CachedFilm("c", "2", 1)]


def test_cached_features_are_the_live_ones(tmp_path):
    write_feature_cache(tmp_path, FILMS, NoiseFilms(), tiny_encoder(), IMAGES)
    sources = CachedFeatures(FeatureCache(tmp_path)), tiny_features()
    cached, live = (source.encode(source.load([Study("c"), Study("a", "b")], None)) for source in sources)
    torch.testing.assert_close(cached, live, atol=0.01, rtol=0, check_dtype=False)
    assert len(FeatureCache(tmp_path).read(["a"] * 3, range(3)).unique(dim=0)) == 3


def test_a_cache_too_large_for_the_disk_is_refused_before_it_is_built(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(7 * 10 * 48 * 2 - 1))
    with pytest.raises(MridError, match=r"features\.views"):
        write_feature_cache(tmp_path, FILMS, NoiseFilms(), tiny_encoder(), IMAGES)
    assert not list(tmp_path.iterdir())
