import pandas as pd
import pytest

import mrid
from mrid.files import write_parquet
from mrid.inference import manifest as manifest_module
from mrid.inference.cautions import CUT_SHORT, PRIOR_IS_LATER, TWO_PATIENTS
from mrid.inference.manifest import TIED_PRIOR, UNUSABLE_PRIOR
from tests.use import save_model, write_film


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return mrid.load(save_model(tmp_path_factory.mktemp("manifest") / "model"))


def manifest(folder, text):
    for name in "abcde":
        write_film(folder / f"{name}.png")
    (folder / "films.csv").write_text(text)
    return folder / "films.csv"


@pytest.mark.parametrize("bytes_kept", [1, 1 << 20])
def test_each_study_gets_what_it_would_get_alone_with_its_prior(model, tmp_path, monkeypatch, bytes_kept):
    monkeypatch.setattr(manifest_module, "BYTES_IN_MEMORY", bytes_kept)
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
    assert [str(warning.message) for warning in caught if CUT_SHORT not in str(warning.message)] == [
        "Cannot read 1 of the images (row 3): the file does not exist.",
        "Left out 2 of 5 studies, with no readable frontal film: rows 3, 4.",
        "1 of 5 studies have no date or day_offset, so they were not paired with their patient's other studies.",
    ]


@pytest.mark.parametrize("named", ["", "a.png"])
def test_a_placeholder_date_is_nobodys_prior(model, tmp_path, named):
    with pytest.warns(mrid.MridWarning, match="1 of 2 studies come over 3,653 days after"):
        table = model.predict_manifest(
            manifest(tmp_path, f"patient_id,image,date,prior_study_id\n1,a.png,1900-01-01,\n1,b.png,2020-01-01,{named}")
        )
    assert table["prior_image"].count() == 0


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"PatientID": "2"}, TWO_PATIENTS),
        ({"PatientID": "1", "IssuerOfPatientID": "SOUTH"}, TWO_PATIENTS),
        ({"StudyDate": "20190101"}, PRIOR_IS_LATER),
        ({"ViewPosition": "LL"}, "ViewPosition shows a lateral"),
    ],
)
def test_a_row_that_its_headers_rule_out_is_blank_with_its_reason_and_is_not_scored(model, tmp_path, tags, reason):
    write_film(tmp_path / "x.dcm", PatientID="1", IssuerOfPatientID="NORTH", StudyDate="20200101")
    write_film(tmp_path / "y.dcm", **tags)
    with pytest.warns(mrid.MridWarning, match=r"Left blank: .*\(1 of 2 studies\)"):
        table = model.predict_manifest(manifest(tmp_path, "patient_id,image,day_offset\n1,x.dcm,0\n1,y.dcm,1"))
    good, blank = table.to_dict("records")
    assert good["report"] and not good["refused"]
    assert (blank["image"], blank["report"]) == ("y.dcm", "") and reason in blank["refused"]
    assert pd.isna(blank["edema_stable"])
    scored = mrid.score(table[["study_id"]].assign(report="No edema."), table, meteor=False)["cohort"]
    assert (scored["count"], scored["refused_predictions"]) == (1, 1)


def test_one_of_several_priors_is_marked_and_the_user_can_choose(model, tmp_path):
    def last_row(chosen):
        rows = "1,A,a.png,0,\n1,B,b.png,0,\n2,D,d.png,0,\n1,G,gone.png,1,\n1,E,e.png,9,\n"
        text = f"patient_id,study_id,image,day_offset,prior_study_id\n{rows}1,C,c.png,5,{chosen}"
        return model.predict_manifest(manifest(tmp_path, text)).set_index("study_id").loc["C"]

    by_id, chosen = last_row(""), last_row("A")
    assert by_id["prior_study_id"] == "B" and TIED_PRIOR in by_id["warnings"]
    assert (chosen["prior_image"], chosen["gap_days"]) == ("a.png", 5) and TIED_PRIOR not in chosen["warnings"]
    assert chosen["report"] == model.generate(tmp_path / "c.png", tmp_path / "a.png")
    assert last_row("G")[["report", "refused"]].tolist() == ["", UNUSABLE_PRIOR]
    assert last_row("none")[["prior_image", "refused"]].fillna("").tolist() == ["", ""]
    for wrong, message in (("D", "no other study"), ("C", "no other study"), ("Z", "no other study"), ("E", "later")):
        with pytest.raises(mrid.MridError, match=f"row 7 names .*{message}"):
            last_row(wrong)


