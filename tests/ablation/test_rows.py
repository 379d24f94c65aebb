import pytest

from mrid.ablation.plan import check_choice
from mrid.ablation.rows import CURRICULUM, ROW_NAMES, Counts, rg_steps, stage_steps, table_rows
from mrid.errors import MridError
from mrid.params.loading import differences
from mrid.project.settings import PRESETS, preset_params

COUNTS = Counts(studies=1000, pairs=640, reversed_pairs=320)
PAPER = preset_params("paper")


def applied(table, project=PAPER, counts=COUNTS):
    return {row.name: row.apply(project, counts) for row in table_rows(table, project, counts)}


def schedule(params):
    steps = stage_steps(params, COUNTS)
    return [(" ".join(getattr(params, stage).weights), steps[stage]) for stage in CURRICULUM if steps[stage]]


@pytest.mark.parametrize("stage0", [0, 1.5])
@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("table", ROW_NAMES)
def test_every_row_takes_the_projects_steps_and_no_two_are_the_same(table, preset, stage0):
    project = preset_params(preset, {"stage0.epochs": stage0})
    rows = applied(table, project)
    assert tuple(rows) == ROW_NAMES[table]
    assert {sum(stage_steps(row, COUNTS).values()) for row in rows.values()} == {
        sum(stage_steps(project, COUNTS).values())
    }
    assert len({row.model_dump_json() for row in rows.values()}) == len(rows)


def test_the_papers_own_row_changes_nothing():
    assert applied(4)["b"] == applied(5)["mrid"] == applied(6)["c"] == PAPER


def test_table_4_changes_the_encoder_or_keeps_only_the_stand_in():
    rows = applied(4)
    assert [differences(PAPER, rows[name]) for name in "cd"] == [
        {"model.dual_encoder": "bidirectional"},
        {"model.dual_encoder": "symmetric"},
    ]
    assert schedule(rows["a"]) == [("mrm irc rg", 1300)]
    assert not applied(4, preset_params("paper", {"model.indication": True}))["a"].model.reads_clinical_context
    assert {applied(4, preset_params("demo"))[name].model.dual_layers for name in "bcd"} == {2}


def test_table_4_takes_from_every_row_what_its_first_cannot_have():
    project = preset_params("cpu", {"model.indication": True})
    assert {(row.findings.enabled, row.model.indication) for row in applied(4, project).values()} == {(False, False)}
    chosen = [row.apply(project, COUNTS) for row in table_rows(4, project, COUNTS, ["b", "d"])]
    assert [(row.findings.enabled, row.model.indication) for row in chosen] == [(True, True)] * 2


def test_table_5_has_the_papers_objectives_and_stages():
    five, rows = "mrm midm irc irm rg", applied(5)
    two_stages = {"b": "mrm", "c": "midm", "d": "mrm midm", "e": "irc", "f": "irm", "g": "irc irm", "h": five}
    assert {name: schedule(row) for name, row in rows.items()} == {
        "a": [("rg", 1300)],
        **{name: [(objectives, 1100), ("rg", 200)] for name, objectives in two_stages.items()},
        "i": [("mrm midm irc", 450), (five, 650), ("rg", 200)],
        "mrid": [("mrm midm irc", 450), (five, 450), (five, 200), ("rg", 200)],
    }
    assert [rg_steps(rows[name], COUNTS) for name in ("a", "b", "h", "mrid")] == [1300, 200, 1300, 850]
    assert rows["i"].stage1 == PAPER.stage1


def test_table_6_keeps_each_stages_steps_whether_or_not_it_has_reversed_samples():
    rows = applied(6).values()
    assert [[getattr(row, stage).reversed for stage in CURRICULUM[1:]] for row in rows] == [
        [index < count for index in range(4)] for count in range(4)
    ]
    assert all(schedule(row) == schedule(PAPER) for row in rows)


def test_a_row_that_needs_priors_refuses_data_without():
    project, counts = preset_params("openi"), Counts(1000, 0, 0)
    rows = {row.name: row for row in table_rows(5, project, counts)}
    assert rows["e"].apply(project, counts).stage2.weights == {"irc": 1}
    with pytest.raises(MridError, match="Row c needs priors"):
        rows["c"].apply(project, counts)
    with pytest.raises(MridError, match="No training pair was reversed"):
        table_rows(6, project, Counts(1000, 640, 0))


@pytest.mark.parametrize(("table", "rows", "message"), [(3, [], "no ablation in Table 3"), (6, ["e"], "no row 'e'")])
def test_an_unknown_table_or_row_is_named(table, rows, message):
    with pytest.raises(MridError, match=message):
        check_choice(table, rows)
