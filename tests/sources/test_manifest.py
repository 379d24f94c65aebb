from datetime import date
from unicodedata import normalize

import pandas as pd
import pytest

from mrid.params.schema import DataParams
from mrid.sources.cohort.pairs import build_pairs
from mrid.sources.manifest import read_manifest
from tests.sources.datasets import MANIFEST, MANIFEST_PRIORS, counted, load, manifest_with, refusal, write_manifest

HEADER, *ROWS = MANIFEST
ROW_NUMBERS = range(2, len(MANIFEST) + 1)


def respelled(column, spell):
    return manifest_with(*((row, column, spell(MANIFEST[row - 1][HEADER.index(column)])) for row in ROW_NUMBERS))


def dated(spelling):
    return respelled("date", lambda day: date.fromisoformat(day).strftime(spelling))


def with_column(name, cells):
    return manifest_with(*((row, name, cell) for row, cell in zip(ROW_NUMBERS, cells, strict=True)))


def renamed(**names):
    return [[names.get(name, name) for name in HEADER], *ROWS]


def assert_same_as_clean(path, **data):
    source, clean = load(path, **data).source, load(write_manifest(path.parent, name="clean.csv")).source
    pd.testing.assert_frame_equal(source.images, clean.images)
    pd.testing.assert_frame_equal(source.reports.table, clean.reports.table)


def test_a_manifest_gives_pairs_in_time_order_and_ids_as_typed(tmp_path, run):
    outputs = run(write_manifest(tmp_path))
    assert outputs.priors == MANIFEST_PRIORS
    assert dict(outputs.pairs[["patient_id", "split"]].to_numpy()) == {"007": "train", "7": "val", "024e7871": "test"}
    assert outputs.pairs.set_index("study_id").loc["b", ["image_id", "gap_days"]].tolist() == ["films/2.png", 20]
    assert outputs.reports.set_index("study_id").loc["b", "text"] == "The effusion has increased."
    assert counted(outputs.cohort["excluded_images"]) == {"lateral_or_other_view": 1}


VARIANTS = {
    "semicolons": (MANIFEST, {"delimiter": ";"}),
    "tabs in UTF-16": (MANIFEST, {"delimiter": "\t", "encoding": "utf-16"}),
    "byte-order mark": (MANIFEST, {"encoding": "utf-8-sig"}),
    "Windows encoding": (MANIFEST, {"encoding": "cp1252"}),
    "Unix line ends": (MANIFEST, {"lineterminator": "\n"}),
    "spaced headers": ([[name.replace("_", " ").title() for name in HEADER], *ROWS], {}),
    "title and empty rows": ([["Chest films"], [], HEADER, *ROWS[:3], [""] * 7, *ROWS[3:]], {}),
    "rows reversed and repeated": ([HEADER, *ROWS[::-1], ROWS[0]], {}),
    "Windows paths": (respelled("image", lambda path: ".\\" + path.replace("/", "\\")), {}),
    "day first": (dated("%d.%m.%Y"), {}),
    "month first": (dated("%m/%d/%Y"), {}),
    "month names": (dated("%d %B %Y"), {}),
    "split spellings": (respelled("split", {"train": "Training", "val": "validate", "test": "TEST"}.get), {}),
    "accents as macOS stores them": (respelled("report", lambda text: normalize("NFD", text)), {}),
    "NA for blank": (manifest_with((4, "report", "NA"), (4, "split", "NA")), {}),
    "day_offset all NA": (with_column("day_offset", ["NA"] * 8), {}),
    "DICOM's names": (renamed(view="ViewPosition", date="StudyDate", split="Set"), {}),
    "a database's names": (renamed(view="view_position", date="exam_date", split="data_split"), {}),
    "a blank view beside a filled one": ([["view", *renamed(view="Projection")[0]], *(["", *row] for row in ROWS)], {}),
    "named like one of MIMIC's": (MANIFEST, {"name": "mimic-cxr-subset.csv"}),
}


@pytest.mark.parametrize(("rows", "saved_as"), VARIANTS.values(), ids=VARIANTS)
def test_however_it_is_saved_the_cohort_is_the_same(tmp_path, rows, saved_as):
    assert_same_as_clean(write_manifest(tmp_path, rows, **saved_as))


def test_a_workbook_with_real_dates_gives_the_same_cohort(tmp_path):
    write_manifest(tmp_path)
    pd.DataFrame(ROWS, columns=HEADER).astype({"date": "datetime64[s]"}).to_excel(tmp_path / "m.xlsx", index=False)
    assert_same_as_clean(tmp_path / "m.xlsx")


def test_dates_that_could_be_read_two_ways_need_the_setting(tmp_path, run):
    path = write_manifest(tmp_path, with_column("date", ["01/02/2020", *["02/01/2020"] * 2, *["03/03/2020"] * 5]))
    assert "data.date_order" in refusal(path)
    assert run(path, date_order="month_first").priors["b"] == "c"
    assert run(path, date_order="day_first").priors["c"] == "b"


def test_day_offsets_overrule_dates(tmp_path, run):
    outputs = run(write_manifest(tmp_path, with_column("day_offset", ["10", "2,5", "2,5", "-1", "0", "0", "", "3"])))
    assert outputs.priors == {"a": None, "b": "a", "c": "b", "d": None, "e": None, "f": None, "g": None}
    assert outputs.pairs.set_index("study_id").loc["c", "gap_days"] == 7.5


