"""Each row of Tables 4, 5 and 6 as overrides of a project's parameters. A table's rows all take the same steps."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from mrid.errors import MridError
from mrid.params.loading import with_overrides
from mrid.params.schema import CURRICULUM, OBJECTIVES, Params
from mrid.training.loop import count_steps

ROW_NAMES = {4: tuple("abcd"), 5: (*"abcdefghi", "mrid"), 6: tuple("abcd")}
PAPERS_OWN_ROW = {4: "b", 5: "mrid", 6: "c"}
AUXILIARY = {"b": ["mrm"], "c": ["midm"], "d": ["mrm", "midm"], "e": ["irc"], "f": ["irm"], "g": ["irc", "irm"]}

# Each of these would come between the stand-in's encoder and the decoder that was trained with it.
NOT_IN_STAGE_0 = dict.fromkeys(("model.prior_report", "model.indication", "findings.enabled"), False)


class Counts(NamedTuple):
    """Of the training split."""

    studies: int
    pairs: int
    reversed_pairs: int


@dataclass(frozen=True)
class Row:
    name: str
    description: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    steps: Mapping[str, int] = field(default_factory=dict)  # of the stages that do not keep the project's
    needs_priors: bool = False
    tasks: tuple[str, ...] = ("rrg", "lrrg")  # that it is trained for

    def apply(self, project: Params, counts: Counts) -> Params:
        if self.needs_priors and not counts.pairs:
            raise MridError(f"Row {self.name} needs priors, and no training study has one. Choose others with --rows.")
        params = with_overrides(project, self.changes)
        lengths: dict[str, int] = {}
        actual = stage_steps(params, counts)
        for stage, steps in (stage_steps(project, counts) | dict(self.steps)).items():
            # A stage that is already right is left as it is, so that DVC finds it in its cache.
            if steps != actual[stage]:
                epochs = math.ceil(steps * params.train.batch_size / _samples(params, stage, counts))
                lengths |= {f"{stage}.epochs": epochs, f"{stage}.max_steps": steps}
        return with_overrides(params, lengths)


def table_rows(table: int, project: Params, counts: Counts, chosen: Collection[str] = ()) -> list[Row]:
    """Those that are `chosen`, or all."""
    if table == 6 and not counts.reversed_pairs:
        raise MridError(
            "No training pair was reversed, so Table 6's rows would be one model. See reports/reversal.json."
        )
    steps = stage_steps(project, counts)
    every = {4: _encoders, 5: _objectives, 6: _reversal}[table](project, steps)
    rows = [row for row in every if not chosen or row.name in chosen]
    if table == 4 and rows[0].name == "a":  # Otherwise the table would also measure what that row cannot have.
        return [replace(row, changes=NOT_IN_STAGE_0 | dict(row.changes)) for row in rows]
    return rows


def stage_steps(params: Params, counts: Counts) -> dict[str, int]:
    size = params.train.batch_size
    return {stage: count_steps(getattr(params, stage), _samples(params, stage, counts), size) for stage in CURRICULUM}


def rg_steps(params: Params, counts: Counts) -> int:
    return sum(steps for stage, steps in stage_steps(params, counts).items() if getattr(params, stage).rg)


def _samples(params: Params, stage: str, counts: Counts) -> int:
    forward = counts.studies if params.train.single_studies or stage == "stage0" else counts.pairs
    return forward + (counts.reversed_pairs if getattr(params, stage).reversed else 0)


def _encoders(project: Params, steps: Mapping[str, int]) -> Iterator[Row]:
    only_stage0 = dict.fromkeys(CURRICULUM, 0) | {"stage0": sum(steps.values())}
    yield Row("a", "Stand-in for KIA", {"finetune.epochs": 0}, only_stage0, tasks=("rrg",))
    # With one layer, nothing would read the updated prior.
    layers = {"model.dual_layers": max(project.model.dual_layers, 2)}
    for name, design in zip("bcd", ("asymmetric", "bidirectional", "symmetric"), strict=True):
        yield Row(name, design.capitalize(), layers | {"model.dual_encoder": design}, needs_priors=True)


def _objectives(project: Params, steps: Mapping[str, int]) -> Iterator[Row]:
    pretraining = steps["stage1"] + steps["stage2"] + steps["stage3"]
    yield Row("a", "RG alone", steps={"stage1": 0, "stage2": 0, "stage3": 0, "stage4": pretraining + steps["stage4"]})
    two_stages = {"stage1": 0, "stage2": pretraining, "stage3": 0}
    for name, used in AUXILIARY.items():
        weights = {f"stage2.{objective}": int(objective in used) for objective in OBJECTIVES}
        yield Row(name, f"{' + '.join(used).upper()}, then RG", weights, two_stages, needs_priors="midm" in used)
    yield Row("h", "All five, then RG", steps=two_stages)
    yield Row("i", "Three stages", steps={"stage2": steps["stage2"] + steps["stage3"], "stage3": 0})
    yield Row("mrid", "Four stages")


def _reversal(project: Params, steps: Mapping[str, int]) -> Iterator[Row]:
    descriptions = ("No reversal", "Stage 1", "Stages 1, 2", "Stages 1, 2, 3")
    for last, (name, description) in enumerate(zip("abcd", descriptions, strict=True)):
        changes = {f"stage{number}.reversed": number <= last for number in (1, 2, 3, 4)}
        yield Row(name, description, changes, needs_priors=True)
