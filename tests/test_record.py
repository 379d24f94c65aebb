"""The benchmarks' reader of phantom reports, which must not depend on the labeler to be right."""

from benchmarks.record import agreement
from mrid.sources.phantom.patient import make_patient
from mrid.sources.phantom.report import write_report
from mrid.text.sections import mimic_sections


def test_it_reads_the_phantoms_own_reports_and_sees_swapped_words():
    reports, truth = {}, {}
    for patient in (make_patient(0, index) for index in range(60)):
        for visit in (one for one in patient.visits if one.has_sections):
            reports[visit.study_id] = " ".join(mimic_sections(write_report(patient, visit)).text.lower().split())
            truth[visit.study_id] = visit.findings, visit.prior and visit.prior.findings
    assert set(agreement(reports, truth).values()) == {len(reports), 1}
    spoiled = {study: text.replace("left", "right").replace("unchanged", "worse") for study, text in reports.items()}
    figures = agreement(spoiled, truth)
    assert figures["side_accuracy"] < 0.7 and figures["direction_macro_accuracy"] < 0.95