@pytest.mark.parametrize(("first", "second", "priors"), [("14:30", "9:05", ("e", None)), ("", "9:05", (None, None))])
def test_studies_of_one_day_are_ordered_only_if_all_have_a_time(tmp_path, run, first, second, priors):
    rows = manifest_with((7, "date", "2020-03-14"), (6, "time", first), (7, "time", second))
    found = run(write_manifest(tmp_path, rows)).priors
    assert (found["d"], found["e"]) == priors


def test_the_three_required_columns_are_enough(tmp_path, run):
    outputs = run(write_manifest(tmp_path, manifest_with(without=["study_id", "date", "view", "split"])).parent)
    assert outputs.priors == {f"films/{number}.png": None for number in (1, 2, 4, 5, 6, 7, 8)}
    assert set(outputs.pairs["split"]) == {"train", "val", "test"}
    assert counted(outputs.cohort["notes"]) == {"views_assumed_frontal": 8}
    assert counted(outputs.cohort["excluded_studies"]) == {"no_report": 1}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (manifest_with(without=["report"]), "no column named `report`"),
        ([HEADER], "no rows"),
        (respelled("report", lambda _: ""), "every report is blank"),
        (respelled("view", lambda _: "lateral"), "No image has a frontal view"),
        (respelled("split", lambda _: "train"), "No study in the val split"),
        (manifest_with((2, "patient_id", "NA")), "patient_id is blank or NA in row 2"),
        (manifest_with((2, "image", "")), "image is blank in row 2"),
        (manifest_with((2, "image", "films/2.png")), "same image is listed with different details in rows 2, 3"),
        (manifest_with((6, "study_id", "c"), (6, "date", "2020-01-05")), "several patients in rows 2, 6"),
        (manifest_with((4, "report", "Another.")), "different reports in rows 3, 4"),
        (manifest_with((4, "date", "2020-01-27")), "a day or more apart in rows 3, 4"),
        (manifest_with((2, "report", "word " * 10_001)), "report in row 2 is over the limit of 20,000"),
        (manifest_with((2, "day_offset", "1,250")), "day_offset in row 2 is not a plain number"),
        (manifest_with((2, "split", "test")), "two splits (rows 2, 3)"),
        (renamed(view="Lagerung"), "no column gives the view, but `lagerung` seems to hold it"),
        (renamed(date="Taken on"), "no column gives the date, but `taken_on` seems to hold it"),
        (
            manifest_with((2, "series", "XR Chest PA"), (4, "series", "XR Chest Lat"), without=["view"]),
            "`series` seems",
        ),
        (manifest_with((2, "is_test", "False"), (8, "is_test", "True"), without=["split"]), "`is_test` seems to mark"),
        (renamed(split="Group"), "no column gives the split, but `group` seems to hold it"),
        (manifest_with((2, "set", "val"), (2, "subset", "test"), without=["split"]), "`set` and `subset` could each"),
        (manifest_with((4, "study_id", "B")), "study_id in rows 3, 4 differs only in case"),
        (manifest_with((2, "split", "fold 1")), "split in row 2 is not train, val or test"),
        (manifest_with((8, "split", ""), (9, "split", "")), "split is blank in rows 8, 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_rows(tmp_path, rows, expected):
    assert expected in refusal(write_manifest(tmp_path, rows))


def test_columns_that_hold_something_else_are_still_ignored(tmp_path):
    others = [(row, name, cell) for row in ROW_NUMBERS for name, cell in (("set", "A"), ("born", "1950-03-14"))]
    rows = manifest_with(*others, (2, "note", "PA line in place"), without=["date", "view", "split"])
    assert load(write_manifest(tmp_path, rows)).found.studies == 7


def test_all_faults_are_listed_at_once_and_no_report_is_quoted(tmp_path):
    secret = "Mrs Example has a large effusion"
    rows = manifest_with((2, "patient_id", ""), (5, "date", secret), (6, "split", secret), (9, "image", secret))
    message = refusal(write_manifest(tmp_path, rows), reports="reports.zip")
    assert message.startswith("The data has 5 problems:")
    assert f"1 of the 7 images needed are not under {tmp_path}: row 9." in message
    assert "Example" not in message


def test_real_case_notes_give_215_studies_and_64_priors(real_data, run):
    # The collection has four films of one patient twice, under two ids and as different files.
    outputs = run(real_data / "covid-cxr-notes/manifest.csv")
    assert outputs.cohort["notes"]["patients_moved_to_the_split_of_a_shared_film"] == 1
    assert outputs.pairs.query("patient_id in ['c97', 'c178']")["split"].nunique() == 1
    assert (len(outputs.pairs), outputs.pairs["prior_study_id"].count()) == (215, 64)
    assert counted(outputs.cohort["priors_withheld"]) == {"order_unknown": 4, "patient_has_an_undated_study": 3}
    assert outputs.pairs.groupby("patient_id")["split"].nunique().tolist() == [1] * 129


def test_real_series_with_no_text_are_read_for_prediction_only(real_data):
    path = real_data / "hannover-covid-cxr/manifest.csv"
    assert "every report is blank" in refusal(path)
    images = read_manifest(path, DataParams(), need_reports=False).images
    assert (len(images), images["patient_id"].nunique()) == (243, 71)
    assert "024e7871" in set(images["patient_id"])
    table = pd.read_csv(path, dtype={"patient_id": str, "study_id": str})
    after_first_day = table["day_offset"] > table.groupby("patient_id")["day_offset"].transform("min")
    pairs = build_pairs(images, images["image_id"], images["study_id"]).dropna()
    assert set(pairs["study_id"]) == set(table.loc[after_first_day, "study_id"])
