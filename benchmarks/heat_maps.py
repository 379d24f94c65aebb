"""How often a heat map's peak lies where an unseen phantom pair truly changed."""

import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from mrid.console import say
from mrid.inference.examples import Example, unseen_examples
from mrid.inference.heat_map import changed_findings, heat_map, peak, seen_part, sentence_maps
from mrid.inference.loading import load_predictor
from mrid.inference.prediction import Examination
from mrid.inference.predictor import Predictor
from mrid.text.labeler import RuleLabeler
from mrid.workspace import Workspace

REPORTING_PAIRS = 200  # one from each patient
PATIENTS_KEPT_FOR_CHOOSING = 10_000  # The method was chosen on some of these.


def run(model: Path = Workspace.final_model) -> dict[str, float]:
    if not model.is_dir():
        say(f"Skipped the heat maps: there is no model in {model}. Run `dvc repro` first.")
        return {}
    predictor = load_predictor(model, allow_unfamiliar=True)  # the rare refusal is not what is measured here
    if predictor.bundle.record.source != "phantom":
        say(f"Skipped the heat maps: {model} was not trained on the phantom, the only data with true masks.")
        return {}
    return {f"heat_map_{name}": value for name, value in _report(predictor).items()}


def _report(predictor: Predictor) -> dict[str, float]:
    labeler = RuleLabeler()
    cases: defaultdict[str, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
    for example, reading in _pairs(predictor, PATIENTS_KEPT_FOR_CHOOSING, REPORTING_PAIRS):
        patches, masks = heat_map(reading), example.masks()
        changed, margin = _changed(example, predictor)
        cases["finding"].append((patches, changed))
        cases["margin"].append((patches, margin))
        # A map that finds lesions, changed or not, hits these too.
        if stable := [mask[0] for finding, mask in masks.items() if example.changes[finding] == "stable"]:
            region = seen_part(np.max(stable, axis=0), predictor.bundle.images)
            cases["stable_finding"].append((patches, region & ~changed))
        for sentence, patches in sentence_maps(reading):
            if named := [
                masks[change.finding] for change in labeler.label(sentence).changes if change.finding in masks
            ]:
                region = np.concatenate(named).max(axis=0)
                cases["sentence"].append((patches, seen_part(region, predictor.bundle.images)))
    return {"pairs_without_a_map": REPORTING_PAIRS - len(cases["finding"])} | {
        f"{name}_{figure}": value
        for name, found in cases.items()
        if len(found) > 1
        for figure, value in _point(*map(list, zip(*found, strict=True))).items()
    }


def _pairs(predictor: Predictor, skipped_patients: int, count: int) -> Iterator[tuple[Example, Examination]]:
    """Of `count` pairs, those that get a map: the model sees no change in the others."""
    with tempfile.TemporaryDirectory() as folder:
        for example in islice(unseen_examples(skipped_patients), count):
            if changed_findings(examined := Examination.of_files(predictor, example.save(Path(folder)))):
                yield example, examined


def _changed(example: Example, predictor: Predictor) -> list[np.ndarray]:
    """Where a finding that changed lies in either film, and where it lies in just one."""
    masks = np.stack([mask for finding, mask in example.masks().items() if example.changes[finding] != "stable"])
    regions = masks.any(axis=(0, 1)), (masks[:, 0] ^ masks[:, 1]).any(axis=0)
    return [seen_part(np.asarray(region), predictor.bundle.images) for region in regions]


def _point(maps: list[np.ndarray], regions: list[np.ndarray]) -> dict[str, float]:
    """The pointing game. A peak borrowed from another case shows what merely pointing at the lungs would score."""
    rows, columns = np.transpose([peak(patches, len(regions[0])) for patches in maps])
    inside = np.stack(regions)[:, rows, columns]  # [region, peak]
    return {
        "cases": len(maps),
        "hits": float(inside.diagonal().mean()),
        "chance": float(np.mean(regions)),
        "hits_with_another_cases_peak": float(inside[~np.eye(len(maps), dtype=bool)].mean()),
    }


if __name__ == "__main__":
    print(json.dumps(run(*map(Path, sys.argv[1:])), indent=2))
