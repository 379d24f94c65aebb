import csv
import io
import os
import subprocess
from collections import Counter

import openpyxl
import pytest
from pydicom import uid

from mrid.cli.manifest import manifest
from mrid.errors import MridError
from mrid.images.pixels import DAMAGED
from mrid.params.schema import DataParams
from mrid.sources.export import headers, matching, studies, versions
from mrid.sources.export.manifest import UNLISTABLE
from mrid.sources.manifest import read_manifest
from mrid.text.sections import MAX_REPORT_CHARACTERS, free_sections
from tests.hospital import Hospital, study


@pytest.fixture
def hospital(tmp_path):
    return Hospital(tmp_path)


def cut(path, size):
    os.truncate(path, size if size > 0 else path.stat().st_size + size)


def test_a_manifest_that_trains_as_it_is_and_a_terminal_that_names_nobody(hospital, capsys):
    hospital.film("Doe/a/IM1", "0041", **study(1))
    hospital.film("Doe/a/IM2", "", ViewPosition="LL", **study(1))
    hospital.film("Doe/b.jpg", "0042", ViewPosition="AP", StudyDate="20240504", StudyTime="1430")
    hospital.film("Roe/IM1", "0043", patient="7")
    table = hospital.run(["Accession", "Report Text"], ["0041", "Effusion."], ["0042", "=Larger."], ["0099", "Edema."])
    assert table.to_numpy().tolist() == [
        ["007", "0041", "2024-05-01", "09:15:00", "PA", "../dicom/Doe/a/IM1", "Effusion."],
        ["007", "0041", "2024-05-01", "09:15:00", "LL", "../dicom/Doe/a/IM2", "Effusion."],
        ["007", "0042", "2024-05-04", "14:30:00", "AP", "../dicom/Doe/b.jpg", "=Larger."],
        ["7", "0043", "2024-03-04", "09:15:00", "PA", "../dicom/Roe/IM1", ""],
    ]
    assert read_manifest(hospital.output, DataParams()).images["view"].tolist() == ["pa", "other", "ap", "pa"]
    assert '"\'=Larger."' in hospital.output.read_text()
    assert hospital.reasons("film listed with no report") == {"Roe/IM1": matching.NO_ROW}
    assert hospital.reasons("row left out") == {"4": matching.NO_FILE}
    said = capsys.readouterr().err.replace(str(hospital.output.parent), "")
    assert "4 films of 3 studies and 2 patients. 3 studies have a frontal film, and 2 of those have a report" in said
    assert f"1  {matching.NO_FILE}" in said
    assert not any(private in said for private in ("Doe", "Roe", "004", "0099", "007", "Effusion", "Edema"))


def test_every_file_is_listed_or_counted_with_its_reason(hospital):
    folder = hospital.dicom
    kept = hospital.film("a/kept", "1")
    hospital.film("a/compressed", "2", syntax=uid.JPEGBaseline8Bit, side=300)
    hospital.film("a/deflated", "3", syntax=uid.DeflatedExplicitVRLittleEndian, side=300)
    (folder / "copy").write_bytes(kept.read_bytes())
    (folder / "a/loop").symlink_to(folder)
    (folder / "0-shortcut").symlink_to(folder / "a")
    (folder / "broken").symlink_to("nowhere")
    (folder / "README.txt").write_text("Exported for research")
    (folder / "more.zip").write_bytes(b"PK\x03\x04")
    (folder / "empty").touch()
    os.mkfifo(folder / "pipe")
    no_image = {"PixelData": None, "Rows": None}
    hospital.film("DICOMDIR", None, SOPClassUID=uid.MediaStorageDirectoryStorage, **no_image)
    hospital.film("sr", "1", SOPClassUID=uid.BasicTextSRStorage, Modality="SR", **no_image)
    hospital.film("ct", "4", Modality="CT")
    hospital.film("knee", "5", BodyPartExamined="KNEE", ViewPosition="LL")
    hospital.film("hand", "6", BodyPartExamined=None, StudyDescription="XR hand left")
    hospital.film("frames", "7", NumberOfFrames=2)
    hospital.film("nobody", "8", patient="ANONYMOUS")
    hospital.film("back\\slash", "9")
    cut(hospital.film("cut header", "10"), 400)
    cut(hospital.film("cut pixels", "11", side=300), -2)
    cut(hospital.film("cut compressed", "12", syntax=uid.JPEGBaseline8Bit, side=300), -100)

    assert sorted(hospital.run().index) == ["a/compressed", "a/deflated", "a/kept"]
    assert hospital.reasons("file left out") == {
        **dict.fromkeys(["cut header", "cut pixels", "cut compressed"], DAMAGED),
        **dict.fromkeys(["a/loop", "0-shortcut"], headers.SEEN_FOLDER),
        **dict.fromkeys(["DICOMDIR", "sr"], headers.NOT_AN_IMAGE),
        "copy": studies.COPY,
        "broken": "the file does not exist",
        "README.txt": headers.NOT_DICOM,
        "more.zip": headers.ARCHIVE,
        "empty": "the file is empty; copy or download it again",
        "pipe": "it is not a file",
        "ct": "its tag Modality shows that it is not a radiograph",
        "knee": "its tag BodyPartExamined names a body part that is not known to be the chest",
        "hand": headers.DESCRIBED_AS_OTHER,
        "frames": headers.SEVERAL_FRAMES,
        "nobody": headers.NO_PATIENT,
        "back\\slash": UNLISTABLE,
    }


