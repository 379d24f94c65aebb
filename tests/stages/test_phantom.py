from mrid.params.data import DataParams, PhantomParams
from mrid.params.schema import Params
from mrid.project import paths
from stages.phantom import main


def test_the_phantom_is_drawn_only_when_it_is_the_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(Params(phantom=PhantomParams(patients=3)))
    assert len(list(paths.PHANTOM.rglob("*.jpg"))) == 21
    main(Params(data=DataParams(path="/films/manifest.csv")))
    assert [path.name for path in paths.PHANTOM.iterdir()] == ["NOT_DRAWN.txt"]
