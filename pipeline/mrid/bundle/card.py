"""The model card, written from what a bundle knows about its own making."""

import json
from typing import Any

from mrid.bundle.schema import Record, phantom_warnings

SOURCES = {
    "phantom": "the phantom: drawn films with generated reports",
    "mimic": "MIMIC-CXR. PhysioNet treats models trained on it as credentialed data: share this one only on its terms",
    "openi": "Open-i, which has no prior studies",
    "nih": "NIH ChestX-ray14, whose labels were mined from reports by software",
    "chexpert_plus": "CheXpert Plus",
    "rexgradient": "ReXGradient-160K",
    "padchest_gr": "PadChest-GR",
    "taix_ray": "TAIX-Ray",
    "manifest": "films and reports listed in a manifest",
}
FROM_LABELS = "The cohort had labels and no reports, so the model learned only sentences that were made from those.\n"
LIMITS = """\
- Research software, not a medical device. It can omit findings, invent them, and reverse a change.
- It reads frontal chest films only, and has been measured only on the data named here.
- Its weights and vocabulary come from the training reports and can reveal their wording.
- It lists 256 bits of each training and validation film, which give no more than a blurred outline of the lungs.
  Whoever has a film can find out whether it is among them, and at times whether another of that patient is.
- Pretrained encoders may have seen the evaluation data. RAD-DINO and CXR-BERT have both seen MIMIC-CXR.
"""


def model_card(record: Record) -> str:
    metrics = "".join(f"| `{name}` | {value} |\n" for name, value in _flatten(record.metrics))
    parameters = "".join(f"{name}: {json.dumps(value)}\n" for name, value in record.parameters.items())
    warning = "".join(f"**{one}**\n\n" for one in phantom_warnings(record))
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
Source: {describe_source(record.source)}.
The training split has {record.studies:,} studies, {record.pairs:,} of them with a prior.
{FROM_LABELS if record.from_labels else ""}{_lineage(record)}
## Metrics
| Metric | Value |
| --- | --- |
{metrics}
## Parameters
```yaml
{parameters}```

## Limits
{LIMITS}"""


def describe_source(kind: str | None) -> str:
    return SOURCES.get(kind, kind) if kind else "not recorded"


def _lineage(record: Record) -> str:
    if not record.lineage:
        return ""
    ancestors = "".join(
        f"{place}. `{one.weights}`: {one.studies:,} training studies, {one.pairs:,} of them with a prior. "
        f"Source: {describe_source(one.source)}.\n"
        for place, one in enumerate(record.lineage, start=1)
    )
    return (
        "\n## Lineage\nTraining went on from these models, the latest first. The terms of their data apply to this one "
        f"too.\nEach is named by the start of the SHA-256 of its `model.safetensors`.\n\n{ancestors}"
    )


def _flatten(values: dict[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for name, value in values.items():
        if isinstance(value, dict):
            rows += _flatten(value, f"{prefix}{name}.")
        else:
            rows.append((prefix + name, f"{value:.4f}" if isinstance(value, float) else str(value)))
    return rows