def test_a_view_that_is_blank_comes_from_other_tags_or_from_being_the_only_candidate(hospital):
    blank = {"ViewPosition": ""}
    hospital.film("named", "1", SeriesDescription="Chest AP supine", **blank)
    hospital.film("facing", "2", SeriesDescription="PA and lateral", PatientOrientation=["L", "F"], **blank, **study(2))
    hospital.film("side", "2", SeriesDescription="PA and lateral", PatientOrientation=["A", "F"], **blank, **study(2))
    hospital.film("form", "2", **blank, **study(2))
    hospital.film("alone", "3", ViewPosition="PORTABLE")
    hospital.film("either", "4", **blank, **study(4))
    hospital.film("or", "4", **blank, **study(4))
    hospital.film("lordotic", "5", ViewPosition="AP LORDOTIC")
    assert hospital.run()["view"].to_dict() == {
        "named": "AP",
        "facing": "frontal",
        "side": "other",
        "form": "",
        "alone": "frontal",
        "either": "",
        "or": "",
        "lordotic": "other",
    }
    assert hospital.reasons("film listed") == {
        "alone": studies.ASSUMED_FRONTAL,
        **dict.fromkeys(["form", "either", "or"], studies.VIEW_UNKNOWN),
    }


def test_patients_and_dates_that_the_headers_leave_in_doubt(hospital):
    hospital.film("a", "1", patient="P-01", StudyDate="", AcquisitionDate="20200102", AcquisitionTime="0800")
    hospital.film("b", "2", patient="P-01", StudyDate="00010101")
    hospital.film("c", "", patient="p01")
    hospital.film("d", "4", patient="X", PatientBirthDate="19500101")
    hospital.film("e", "5", patient="X", PatientBirthDate="19700101")
    hospital.film("f", "6", patient="Y", **study(6))
    hospital.film("g", "6", patient="Z", **study(6))
    assert hospital.run()[["patient_id", "study_id", "date", "time"]].to_numpy().tolist() == [
        ["P-01", "2", "", ""],
        ["P-01", "1", "2020-01-02", "08:00:00"],
        ["P-01", "1.2.3", "2024-03-03", "09:15:00"],
    ]
    assert hospital.reasons("film listed") == {"a": studies.OTHER_DATE, "b": studies.UNDATED, "c": studies.RESPELLED}
    left_out = dict.fromkeys("de", studies.TWO_PEOPLE) | dict.fromkeys("fg", studies.TWO_PATIENTS)
    assert hospital.reasons("file left out") == left_out


def test_a_workbook_that_holds_accession_numbers_as_numbers(hospital):
    for name, accession in {"a": "0041", "b": "0042", "c": "42", "d": "1234567890123456", "e": "043"}.items():
        hospital.film(name, accession)
    hospital.film("ct", "0043", Modality="CT")
    workbook = openpyxl.Workbook()
    for row in (["Accession", "Report"], [41, "A."], [42, "B or C."], [1234567890123456, "D."], [43, "E or CT."]):
        workbook.active.append(row)
    workbook.save(hospital.sheet)
    assert hospital.run()["report"].to_dict() == {"a": "A.", "b": "", "c": "", "d": "", "e": ""}
    assert hospital.reasons("row used") == {"2": matching.LOOSELY}
    assert hospital.reasons("row left out") == {"3": matching.AMBIGUOUS, "4": matching.ROUNDED, "5": matching.AMBIGUOUS}

    table = hospital.run(["Accession", "Report"], ["0042", "B."], ["42", "C."], ["41", "A."], ["0041", "Truly A."])
    assert table["report"].to_dict() == {"a": "Truly A.", "b": "B.", "c": "C.", "d": "", "e": ""}


