from mrid.params.schema import DataParams
from mrid.workspace import Workspace
from tests.projects import run_stages
from tests.settings import all_params, phantom_params


def test_the_phantom_is_drawn_only_when_it_is_the_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_stages("phantom", all_params(phantom=phantom_params(patients=3)))
    assert len(list(Workspace.phantom.rglob("*.jpg"))) == 21
    assert "no real patient" in Workspace.phantom_note.read_text()
    run_stages("phantom", all_params(data=DataParams(path="/films/manifest.csv")))
    assert list(Workspace.phantom.iterdir()) == [Workspace.phantom_note]
    assert Workspace.phantom_note.read_text().startswith("No phantom was drawn")