def test_studies_that_name_each_other_as_priors_are_refused(model, tmp_path):
    with pytest.raises(mrid.MridError, match="rows 2, 3 goes round in a circle"):
        model.predict_manifest(manifest(tmp_path, "patient_id,study_id,image,prior_study_id\n1,A,a.png,B\n1,B,b.png,A"))


def test_a_model_that_never_compared_gives_no_direction(tmp_path):
    model = mrid.load(save_model(tmp_path / "single", pairs=0))
    with pytest.warns(mrid.MridWarning, match="each film is read alone"):
        table = model.predict_manifest(manifest(tmp_path, "patient_id,image,day_offset\n1,a.png,0\n1,b.png,1"))
    assert table[["prior_image", "edema_stable"]].isna().all(axis=None) and table["report"].all()


def test_a_film_that_goes_after_it_was_read_loses_nothing(model, tmp_path, monkeypatch):
    file, pair = manifest(tmp_path, "patient_id,image,day_offset\n1,a.png,0\n1,b.png,1"), manifest_module.pair_studies
    expected = model.predict_manifest(file)

    def pair_once_the_films_are_gone(*arguments):
        for film in tmp_path.glob("*.png"):
            film.unlink()
        return pair(*arguments)

    monkeypatch.setattr(manifest_module, "BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(manifest_module, "pair_studies", pair_once_the_films_are_gone)
    pd.testing.assert_frame_equal(model.predict_manifest(file), expected)


def test_the_output_keeps_each_split_and_scoring_never_pools_them(model, tmp_path):
    text = "patient_id,image,Set\n1,a.png,training\n2,b.png,test\n3,c.png,test"
    table = model.predict_manifest(manifest(tmp_path, text))
    assert table["split"].tolist() == ["train", "test", "test"]
    references = table[["study_id"]].assign(report="No edema.")
    with pytest.raises(mrid.MridError, match=r"2 in test, 1 in train.*--split"):
        mrid.score(references, table, meteor=False)
    cohort = mrid.score(references, table, meteor=False, split="test")["cohort"]
    assert (cohort["count"], cohort["split"]) == (2, "test")
    assert cohort["truncated_predictions"] == 2
    with pytest.raises(mrid.MridError, match="never pooled"):
        mrid.score(references.assign(Set=["Training set", "test", "test"]), table.drop(columns="split"), meteor=False)


def test_without_a_split_column_the_split_is_that_of_the_models_project(tmp_path):
    (tmp_path / "models").mkdir()
    model = mrid.load(save_model(tmp_path / "models/final"))
    images = {
        "patient_id": ["1", "2", "3"],
        "image_id": ["x/a.png", "b.png", "z.png"],
        "split": ["train", "val", "test"],
    }
    write_parquet(tmp_path / "data/source/studies/images.parquet", pd.DataFrame(images))
    table = model.predict_manifest(manifest(tmp_path, "patient_id,image\n1,a.png\n1,d.png\n2,b.png\n3,c.png"))
    assert table["split"].tolist() == ["train", "train", "val", ""]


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
    assert table["warnings"].str.contains(TIED_PRIOR, regex=False).sum() == 27
    assert (table["gap_days"].dropna() > 0).all()
    assert table["edema_stable"].count() == table["prior_image"].count() > 100
