"""How long `mrid score` takes on as many reports as R2Gen's test set has, with intervals and the rule labeler."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import pandas as pd

from mrid.sources.phantom.patient import make_patient
from mrid.sources.phantom.report import write_report
from mrid.text.sections import mimic_sections
from mrid.text.sentences import split_sentences

REPORTS = 3858


def _studies(seed: int) -> Iterator[tuple[str, str]]:
    """Patient ids and phantom reports. Each sentence is made unique, or the labeler's cache would flatter the time."""
    numbers = count(seed, step=2)
    for index in count():
        patient = make_patient(seed, index)
        for visit in patient.visits:
            if text := mimic_sections(write_report(patient, visit)).text:
                sentences = (f"{sentence.rstrip('.')} on film {next(numbers)}x." for sentence in split_sentences(text))
                yield patient.patient_id, " ".join(sentences)


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "references.csv"), Path(folder, "predictions.csv")]
        references, predictions = (
            pd.DataFrame(islice(_studies(seed), REPORTS), columns=["patient_id", "report"]) for seed in (0, 1)
        )
        references.to_csv(files[0], index_label="study_id")
        predictions["report"].to_csv(files[1], index_label="study_id")
        command = [sys.executable, "-c", "from mrid.cli.app import main; main()", "score", *map(str, files), "--json"]
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        scored = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "scoring_reports": scored["cohort"]["count"],
        "scoring_words_per_report": float(references["report"].str.split().str.len().mean()),
        "scoring_includes_meteor": float("meteor" in scored),
        "scoring_seconds": seconds,
        "scoring_cpu_seconds": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
    }


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
