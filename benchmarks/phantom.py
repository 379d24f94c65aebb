"""How fast the phantom is drawn and written."""

import json
import tempfile
import time
from pathlib import Path

from mrid.project.settings import preset_params
from mrid.sources.phantom.writer import write_phantom

ONE_CORE_PATIENTS = 200


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        films = write_phantom(Path(folder, "one_core"), ONE_CORE_PATIENTS, workers=1)
        cpu_seconds = time.process_time() - started
        started = time.perf_counter()
        write_phantom(Path(folder, "default"), preset_params("demo").phantom.patients)
        seconds = time.perf_counter() - started
    return {"phantom_cpu_ms_per_film": 1000 * cpu_seconds / films, "phantom_default_size_seconds": seconds}


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
