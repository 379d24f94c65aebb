"""How fast the rule labeler reads as many reports as MIMIC-CXR has, and whether very long text stays linear."""

import json
import time
from random import Random

from mrid.sources.phantom.patient import make_patient
from mrid.sources.phantom.report import write_report
from mrid.text.labeler import RuleLabeler
from mrid.text.sections import mimic_sections
from mrid.text.sentences import split_sentences

MIMIC_REPORTS = 227_835
PATIENTS = 1_000
LONG_CLAUSES = 2_000


def run() -> dict[str, float]:
    patients = [make_patient(0, index) for index in range(PATIENTS)]
    texts = [mimic_sections(write_report(patient, visit)).text for patient in patients for visit in patient.visits]
    reports = [text for text in texts if text]
    clauses = [sentence.rstrip(".") for report in reports for sentence in split_sentences(report)]
    random = Random(0)

    # The phantom repeats itself more than people do, so the second figure is for text that the cache cannot help.
    repeated = _seconds(random.choices(reports, k=MIMIC_REPORTS))
    novel = [" ".join(f"{', and '.join(random.sample(clauses, 2))}." for _ in range(6)) for _ in range(3_000)]
    short, long = (_seconds([", ".join(random.choices(clauses, k=LONG_CLAUSES * times))]) for times in (1, 10))
    return {
        "labeler_mimic_size_phantom_cpu_seconds": repeated,
        "labeler_novel_six_sentence_reports_per_cpu_second": len(novel) / _seconds(novel),
        "labeler_time_ratio_for_ten_times_longer_sentence": long / short,
    }


def _seconds(reports: list[str]) -> float:
    labeler = RuleLabeler()
    started = time.process_time()
    labeler.label_many(reports)
    return time.process_time() - started


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
