"""Which of a sheet's rows and columns give a study its report."""

import csv
import io
from datetime import datetime, timedelta

import pytest

from mrid.errors import MridError
from mrid.sources.export import matching, versions
from mrid.text.sections import free_sections

VALID = "F|f|U|V|C|AU|LA|P|final|amended|Signed by Dr Roe|F^Final^HL70123|Corrected, final|Auth (Verified)|E-signed|"
INVALID = {
    versions.WITHDRAWN: "W|X|D|entered-in-error|cancelled|Wrong patient|Rejected|Signed by mistake: wrong patient",
    versions.UNFINISHED: "A|I|M|N|O|R|S|DI|DO|IN|IP|PA|registered|partial|modified|Pre-authenticated|Unsigned",
    versions.UNKNOWN_STATUS: "Y|Z|unknown|Not final|3|storniert|?",
    versions.NO_ORIGINAL: "B|appended|Addendum",
}


def test_only_a_status_that_is_known_to_be_valid_gives_a_report(hospital):
    reasons = {status: reason for reason, listed in INVALID.items() for status in listed.split("|")}
    statuses = [*reasons, *VALID.split("|")]
    for number in range(len(statuses)):
        hospital.film(f"{number:02}", f"A{number}", StudyDate="20240101")
    rows = ([f"A{number}", status, "Edema."] for number, status in enumerate(statuses))
    reports = hospital.run(["Accession", "Result Status", "Report"], *rows)["report"].sort_index()
    assert [status for status, text in zip(statuses, reports, strict=True) if text] == VALID.split("|")
    assert {statuses[int(row) - 2]: why for row, why in hospital.reasons("row left out").items()} == reasons
    assert hospital.reasons("row used") == {str(statuses.index("P") + 2): versions.ONLY_A_DRAFT}


WHOLE = "Findings: {0}. Impression: {0}."
SHEETS = {
    "second status": ("Report Status,Order Status,Report\nSigned,Cancelled,Mass.", None),
    "unusual name": ("RIS status,Report\nW,Mass.", None),
    "other statuses": ("Patient Status,Type,Report\nInpatient,X-ray,Mass.", "Mass."),
    "final": ("Status,Report\nF,Mass.\nP,Edema.", "Mass."),
    "draft of a withdrawn report": ("Status,Report\nP,Edema.\nentered-in-error,Mass.", None),
    "history": ("Status,Report\nScheduled,\nDictated,Mass.\nSigned,Mass.", "Mass."),
    "corrected": ("Status,Report\ncorrected,Mass.\nfinal,Edema.", "Mass."),
    "corrected twice": ("Status,Report\nC,Mass.\nC,Edema.", None),
    "appended": ("Status,Report\nfinal,Edema.\nappended,Mass.", "Edema. Mass."),
    "appended, whole": ("Status,Report\nfinal,Edema.\nappended,Edema. Mass.", "Edema. Mass."),
    "withdrawn with its text": ("Status,Report\nentered-in-error,Mass.\nfinal,Mass.", None),
    "withdrawn by a notice": ("Status,Report\nF,Mass.\nW,Please disregard.", None),
    "replaced": ("Status,Report\nF,Mass.\nW,Mass.\nF,Edema.", "Edema."),
    "original cancelled": ("Status,Report\nCancelled,Edema.\nAddendum,Mass.", None),
    "original absent": ("Report\nADDENDUM: Findings discussed with the ward.", None),
    "only the addendum's column": ("Report,Addendum\n,Mass.", None),
    "addendum below": ("Status,Report\nAddended,Edema. Addendum: Mass.", "Edema. Mass."),
    "addendum above": ("Report\nAddendum: Mass. Findings: Edema.", "Edema. Mass."),
    "two versions": ("Seq,Report\n1,Right pneumothorax.\n2,No pneumothorax.", None),
    "two headed versions": (f"Line,Report\n1,{WHOLE.format('Mass')}\n2,{WHOLE.format('Edema')}", None),
    "versions in columns": ("Seq,Findings,Impression\n1,Mass.,Tumour.\n2,Clear.,Normal.", None),
    "versions by status": ("Seq,Status,Report\n1,F,Edema.\n2,C,Mass.", "Mass."),
    "a broken sentence": ("Seq,Report\n1,No mass or\n2,edema.\n3,Gas.", "No mass or edema. Gas."),
    "a section a row": ("Seq,Report\n1,Findings: Mass.\n2,Impression: Tumour.", "Mass. Tumour."),
    "a sentence a line": ("Line,Report\n1,Mass.\n2,Edema.", "Mass. Edema."),
    "one line corrected": ("Line,Status,Report\n1,F,Mass.\n2,F,Edema.\n2,C,No edema.", None),
    "all lines corrected": ("Line,Status,Report\n1,F,Mass.\n2,F,Edema.\n1,C,Mass.\n2,C,Gas.", "Mass. Gas."),
}  # fmt: skip


