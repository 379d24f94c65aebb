"""From a hospital's export to an external test and a fine-tuned model, by the commands in the docs."""

import re
from pathlib import Path

import pandas as pd
import pytest

from mrid.bundle.bundle import Bundle
from mrid.files import read_json
from tests.cohorts import cohort_rows
from tests.projects import run
from tests.tiny import HEADS
from tests.use import save_model, write_film

PAGE = Path(__file__).parents[2] / "docs/own-data.md"


def commands_from(heading):
    return "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text().partition(heading)[2], re.DOTALL)).splitlines()


def write_export(folder):
    rows = cohort_rows("00", ["edema", "atelectasis"])
    rows["accession"] = [f"{number:06}" for number in range(len(rows))]
    (folder / "dicom").mkdir(parents=True)
    for number, row in enumerate(rows.itertuples()):
        tags = {"PatientID": row.patient_id, "AccessionNumber": row.accession, "ViewPosition": "PA", "Modality": "CR"}
        tags |= {"StudyDate": f"202403{row.day_offset + 1:02}", "StudyInstanceUID": f"1.2.{number}"}
        write_film(folder / f"dicom/IM{number}.dcm", **tags).rename(folder / f"dicom/IM{number}")
    sheet = pd.DataFrame({"Accession Number": rows["accession"], "Report": rows["report"]})
    sheet.to_excel(folder / "reports.xlsx", index=False)


@pytest.mark.slow
def test_the_docs_lead_from_dicom_files_and_a_sheet_to_a_tested_and_fine_tuned_model(tmp_path):
    write_export(tmp_path / "export")
    (tmp_path / "first-study/models").mkdir(parents=True)
    parent = Bundle.load(save_model(tmp_path / "first-study/models/final", "phantom", heads=HEADS))
    folder, output = tmp_path, ""
    for command in commands_from("## From a hospital's export"):
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
        else:
            output += run(folder, command)

    external = read_json(tmp_path / "external-test/reports/evaluation.json")["reports"]
    assert (external["rrg"]["cohort"]["count"], external["lrrg"]["cohort"]["count"]) == (54, 36)
    assert read_json(tmp_path / "external-test/metrics.json")["split"] == "test"
    child = Bundle.load(folder / "models/final")
    assert [one.weights for one in child.record.lineage] == [parent.weights_digest()]
    assert child.record.metrics["stage4"]["val_rg"] < child.record.metrics["stage2"]["val_rg"]
    assert set(child.heads.findings) == {*HEADS.findings, "atelectasis"}
    assert child.images.size == 52 and "images.size 52" in output
    predicted = run(folder, "mrid predict ../export/dicom/IM1 --prior ../export/dicom/IM0")
    assert "learned only there: cardiomegaly, pleural effusion, no finding" in predicted
