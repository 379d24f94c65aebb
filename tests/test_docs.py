import json
import re
import shlex
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from typer.main import get_command
from typer.testing import CliRunner

import mrid
from mrid.cli.app import app

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def mrid_commands(page):
    """The arguments of each `mrid` command in a page's shell blocks and inline code."""
    lines = "".join(blocks(page, "sh|console")).replace("\\\n", "").splitlines()
    for line in [*lines, *re.findall(r"`(mrid [^`]+)`", page.read_text())]:
        for command in line.removeprefix("$ ").split("&&"):
            if command.split()[:1] == ["mrid"]:
                yield shlex.split(command, comments=True)[1:]


def unknown_words(arguments):
    group = get_command(app)
    name = next((word for word in arguments if re.fullmatch(r"[a-z]+", word)), None)
    if name and name not in group.commands:
        return [name]
    flags = {flag for one in (*group.params, *group.commands.get(name, group).params) for flag in one.opts}
    flags |= {flag for one in group.commands.get(name, group).params for flag in one.secondary_opts}
    return [word for word in arguments if word.startswith("--") and word not in {*flags, "--help"}]


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@each_page
def test_every_mrid_command_and_flag_exists(page):
    assert [word for arguments in mrid_commands(page) for word in unknown_words(arguments)] == []


def test_a_wrong_command_or_flag_would_be_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Run `mrid guess`.\n```sh\ncd a && mrid predict a.png \\\n  --seeds 3 --json  # --comment\n```\n")
    assert [unknown_words(arguments) for arguments in mrid_commands(page)] == [["--seeds"], ["guess"]]


def test_the_readme_lists_every_page_with_the_tutorial_first():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", README.read_text().partition("## The manual")[2])
    assert listed[0] == "tutorial.md"
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_every_command_and_public_name_is_in_the_manual():
    shown = {arguments[0] for page in PAGES for arguments in mrid_commands(page)}
    assert set(get_command(app).commands) - shown == set()
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in mrid.__all__ if not re.search(rf"mrid(\.| import .*){name}\b", manual)] == []


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "plugins.md"], ids=lambda page: page.name)
def test_every_parameter_exists(page):
    """A plugin adds parameters of its own, and some file names look like parameters."""
    params = YAML().load(ROOT / "params.yaml")
    named = re.findall(r"(?:`|-S |--set \"?)(\w+)\.(\w+)[`=]", page.read_text())
    named = [(block, key) for block, key in named if key not in ("json", "parquet", "safetensors", "toml")]
    assert [f"{block}.{key}" for block, key in named if block in params and key not in params[block]] == []


def test_the_stages_in_the_docs_are_those_of_the_pipeline():
    table = (ROOT / "docs/reference.md").read_text().partition("## Stages")[2].partition("##")[0]
    table = table.replace("`stage1` to `stage4`", "`stage1`, `stage2`, `stage3`, `stage4`")
    first_column = "".join(re.findall(r"^\|([^|]+)", table, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)`", first_column)) == sorted(YAML().load(ROOT / "dvc.yaml")["stages"])


def test_the_labeler_reads_the_examples_as_its_page_says():
    page = ROOT / "docs/labeler.md"
    command, printed = blocks(page, "console")[0].splitlines()
    assert json.loads(CliRunner().invoke(app, command.removeprefix("$ mrid ")).stdout) == json.loads(printed)
    rows = re.findall(r'^\| (".+") \| (.+) \| (.+) \|$', page.read_text(), re.MULTILINE)
    assert rows
    for texts, presence, direction in rows:
        for labels in mrid.label(re.findall(r'"(.+?)"', texts)):
            labels["findings"].pop("no_finding", None)
            assert list(labels["findings"].values()) == re.findall(r"`(\w+)`", presence), texts
            assert [change["direction"] for change in labels["changes"]] == re.findall(r"`(\w+)`", direction), texts


@pytest.mark.parametrize("name", ["labeler.md", "datasets.md"])
def test_the_python_that_needs_no_files_runs(name):
    (block,) = blocks(ROOT / "docs" / name, "python")
    names = {}
    exec(block, names)
    if name == "labeler.md":
        assert names["labels"].findings == {"edema": "positive"}
    else:
        assert names["patient"].split == "test"


def test_the_readme_shows_what_the_starter_model_says_of_its_films(real_data, tmp_path, monkeypatch):
    films = re.findall(r"`(\d{8}_\d{3})`", README.read_text())
    for name, film in zip(("current", "prior"), films, strict=True):
        (tmp_path / f"{name}.jpg").symlink_to(real_data / f"nih-chestxray14/images/{film}.jpg")
    monkeypatch.chdir(tmp_path)
    command, *shown = blocks(README, "console")[0].partition("$ mrid ")[2].splitlines()
    printed = [line.rstrip() for line in CliRunner().invoke(app, command).stdout.splitlines()]
    assert [line for line in shown if line not in printed] == ["..."]