@pytest.mark.parametrize(("sheet", "learnt"), SHEETS.values(), ids=SHEETS)
def test_the_version_that_stands(hospital, sheet, learnt):
    hospital.film("film", "1")
    hospital.film("other", "2")
    names, *rows = csv.reader(io.StringIO(sheet))
    other = [{"Report": "Clear.", "Findings": "Clear.", "RIS status": "F"}.get(name, "") for name in names]
    table = hospital.run(["Accession", *names], *(["1", *row] for row in rows), ["2", *other])
    assert free_sections(table["report"]["film"]).text == learnt
    assert learnt or len(hospital.reasons("row left out")) == len(rows)


def test_a_column_that_would_be_passed_over_with_its_text_is_refused(hospital):
    hospital.film("a", "1")
    hospital.film("b", "2")
    names, rows = ["Accession", "Report", "Findings", "Impression"], [["1", "", "Mass.", "New."]]
    with pytest.raises(MridError, match=r"`report` and `findings` .* says more in row 2\. .*--text"):
        hospital.run(names, *rows, ["2", "Called the ward.", "Edema.", "Worse."])
    assert free_sections(hospital.run(text=["Findings", "Impression"])["report"]["a"]).text == "Mass. New."
    table = hospital.run(["Accession", "Report", "Result"], ["1", "Mass.", "Abnormal"], ["2", "", "Pending"])
    assert table["report"].tolist() == ["Mass.", ""]


def run_with_accessions(hospital, patients, order, exported=range(12), prefix=""):
    """Row n is about study n, and has the accession number of the study `order[n]`."""
    for number in exported:
        hospital.film(f"{number:02}", f"A{number}", patient=f"{prefix}{patients[number]}")
    rows = ([f"A{other}", patients[number], f"Mass {number}."] for number, other in enumerate(order))
    return hospital.run(["Accession", "MRN", "Report"], *rows)


SLIPPED = [*range(1, 12), 0]


@pytest.mark.parametrize(
    ("patients", "order", "options"),
    [
        ("abcdefghijkl", SLIPPED, {}),
        ("aaaabbbbcccc", SLIPPED, {}),
        ("abcdefghijkl", [*range(9), 10, 11, 99], {}),
        ("abcdefghijkl", SLIPPED, {"exported": (2, 5, 8)}),
        ("abcdefghijkl", range(11, -1, -1), {}),
        ("aaabbbcccddd", SLIPPED, {"prefix": "new-"}),
    ],
    ids=["all", "sorted by patient", "the last rows", "few films", "sorted alone", "new ids"],
)
def test_a_sheet_whose_accession_numbers_have_slipped_is_refused(hospital, patients, order, options):
    with pytest.raises(MridError, match="seems to have slipped"):
        run_with_accessions(hospital, patients, order, **options)
    assert not hospital.output.exists()


def test_two_swapped_rows_cost_only_their_own_reports(hospital):
    table = run_with_accessions(hospital, "abcdefghijkl", [1, 0, *range(2, 12)])
    assert table["report"].tolist() == ["", "", *(f"Mass {number}." for number in range(2, 12))]
    assert hospital.reasons("row left out") == dict.fromkeys("23", matching.ANOTHER_PATIENT)


@pytest.mark.parametrize("prefix", ["", "new-"])
@pytest.mark.parametrize(
    "order", [[*range(6), *range(7, 12), 99], [*range(6), 99, *range(6, 11)]], ids=["upwards", "downwards"]
)
def test_a_slip_past_one_boundary_costs_both_patients_all_their_reports(hospital, order, prefix):
    table = run_with_accessions(hospital, "aabbccdddeee", order, prefix=prefix)
    assert table["report"].tolist() == [*(f"Mass {number}." for number in range(6)), *[""] * 6]
    assert matching.BESIDE_A_SLIP in hospital.reasons("row left out").values()


def test_a_mistyped_record_number_costs_only_its_own_row(hospital):
    for number in range(3):
        hospital.film(str(number), f"A{number}", patient="17")
    table = hospital.run(["Accession", "MRN", "Report"], ["A0", 17, "Mass."], ["A1", 71, "Gas."], ["A2", 17, "Edema."])
    assert table["report"].tolist() == ["Mass.", "", "Edema."]


FAMILIES = ["Abara", "O'Dwyer", "de la Peña", "Lindqvist", "Moreau", "Nakamura"]
DETAILS = {
    "Exam Date": lambda patient, moment: f"{moment:%d/%m/%Y}",
    "Befunddatum": lambda patient, moment: f"{moment + timedelta(days=1):%Y-%m-%d}",
    "StudyDateTime": lambda patient, moment: f"{moment - timedelta(minutes=4):%Y-%m-%dT%H:%M}-05:00",
    "Patient": lambda patient, moment: f"Kim {FAMILIES[patient]}",
    "DOB": lambda patient, moment: f"3/{13 + patient}/1950",
}


