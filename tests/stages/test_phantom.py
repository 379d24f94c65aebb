from mrid.params.schema import DataParams
from mrid.project import paths
from stages.phantom import main
from tests.settings import all_params, phantom_params


def test_the_phantom_is_drawn_only_when_it_is_the_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(all_params(phantom=phantom_params(patients=3)))
    assert len(list(paths.PHANTOM.rglob("*.jpg"))) == 21
    assert "no real patient" in paths.PHANTOM_NOTE.read_text()
    main(all_params(data=DataParams(path="/films/manifest.csv")))
    assert list(paths.PHANTOM.iterdir()) == [paths.PHANTOM_NOTE]
    assert paths.PHANTOM_NOTE.read_text().startswith("No phantom was drawn")
