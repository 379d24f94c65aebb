import pytest

import mrid
from mrid.inference import manifest as manifest_module
from mrid.inference.cautions import TWO_PATIENTS
from tests.use import save_model, write_film


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return mrid.load(save_model(tmp_path_factory.mktemp("manifest") / "model"))


def manifest(folder, text):
    for name in "abcde":
        write_film(folder / f"{name}.png")
    (folder / "films.csv").write_text(text)
    return folder / "films.csv"


@pytest.mark.parametrize("bytes_kept", [0, 1 << 20])
def test_each_study_gets_what_it_would_get_alone_with_its_prior(model, tmp_path, monkeypatch, bytes_kept):
    monkeypatch.setattr(manifest_module, "BYTES_KEPT", bytes_kept)
    rows = "patient_id,image,day_offset\n1,a.png,10\n1,b.png,2\n2,c.png,0\n1,d.png,3\n2,e.png,1"
    table = model.predict_manifest(manifest(tmp_path, rows))
    priors = dict(zip(table["image"], table["prior_image"].fillna(""), strict=True))
    assert priors == {"b.png": "", "d.png": "b.png", "a.png": "d.png", "c.png": "", "e.png": "c.png"}
    assert table["report"].nunique() > 2
    for row in table.to_dict("records"):
        prior = priors[row["image"]]
        alone = model.predict(tmp_path / row["image"], tmp_path / prior if prior else None)
        expected = {f"{name}_{way}": value for name, ways in alone.progression.items() for way, value in ways.items()}
        assert row["report"] == alone.report
        assert {column: row[column] for column in expected} == pytest.approx(expected, abs=1e-4)
    assert table["edema_stable"].isna().tolist() == table["prior_image"].isna().tolist()


def test_what_is_left_out_is_counted_and_is_nobodys_prior(model, tmp_path):
    rows = "patient_id,image,day_offset,view\n1,a.png,0,PA\n1,gone.png,1,PA\n1,b.png,2,LL\n1,c.png,3,AP\n1,d.png,,AP"
    with pytest.warns(mrid.MridWarning) as caught:
        table = model.predict_manifest(manifest(tmp_path, rows))
    assert table["prior_image"].fillna("").tolist() == ["", "a.png", ""]
    assert [str(warning.message) for warning in caught] == [
        "Cannot read 1 of the images (row 3): the file does not exist.",
        "Left out 2 of 5 studies, with no readable frontal film: rows 3, 4.",
        "1 of 5 studies have no date or day_offset, so they were not paired with their patient's other studies.",
    ]


def test_a_placeholder_date_is_nobodys_prior(model, tmp_path):
    with pytest.warns(mrid.MridWarning, match="1 of 2 studies come over 3,653 days after"):
        table = model.predict_manifest(
            manifest(tmp_path, "patient_id,image,date\n1,a.png,1900-01-01\n1,b.png,2020-01-01")
        )
    assert table["prior_image"].count() == 0


def test_a_header_warning_is_counted_and_put_in_its_row(model, tmp_path):
    write_film(tmp_path / "x.dcm", PatientID="1")
    write_film(tmp_path / "y.dcm", PatientID="2")
    with pytest.warns(mrid.MridWarning, match=r"two different patients.*\(1 of 2 studies\)"):
        table = model.predict_manifest(manifest(tmp_path, "patient_id,image,day_offset\n1,x.dcm,0\n1,y.dcm,1"))
    assert table["warnings"].tolist() == ["", TWO_PATIENTS]


def test_dates_that_could_be_either_need_their_order(model, tmp_path):
    file = manifest(tmp_path, "patient_id,image,date\n1,a.png,01/02/2024\n1,b.png,02/01/2024")
    with pytest.raises(mrid.MridError, match="Set --date-order to"):
        model.predict_manifest(file)
    for order, prior in (("day_first", "b.png"), ("month_first", "a.png")):
        assert model.predict_manifest(file, date_order=order)["prior_image"].dropna().tolist() == [prior]


def test_nothing_readable_is_an_error_with_the_cause(model, tmp_path):
    with pytest.raises(mrid.MridError, match=r"no study to predict.*does not exist"):
        model.predict_manifest(manifest(tmp_path, "patient_id,image\n1,gone.png"))


def test_every_hannover_film_is_predicted(model, real_data):
    table = model.predict_manifest(real_data / "hannover-covid-cxr/manifest.csv")
    assert len(table) == 243
    assert (table["gap_days"].dropna() > 0).all()
    assert table["edema_stable"].count() == table["prior_image"].count() > 100