def test_an_accession_number_on_several_studies_gets_a_report_only_where_that_is_certain(hospital):
    hospital.film("pa", "1", **study(1))
    hospital.film("lateral", "1", ViewPosition="LL", **study(1, "092000") | {"StudyInstanceUID": "1.4"})
    hospital.film("monday", "2")
    hospital.film("tuesday", "2")
    hospital.film("mine", "3", patient="A")
    hospital.film("yours", "3", patient="B")
    hospital.film("misfiled", "4", patient="C")
    rows = [["1", "One.", "7"], ["2", "Two.", "7"], ["3", "Three.", "B"], ["4", "Four.", "D"], ["", "Five.", "7"]]

    table = hospital.run(["Accession", "Report", "Ward"], *rows)
    assert table["report"][table["report"] != ""].to_dict() == {"pa": "One.", "lateral": "One.", "misfiled": "Four."}
    assert table["study_id"].tolist() == ["1.2.3", "1.2.4", "1", "1", "1.2.5", "1.2.6", "4"]
    assert hospital.reasons("row left out") == {"3": matching.SHARED, "4": matching.SHARED, "6": matching.NO_ACCESSION}

    table = hospital.run(["Accession", "Report", "MRN"], *rows)
    assert table["report"][table["report"] != ""].to_dict() == {"pa": "One.", "lateral": "One.", "yours": "Three."}
    assert hospital.reasons("row left out")["5"] == matching.ANOTHER_PATIENT

    table = hospital.run(["Accession", "Report", "MRN"], ["1", "One.", "900"], ["4", "Four.", "901"])
    assert table["report"]["misfiled"] == "Four."
    assert hospital.reasons("row used") == dict.fromkeys("23", matching.OTHER_IDS)


JOINED, REPEATED, DRAFT = versions.JOINED, versions.REPEATED, versions.DRAFT
SHEETS = {
    "sections": ("Findings,Impression\nLeft effusion.,IMPRESSION: Larger.", "Left effusion. Larger.", []),
    "findings alone": ("Findings\nNo pneumothorax", "No pneumothorax.", []),
    "impression alone": ("Findings,Conclusion\nNULL,Normal.", "Normal.", []),
    "history": ("Narrative,Impression\nHistory: Cough. Findings: Edema.,Worse.", "Edema. Worse.", []),
    "impression twice": ("Report,Impression\nFindings: Edema. Impression: Worse.,Worse.", "Edema. Worse.", []),
    "impression's words": ("Report,Impression\nNo left effusion.,effusion.", "No left effusion. effusion.", []),
    "lines": ("Line,Text\n10.0,effusion.\n9,No pneumothorax or", "No pneumothorax or effusion.", [JOINED] * 2),
    "both, in lines": ("Seq,Findings,Impression\n1,Gas.,New.\n2,Mass.,New.", "Gas. Mass. New.", [JOINED] * 2),
    "addendum": ("Report\nADDENDUM: Small pneumothorax.\nEdema.", "Edema. Small pneumothorax.", [JOINED] * 2),
    "by status": ("Status,Report\nAddendum,Mass.\nFinal,Edema.", "Edema. Mass.", [JOINED] * 2),
    "both": ("Findings,Impression\nEdema.,Worse.\nAddendum: Mass.,", "Edema. Worse. Mass.", [JOINED] * 2),
    "reissued": ("Report\nEdema.\nEdema. Addendum: Mass.", "Edema. Mass.", [REPEATED]),
    "repeated": ("Report\nEdema.\nEdema.", "Edema.", [REPEATED]),
    "drafts": ("Status,Report\nPrelim,Mass.\nFinal,Edema.\nCancelled,Gas.", "Edema.", [DRAFT, versions.WITHDRAWN]),
    "conflict": ("Report\nEdema\nEdema has resolved.", None, [versions.CONFLICTING] * 2),
    "too long": ("Report\n" + "x" * (MAX_REPORT_CHARACTERS + 1), None, [versions.TOO_LONG]),
}  # fmt: skip


