import re
import shutil
import tarfile
from xml.etree import ElementTree

import pytest

from mrid.sources.reports import parse_reports
from tests.sources.datasets import counted, draw, load, refusal, write_rows

REPORT = """<eCitation><Abstract>
<AbstractText Label="COMPARISON">None.</AbstractText>
<AbstractText Label="FINDINGS">{findings}</AbstractText>
<AbstractText Label="IMPRESSION">Case {number} &amp; no more.</AbstractText>
</Abstract><parentImage id="CXR{number}_IM-01-1001"/><parentImage id="CXR{number}_IM-01-2001"/></eCitation>"""


@pytest.fixture
def openi(tmp_path):
    """Five reports. The first has no findings, and the last no images."""
    folder = tmp_path / "openi"
    (folder / "ecgen-radiology").mkdir(parents=True)
    for number in range(1, 6):
        report = REPORT.format(number=number, findings="Comparison: clear." if number > 1 else "")
        (folder / f"ecgen-radiology/{number}.xml").write_text(report)
        for series in (1001, 2001) if number < 5 else ():
            draw(folder / f"NLMCXR_png/CXR{number}_IM-01-{series}.png")
    return folder


def pack_reports(folder):
    with tarfile.open(folder / "NLMCXR_reports.tgz", "w:gz") as archive:
        archive.add(folder / "ecgen-radiology", "ecgen-radiology")
    shutil.rmtree(folder / "ecgen-radiology")
    return folder / "NLMCXR_reports.tgz"


@pytest.mark.parametrize("packed", [True, False])
def test_each_report_is_a_study_with_no_prior(openi, run, packed):
    for lateral in openi.glob("*/*-2001.png"):
        lateral.unlink()
    outputs = run(pack_reports(openi) if packed else openi, labels=True)
    assert outputs.priors == dict.fromkeys(["CXR1", "CXR2", "CXR3", "CXR4"])
    assert outputs.reports["text"].tolist()[:2] == ["Case 1 & no more.", "Comparison: clear. Case 2 & no more."]
    assert outputs.cohort["notes"] == {"reports_without_an_image": 1, "images_not_found": 6, "views_assumed_frontal": 4}
    assert outputs.labels.empty


def test_several_films_for_a_report_need_the_projections_file(openi):
    message = refusal(openi)
    assert "4 of the reports" in message
    assert "Put indiana_projections.csv in that folder. It is part of the Kaggle edition" in message


def test_kaggles_view_labels_choose_the_frontal(openi, run):
    views = {1001: "Lateral", 2001: "Frontal"}
    rows = [[f"{number}_IM-01-{series}.dcm.png", view] for number in range(1, 5) for series, view in views.items()]
    write_rows(openi / "indiana_projections.csv", [["filename", "projection"], *rows])
    outputs = run(openi)
    assert outputs.pairs["image_id"].tolist() == [f"CXR{number}_IM-01-2001" for number in range(1, 5)]
    assert counted(outputs.cohort["excluded_images"]) == {"lateral_or_other_view": 4}


def test_missing_images_and_a_cut_off_archive_name_the_download(openi):
    shutil.rmtree(openi / "NLMCXR_png")
    assert "Fetch NLMCXR_png.tgz" in refusal(openi)
    archive = pack_reports(openi)
    archive.write_bytes(archive.read_bytes()[:200])
    assert "Fetch NLMCXR_reports.tgz again" in refusal(openi)


def test_the_real_collection_loads_with_its_sections_intact(real_data):
    dataset = load(real_data / "openi")
    assert (dataset.found.kind, dataset.found.studies, dataset.found.images) == ("openi", 3066, 3066)
    expected = {}
    with tarfile.open(real_data / "openi/NLMCXR_reports.tgz") as archive:
        for report in (ElementTree.parse(archive.extractfile(member)) for member in archive if member.isfile()):
            sections = (report.findtext(f".//AbstractText[@Label='{label}']") for label in ("FINDINGS", "IMPRESSION"))
            # A section may gain a full stop or lose its markup, and no word.
            expected[report.find("uId").get("id")] = re.findall(r"\w+", re.sub("<BR>|&[lg]t;", " ", " ".join(sections)))
    parsed = parse_reports(dataset.source.reports).fillna("")
    assert len(parsed) == 3294
    words = parsed.set_index("study_id")["text"].str.findall(r"\w+")
    assert [study for study, found in words.items() if found != expected[study]] == []
