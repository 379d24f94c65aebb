import shutil
from functools import partial
from pathlib import Path

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file

import mrid
from mrid.files import read_json, write_json
from tests.use import save_model, write_pair


@pytest.fixture
def folder(tmp_path):
    return save_model(tmp_path / "model")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The real client, kept to a cache that starts empty. Gives the options of each request."""
    requests, offline = (
        [],
        partial(huggingface_hub.snapshot_download, cache_dir=tmp_path / "hub", local_files_only=True),
    )

    def download(name, **options):
        requests.append(options)
        return offline(name, **options)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.chdir(tmp_path)
    return requests


def test_a_hub_id_fetches_only_data_files_and_predicts_as_the_folder_does(folder, hub, tmp_path):
    commit, pair = "a" * 40, write_pair(tmp_path)
    shutil.copytree(folder, tmp_path / "hub/models--lab--mrid/snapshots" / commit)
    assert mrid.load("lab/mrid", revision=commit).predict(*pair) == mrid.load(folder).predict(*pair)
    saved = {
        file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.suffix in (".json", ".safetensors")
    }
    (asked,) = [set(request["allow_patterns"]) for request in hub]
    assert saved <= asked and {Path(name).suffix for name in asked} == {".json", ".safetensors", ".toml"}


def test_a_hub_id_that_cannot_be_fetched_is_named(hub):
    with pytest.raises(mrid.MridError, match="'lab/absent' is not a folder, and cannot be fetched"):
        mrid.load("lab/absent")


@pytest.mark.parametrize("name", ["models/final", "runs/typo", "./lab/mrid", "typo", Path("lab/mrid")])
def test_a_missing_folder_is_never_sought_on_the_hub(hub, tmp_path, name):
    (tmp_path / "runs").mkdir()
    with pytest.raises(mrid.MridError, match="is not a model"):
        mrid.load(name)
    assert hub == []


def test_an_image_encoder_with_only_a_pickle_is_refused(folder):
    weights = folder / "image_encoder/model.safetensors"
    torch.save(load_file(weights), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    with pytest.raises(mrid.MridError, match=r"model\.safetensors is missing"):
        mrid.load(folder)


def configure_encoder(folder, settings):
    """As the bundle's maker could, so that no checksum gives it away."""
    for file, changes in (
        (folder / "image_encoder/config.json", settings),
        (folder / "config.json", {"checksums": {}}),
    ):
        write_json(file, read_json(file) | changes)


@pytest.mark.parametrize("key", ["transformers_weights", "quantization_config", "attn_implementation"])
def test_a_configuration_that_points_elsewhere_is_refused(folder, key):
    configure_encoder(folder, {key: "adapter_model.bin"})
    with pytest.raises(mrid.MridError, match=f"has {key}, which would load"):
        mrid.load(folder)


def test_an_adapter_is_refused(folder):
    write_json(folder / "image_encoder/adapter_config.json", {})
    with pytest.raises(mrid.MridError, match=r"has adapter_config\.json"):
        mrid.load(folder)


def test_a_checkpoints_own_code_is_not_run(folder):
    encoder, trace = folder / "image_encoder", folder / "ran"
    (encoder / "own.py").write_text(f"open({str(trace)!r}, 'w').close()")
    own = {"auto_map": {"AutoModel": "own.Model", "AutoConfig": "own.Config"}}
    configure_encoder(folder, own)
    mrid.load(folder)
    assert not trace.exists()


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "preprocessor_config.json"])
def test_a_damaged_image_encoder_gets_one_line(folder, name):
    file = folder / "image_encoder" / name
    file.write_bytes(file.read_bytes()[:20])
    with pytest.raises(mrid.MridError, match=r"\A[^\n]*damaged[^\n]*\Z"):
        mrid.load(folder)