@pytest.mark.parametrize(("sheet", "learnt", "reasons"), SHEETS.values(), ids=SHEETS)
def test_the_text_that_is_learnt_from_a_studys_columns_and_rows(hospital, sheet, learnt, reasons):
    hospital.film("film", "1")
    hospital.film("other", "2")
    names, *rows = csv.reader(io.StringIO(sheet))
    other = ["Final" if name == "Status" else cell for name, cell in zip(names, rows[0][:-1], strict=False)]
    table = hospital.run(["Accession", *names], *(["1", *row] for row in rows), ["2", *other, "Clear lungs."])
    assert "findings" not in table
    assert free_sections(table["report"]["film"]).text == learnt
    assert Counter(hospital.details().query("row != ''")["reason"]) == Counter(reasons)


def test_a_column_of_labels_stays_one_and_a_film_with_no_row_is_not_taken_for_normal(hospital):
    for accession in "1234":
        hospital.film(accession, accession)
    table = hospital.run(["Accession", "Findings"], ["1", "Edema|Pleural effusion"], ["2", ""], ["3", "N/A"])
    assert table["findings"].tolist() == ["Edema|Pleural effusion", "", "N/A", "NA"]
    assert "report" not in table
    assert read_manifest(hospital.output, DataParams()).reports.table["study_id"].tolist() == ["1", "2"]


def test_a_column_of_labels_with_a_stray_sentence_is_refused_by_its_row(hospital):
    for accession in "123":
        hospital.film(accession, accession)
    rows = ["1", "Edema"], ["2", "Pneumothorax"], ["3", "The heart is large, and there is no effusion."]
    with pytest.raises(MridError, match=r"lists labels, but row 4 cannot be read as such.*--text findings"):
        hospital.run(["Accession", "Findings"], *rows)


def test_columns_of_other_names_must_be_named_and_a_wrong_key_is_corrected(hospital):
    hospital.film("a", "0041")
    rows = ["Auftrag", "Nr", "Befund", "Beurteilung"], ["5", "41", "Edema.", "Worse."]
    with pytest.raises(MridError, match="Name the column with --text"):
        hospital.run(*rows, key="Nr")
    with pytest.raises(MridError, match="seem to be in the column `nr`"):
        hospital.run(key="Auftrag", text=["Befund"])
    assert not hospital.output.exists()
    assert hospital.run(key="nr", text=["Befund", "Beurteilung"])["report"]["a"] == "Edema.\n\nWorse."


def test_an_export_with_no_frontal_film_is_refused(hospital):
    hospital.film("a", "1", ViewPosition="LL")
    with pytest.raises(MridError, match="No file is a frontal chest film"):
        hospital.run()


def test_a_second_run_replaces_only_a_manifest_that_nobody_has_edited(hospital):
    hospital.film("a", "1")
    hospital.run()
    hospital.film("b", "2")
    assert list(hospital.run().index) == ["a", "b"]
    edited = hospital.output.read_bytes().replace(b'"PA"', b'"AP"').replace(b'"pa"', b'"AP"')
    hospital.output.write_bytes(edited)
    with pytest.raises(MridError, match="has been edited"):
        hospital.run()
    assert hospital.output.read_bytes() == edited and len(list(hospital.output.parent.glob("*.csv"))) == 2

    # Of a manifest that an earlier mrid wrote, or the user, that cannot be told.
    next(hospital.output.parent.glob(".*.sha256")).unlink()
    hospital.run()
    assert hospital.output.with_name("manifest.before-1.csv").read_bytes() == edited != hospital.output.read_bytes()


def test_the_outputs_are_as_private_as_the_films_hidden_from_git_and_never_the_sheet(hospital, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    hospital.film("a", "1").chmod(0o600)
    hospital.run(["Accession", "Report"], ["1", "Edema."])
    assert [file.stat().st_mode & 0o077 for file in hospital.output.parent.iterdir()] == [0, 0, 0]
    seen = subprocess.run(["git", "status", "--porcelain"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert seen == ""

    before = hospital.sheet.read_bytes()
    for sheet in (tmp_path / "reports.csv", tmp_path / "reports.details.csv"):
        sheet.write_bytes(before)
        with pytest.raises(MridError, match="would overwrite the input"):
            manifest(hospital.dicom, tmp_path / "reports.csv", sheet, "Accession")
        assert sheet.read_bytes() == before
