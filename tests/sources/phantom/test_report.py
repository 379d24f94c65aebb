import re
from statistics import mean

import pytest

from mrid.sources.phantom.report import write_report
from mrid.text.vocabulary import PROGRESSION_FINDINGS

HEADER = re.compile(r"\n (?:FINDINGS|IMPRESSION): ")


@pytest.fixture(scope="module")
def reports(cohort):
    return [(visit, write_report(patient, visit)) for patient in cohort[:300] for visit in patient.visits]


def test_the_layout_is_mimics(reports):
    for _, text in reports:
        assert " " * 33 + "FINAL REPORT\n INDICATION:  ___" in text
        assert all(line.startswith(" ") and len(line) <= 79 for line in text.splitlines())
    addenda = [text for _, text in reports if "ADDENDUM" in text]
    assert 0.005 < len(addenda) / len(reports) < 0.04
    assert all(text.index("ADDENDUM") < text.index("_" * 70) < text.index("FINAL REPORT") for text in addenda)


def test_reports_are_concise_and_a_few_have_no_section(reports):
    assert all(bool(HEADER.search(text)) == visit.has_sections for visit, text in reports)
    lengths = [len(" ".join(HEADER.split(text)[1:]).split()) for visit, text in reports if visit.has_sections]
    assert 0.95 < len(lengths) / len(reports) < 0.99
    assert 25 < mean(lengths) < 40


def test_exactly_the_findings_of_either_film_are_affirmed(reports):
    for visit, text in reports:
        affirmed = re.sub(r"\b[Nn]o (?!change)[^.]*", "", " ".join(text.split())).lower()
        named = {finding for finding in PROGRESSION_FINDINGS if finding.split("_")[-1] in affirmed}
        assert named == {*visit.findings, *(visit.prior.findings if visit.prior else ())}
