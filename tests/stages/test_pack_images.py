import pytest

from mrid.errors import MridError
from mrid.images.store import ImageStore
from mrid.params.schema import DataParams
from mrid.workspace import Workspace
from tests.projects import run_stages
from tests.settings import all_params, image_params
from tests.sources.datasets import draw


def test_a_manifests_images_are_packed_at_the_size_and_under_the_share_in_the_parameters(tmp_path, monkeypatch):
    data, project = tmp_path / "films", tmp_path / "project"
    data.mkdir()
    project.mkdir()
    monkeypatch.chdir(project)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    names = [f"{number}.png" for number in range(4)]
    for name in names:
        draw(data / name)
    (data / names[3]).write_text("not an image")
    (data / "manifest.csv").write_text("patient_id,image,report\n" + "".join(f"{n},{n},Clear.\n" for n in names))

    def params(share):
        return all_params(
            data=DataParams(path=str(data / "manifest.csv"), max_unreadable=share),
            images=image_params(size=20, crop=16),
        )

    run_stages("source", params(0.2))
    with pytest.raises(MridError, match="1 of 4 images cannot be read"):
        run_stages("pack_images", params(0.2))
    run_stages("pack_images", params(0.25))
    assert ImageStore(Workspace.images).read(names[:3]).shape == (3, 20, 20)
    assert names[3] not in ImageStore(Workspace.images)
