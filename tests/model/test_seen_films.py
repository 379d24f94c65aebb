import hashlib
import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from safetensors.torch import save_file

from benchmarks.projects import REAL_DATA
from mrid.bundle.seen_films import EXACT_ONLY, SeenFilms, read_seen_films
from mrid.files import HeldFile
from mrid.images.decode import read_image
from mrid.images.sketches import sketch_films
from mrid.sources.phantom.patient import make_patient


@pytest.fixture(scope="module")
def drawn():
    """The first film of 120 patients. Phantom films are far more alike than real ones."""
    patients = (make_patient(0, index) for index in range(200))
    return [one.draw(one.visits[0], one.visits[0].frontal) for one in patients if one.visits[0].frontal][:120]


def packed(pictures, side=None, quality=95):
    """As `splits_of` and `sketch_films` take them."""
    films = []
    for picture in pictures:
        (picture.resize((side, side)) if side else picture).save(saved := io.BytesIO(), "JPEG", quality=quality)
        films.append(read_image(HeldFile("film", saved.getvalue()), 120))
    return range(len(films)), np.stack(films).__getitem__


def stored(tensors, folder):
    save_file(tensors, folder / "model.safetensors")
    return read_seen_films(folder / "model.safetensors")


@pytest.mark.parametrize(("side", "quality"), [(None, 95), (None, 40), (128, 75), (600, 75)])
def test_copies_are_known_by_their_split_and_other_patients_are_not(drawn, tmp_path, side, quality):
    seen = SeenFilms(sketch_films(*packed(drawn[:40])), sketch_films(*packed(drawn[39:60])))
    seen = stored(seen.as_tensors(), tmp_path)
    assert seen.splits_of(*packed(drawn, side, quality)).tolist() == ["train"] * 40 + ["val"] * 20 + [""] * 60
    assert not seen.cautions


CHANGES = {
    **{turn.name: lambda film, turn=turn: film.transpose(turn) for turn in Image.Transpose},
    "inverted": ImageOps.invert,
    "padded with black": lambda film: ImageOps.expand(film, (22, 0)),
    "padded with white": lambda film: ImageOps.expand(film, (0, 13), "white"),
    "cropped to a square": lambda film: ImageOps.crop(film, (0, 17)),
    "trimmed": lambda film: ImageOps.crop(film, 12),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_changed_copy_is_known_whichever_of_the_two_was_trained_on(drawn, change):
    films, changed = packed(drawn[:20]), packed(map(change, drawn[:20]))
    for trained, scored in ((films, changed), (changed, films)):
        seen = SeenFilms(sketch_films(range(10), trained[1]))
        assert seen.splits_of(*scored).tolist() == ["train"] * 10 + [""] * 10


def test_a_film_that_was_trained_on_many_times_is_still_known(drawn):
    films = _, read = packed(drawn[:2])
    assert SeenFilms(sketch_films([0] * 300, read)).splits_of(*films).tolist() == ["train", ""]


def test_changed_copies_are_found_among_more_sketches_than_are_compared_in_full(drawn):
    others = np.random.default_rng(0).integers(256, size=(20_000, 32), dtype=np.uint8)
    seen = SeenFilms(sketch_films(*packed(drawn[: len(CHANGES)])), others)
    changed = (change(film) for change, film in zip(CHANGES.values(), drawn, strict=False))
    assert seen.splits_of(*packed(changed)).tolist() == ["train"] * len(CHANGES)


def test_a_frame_that_all_films_share_makes_none_a_copy(drawn):
    framed = [ImageOps.expand(picture, (20, 70)) for picture in drawn]
    seen = SeenFilms(sketch_films(*packed(framed[:60])))
    assert seen.splits_of(*packed(framed, 256, 90)).tolist() == ["train"] * 60 + [""] * 60


def test_the_exact_digests_of_format_2_still_work_and_pass_to_a_child(drawn, tmp_path):
    films = ids, read = packed(drawn[:4])
    hashes = [hashlib.blake2b(read([one]).tobytes(), digest_size=8).digest() for one in ids]
    digests = torch.tensor([int.from_bytes(one, "little", signed=True) for one in hashes])
    old = {"train": digests[:1].clone(), "val": digests[1:2].clone(), "is_complete": torch.tensor([True])}
    parent = stored({f"seen_films.{name}": values for name, values in old.items()}, tmp_path)
    assert parent.splits_of(*films).tolist() == ["train", "val", "", ""]
    child = stored((SeenFilms(sketch_films([2], read)) | parent).as_tensors(), tmp_path)
    assert child.splits_of(*films).tolist() == ["train", "val", "train", ""]
    assert parent.cautions == child.cautions == [EXACT_ONLY]


def test_a_sketch_stays_what_bundles_have_stored():
    film = (np.arange(64 * 64).reshape(1, 64, 64) ** 2 % 251).astype(np.uint8)
    assert (
        sketch_films([0], film.__getitem__).tobytes().hex()
        == "a2afd540a7bf3540a53f0ffa5aaf0de958b405eb5f2404595f602ef17b252e89"
    )


def test_real_films_are_known_at_half_their_size_and_cropped():
    if not (folder := REAL_DATA / "openi/images").is_dir():
        pytest.skip("This needs Open-i in $MRID_SHARED/data/openi.")
    films = [Image.open(file).copy() for file in sorted(folder.iterdir())[:200]]
    seen = SeenFilms(sketch_films(*packed(films[:100])))
    assert seen.splits_of(*packed(films, 128, 60)).tolist() == ["train"] * 100 + [""] * 100
    cropped = seen.splits_of(*packed(ImageOps.crop(film, (0, 20)) for film in films)) == "train"
    assert cropped[:100].mean() >= 0.95 and not cropped[100:].any()