def run_with_details(hospital, column, order, hours_apart=500, cell=None, with_ids=False):
    """Six patients have three studies each. Row n is about study n, and has the number of the study `order[n]`."""
    rows = []
    for number, other in enumerate(order):
        patient, moment = number // 3, datetime(2023, 1, 13, 3) + timedelta(hours=hours_apart * number)
        tags = {"PatientName": f"{FAMILIES[patient].upper()}^KIM", "PatientBirthDate": f"195003{13 + patient}"}
        when = {"StudyDate": f"{moment:%Y%m%d}", "StudyTime": f"{moment:%H%M}"}
        hospital.film(f"{number:02}", f"A{number}", patient=f"p{patient}", **tags, **when)
        said = (cell or DETAILS[column])(patient, moment)
        rows.append([f"A{other}", f"p{patient}" * with_ids, said, f"Mass {number}."])
    return hospital.run(["Accession", "MRN", column, "Report"], *rows)["report"].sort_index().tolist()


IN_ORDER = [f"Mass {number}." for number in range(18)]
WITHIN_ONE_PATIENT = [0, 1, 2, 4, 5, 3, *range(6, 18)]


@pytest.mark.parametrize(
    ("column", "order"),
    [
        *((column, [*range(1, 18), 99]) for column in DETAILS),
        *((column, range(17, -1, -1)) for column in ("Exam Date", "Patient", "DOB")),
    ],
)
def test_with_no_record_numbers_another_detail_shows_a_slip(hospital, column, order):
    with pytest.raises(MridError, match="seems to have slipped") as caught:
        run_with_details(hospital, column, order)
    assert "Abara" not in str(caught.value) and not hospital.output.exists()


@pytest.mark.parametrize(("column", "hours_apart"), [("Exam Date", 24), ("Befunddatum", 500), ("StudyDateTime", 1.1)])
def test_a_date_or_a_time_shows_a_slip_within_one_patient(hospital, column, hours_apart):
    with pytest.raises(MridError, match=r"In rows 5, 6 of the sheet.* seems to have slipped"):
        run_with_details(hospital, column, WITHIN_ONE_PATIENT, hours_apart, with_ids=True)


def test_two_rows_swapped_within_one_patient_cost_their_own_reports(hospital):
    assert run_with_details(hospital, "Exam Date", [1, 0, *range(2, 18)], with_ids=True) == ["", "", *IN_ORDER[2:]]
    assert hospital.reasons("row left out") == dict.fromkeys("23", matching.OUT_OF_PLACE)


def test_by_names_a_slip_past_one_boundary_costs_both_patients_all_their_reports(hospital):
    assert run_with_details(hospital, "Patient", [*range(12), *range(13, 18), 99]) == [*IN_ORDER[:12], *[""] * 6]


@pytest.mark.parametrize(
    ("column", "cell", "said"),
    [
        ("Exam Date", None, "checked by date."),
        ("Befunddatum", None, "no patient id, name or"),  # Each report is signed on the day of the next film.
        ("StudyDateTime", None, "checked by date, time."),
        ("Patient", None, "checked by name."),
        ("DOB", None, "checked by date of birth."),
        ("Exam Date", lambda patient, moment: f"{moment - timedelta(days=400):%Y-%m-%d}", "no patient id, name or"),
        ("Radiologist", lambda patient, moment: "Dr Moreau", "no patient id, name or "),
    ],
)
def test_a_sound_sheet_keeps_its_reports_and_is_told_what_bore_it_out(hospital, capsys, column, cell, said):
    assert run_with_details(hospital, column, range(18), 24, cell) == IN_ORDER
    assert said in capsys.readouterr().err


@pytest.mark.parametrize("prefix", ["", "new-"])
@pytest.mark.parametrize(
    ("exam", "status", "prior"),
    [("XR Chest", "F", "none"), ("", "F", "none"), ("XR Knee", "F", ""), ("XR Chest", "cancelled", "")],
)
def test_a_report_with_no_file_leaves_the_next_study_without_a_prior(hospital, exam, status, prior, prefix):
    for day in (1, 5, 9):
        hospital.film(str(day), f"A{day}", patient=f"{prefix}17", StudyDate=f"2024030{day}")
    rows = [[f"A{day}", 17, f"2024-03-0{day}", "XR Chest", "F", "Mass."] for day in (1, 5, 9)]
    names = ["Accession", "MRN", "Exam Date", "Procedure", "Status", "Report"]
    table = hospital.run(names, *rows, ["A3", 17, "2024-03-03", exam, status, "Gas."])
    assert table.reindex(columns=["prior_study_id"], fill_value="")["prior_study_id"].tolist() == ["", prior, ""]
