"""The model card, written from what a bundle knows about its own making."""

import json
from typing import Any

from mrid.bundle.schema import Record

PHANTOM_WARNING = "This model was trained on the phantom's drawn films. Its output says nothing about patients."
SOURCES = {
    "phantom": "the phantom: drawn films with generated reports",
    "mimic": "MIMIC-CXR. PhysioNet treats models trained on it as credentialed data: share this one only on its terms",
    "openi": "Open-i, which has no prior studies",
    "manifest": "films and reports listed in a manifest",
}
LIMITS = """\
- Research software, not a medical device. It can omit findings, invent them, and reverse a change.
- It reads frontal chest films only, and has been measured only on the data named here.
- Its weights and vocabulary come from the training reports and can reveal their wording.
- Pretrained encoders may have seen the evaluation data. RAD-DINO and CXR-BERT have both seen MIMIC-CXR.
"""


def model_card(record: Record) -> str:
    metrics = "".join(f"| `{name}` | {value} |\n" for name, value in _flatten(record.metrics))
    parameters = "".join(f"{name}: {json.dumps(value)}\n" for name, value in record.parameters.items())
    warning = f"**{PHANTOM_WARNING}**\n\n" if record.source == "phantom" else ""
    return f"""\
---
library_name: mrid
pipeline_tag: image-to-text
---
# MRID model

{warning}Compares a frontal chest X-ray with the patient's previous one, and writes a report that says what changed.

```sh
mrid predict current.png --prior prior.png --model THIS_FOLDER
```

## Data
Source: {SOURCES.get(record.source or "", "not recorded")}.
The training split has {record.studies:,} studies, {record.pairs:,} of them with a prior.

## Metrics
| Metric | Value |
| --- | --- |
{metrics}
## Parameters
```yaml
{parameters}```

## Limits
{LIMITS}"""


def _flatten(values: dict[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for name, value in values.items():
        if isinstance(value, dict):
            rows += _flatten(value, f"{prefix}{name}.")
        else:
            rows.append((prefix + name, f"{value:.4f}" if isinstance(value, float) else str(value)))
    return rows
