"""What each command reads and writes, as git and other users see it."""

import os
import shutil
import stat
import struct
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest

import mrid
from mrid.cli.app import app
from mrid.errors import MridError
from mrid.privacy import guard
from mrid.workspace import Workspace
from tests.projects import run
from tests.tiny import tiny_bundle
from tests.use import save_model, write_film

NAME = "Quillfeather"
OWN_WORK = ["notes.txt", "tools/plot.py", "lexicon/changes.json", "reports/metrics.json", "reports/curves/stage1.csv"]


def command(line):
    app(line.split(), standalone_mode=False)


def seen_by_git(folder="."):
    return set(run(folder, "git ls-files --others --exclude-standard").splitlines())


def made(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return Path(name)


@pytest.fixture
def project(tmp_path, monkeypatch):
    command(f"init {tmp_path}/project --preset smoke")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.delenv("DVC_ROOT", raising=False)
    return tmp_path / "project"


@pytest.fixture
def open_folder(monkeypatch):
    before = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # pytest's own folders are closed to all
        Path(name).chmod(0o755)
        monkeypatch.chdir(name)
        yield Path(name)
    assert os.umask(before) == 0o022


def hospital_export():
    for number in range(3):
        tags = {"PatientID": str(number), "AccessionNumber": f"A{number}", "ViewPosition": "PA"}
        write_film(made(f"dicom/{NAME}{number}/IM000{number}.dcm"), **tags).rename(
            f"dicom/{NAME}{number}/IM000{number}"
        )
    made(f"dicom/{NAME}0/{NAME}.txt").write_text("A letter.")
    pd.DataFrame({"Accession": ["A0", "A1", "A2"], "Report": "No edema."}).to_excel("reports.xlsx", index=False)
    command("manifest dicom --reports reports.xlsx --key Accession --output manifest.csv")


def write_cohort(pattern, manifest="list.csv"):
    films = [write_film(made(pattern.format(number))) for number in range(12)]
    images = [os.path.relpath(film, Path(manifest).parent) for film in films]
    pd.DataFrame({"patient_id": range(12), "image": images, "report": "Clear."}).to_csv(made(manifest), index=False)


def a_folder_for_each_patient():
    write_cohort(NAME + "_{0}/{0}.png")
    command("use smoke --data list.csv")


def the_project_as_the_data_folder():
    write_cohort(NAME + "{}.jpg", "manifest.csv")
    command("use smoke --data .")


def a_path_typed_into_the_parameters():
    write_cohort("films/{}.png", "tables/list.csv")
    Workspace.params.write_text(Workspace.params.read_text().replace("path: phantom", "path: tables/list.csv"))
    command("check --no-steps")


def a_table_that_is_refused():
    Path(f"{NAME}.csv").write_text("id,text\n1,Edema.\n")
    with pytest.raises(MridError, match="study_id"):
        command(f"label {NAME}.csv")


def scored_tables():
    for name in ("truth.csv", f"runs/{NAME}/ours.csv"):
        made(name).write_text("study_id,report\n1,Edema.\n")
    command(f"score truth.csv runs/{NAME}/ours.csv --no-meteor --resamples 1 --per-study out/{NAME}.csv")


def one_pair():
    write_film(made(f"inbox/{NAME}.dcm")), write_film(Path(f"{NAME}.png"))
    Path(f"{NAME}_may.txt").write_text("Edema.")
    command(
        f"predict inbox/{NAME}.dcm --prior {NAME}.png --prior-report {NAME}_may.txt --model {save_model(Path('../m'))}"
    )


def a_predicted_manifest():
    write_cohort("cases/" + NAME + "{}/a.png", "cases/list.csv")
    command(f"predict cases/list.csv --output {NAME}.csv --model {save_model(Path('../m'))}")


@pytest.mark.parametrize(
    "use",
    [
        hospital_export,
        a_folder_for_each_patient,
        the_project_as_the_data_folder,
        a_path_typed_into_the_parameters,
        a_table_that_is_refused,
        scored_tables,
        one_pair,
        a_predicted_manifest,
    ],
)
def test_git_sees_no_patient_data_nor_its_names_here_or_in_a_fresh_clone(project, tmp_path, use):
    use()
    assert seen_by_git() == set()
    run(project, "git -c user.name=t -c user.email=t@example.org commit --all --message data")
    assert NAME not in run(project, "git log --patch")

    run(tmp_path, "git clone project clone")
    shutil.copytree(project, tmp_path / "clone", ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    for name in OWN_WORK:
        made(tmp_path / "clone" / name).touch()
    assert seen_by_git(tmp_path / "clone") == set(OWN_WORK)


def test_outside_a_project_only_the_clones_own_rules_change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(tmp_path, "git init")
    made("study/plot.py").touch()
    write_cohort("study/films/{}.png", "study/list.csv")
    Path("link.csv").symlink_to("study/list.csv")
    guard(Path("link.csv"), Path("study/list.csv")).add_listed(Path("study"), ["films/0.png"])
    for output in map(Path, ("explanation.png", "new/Ann [1] *.csv")):
        guard().prepare(output, "--output")
        output.touch()
    Path("new/notes.txt").touch()
    assert seen_by_git() == {"study/plot.py", "new/notes.txt"}


def test_a_file_that_git_tracks_is_read_but_never_written(project, capsys):
    guard(Workspace.params)
    assert "Git already tracks 1 of the files" in capsys.readouterr().err
    with pytest.raises(MridError, match="Git tracks"):
        guard().prepare(Workspace.pipeline, "--output")
    with pytest.raises(MridError, match="Cannot write --output"):
        guard().prepare(Workspace.pipeline / "out.csv", "--output")
    assert not subprocess.check_output(["git", "status", "--porcelain"])


@pytest.mark.parametrize(
    ("folder_mode", "file_mode", "copy_mode"),
    [(0o755, 0o644, 0o644), (0o755, 0o640, 0o640), (0o755, 0o600, 0o600), (0o700, 0o644, 0o600), (0o750, 0o644, 0o640)],
)
def test_a_copy_is_no_more_open_than_its_original(open_folder, folder_mode, file_mode, copy_mode):
    made("films/a").touch(file_mode)
    Path("films").chmod(folder_mode)
    originals = guard(Path("missing"))
    originals.add_listed(Path("films"), ["a", "missing"])
    with originals.writing(copy := Path("copy")):
        copy.touch()
    assert stat.S_IMODE(copy.stat().st_mode) == copy_mode


def set_list(path, text, kind="access"):
    """`text` is in setfacl's short form, with numbers for the rights, and in the kernel's order."""
    entries = b""
    for name, who, rights in (entry.split(":") for entry in text.split(",")):
        tag = {"u": 1, "g": 4, "m": 16, "o": 32}[name] * (2 if who else 1)
        entries += struct.pack("<HHi", tag, int(rights), int(who or -1))
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", struct.pack("<I", 2) + entries)
    except (AttributeError, OSError):
        pytest.skip("This needs a file system with POSIX access control lists.")


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("restricted", ["films", "films/a"])
@pytest.mark.parametrize(
    ("entries", "copy_mode"),
    [
        ("u::7,u:7001:5,g::0,m::5,o::0", 0o600),
        ("u::7,u:7001:0,g::5,m::5,o::5", 0o600),
        ("u::7,g::5,g:7002:0,m::5,o::5", 0o640),
        ("u::7,u:7001:5,g::5,m::5,o::0", 0o640),
        ("u::7,u:7001:7,g::5,m::7,o::5", 0o644),
    ],
    ids=["one colleague", "one user barred", "one group barred", "the group and a colleague", "all"],
)
def test_a_copy_is_closed_to_whomever_an_access_list_bars(open_folder, restricted, entries, copy_mode):
    made("films/a").touch()
    set_list(restricted, entries)
    with guard(Path("films/a")).writing(copy := Path("copy")):
        copy.touch()
    assert mode_of(copy) == copy_mode


@pytest.mark.parametrize(
    ("entries", "handed_down", "copy_mode"),
    [
        ("u::6,g::0,o::0", "u::7,g::5,o::5", 0o600),
        ("u::6,g::4,o::0", "u::7,g::5,o::5", 0o640),
        ("u::6,g::4,o::0", "u::7,g::5,g:7002:5,m::5,o::5", 0o600),
        ("u::6,g::4,g:7002:4,m::4,o::0", "u::7,g::5,g:7002:5,m::5,o::5", 0o640),
    ],
    ids=["the owner", "the group", "another team", "the same team"],
)
def test_a_folders_default_list_opens_no_copy(open_folder, entries, handed_down, copy_mode):
    Path("film").touch()
    set_list("film", entries)
    Path("out").mkdir()
    set_list("out", handed_down, "default")
    with guard(Path("film")).writing(Path("out/table"), Path("out/model")):
        Path("out/table").touch(), made("out/model/weights").touch()
    Path("out/data").mkdir()
    guard(Path("film")).close(Path("out/data"))
    made("out/data/images/shard").touch()
    assert {mode_of(f"out/{name}") for name in ("table", "model/weights", "data/images/shard")} == {copy_mode}
    assert mode_of("out/data") & 0o666 == copy_mode and mode_of("out") == 0o755


@pytest.mark.parametrize(("ours", "expected"), [(0o644, 0o644), (0o640, 0o640), (0o600, 0o600), (None, 0o600)])
def test_each_studys_scores_are_as_private_as_the_reports_and_the_aggregates_are_not(open_folder, ours, expected):
    for name, mode in (("truth.csv", 0o644), ("ours.csv", ours or 0o644)):
        Path(name).write_text("study_id,report\n1,Edema.\n")
        Path(name).chmod(mode)
    predictions = "ours.csv" if ours else pd.read_csv("ours.csv")
    mrid.score("truth.csv", predictions, meteor=False, resamples=1, per_study="rows.csv", latex="table.tex")
    assert [stat.S_IMODE(Path(name).stat().st_mode) for name in ("rows.csv", "table.tex")] == [expected, 0o644]


@pytest.mark.parametrize("closed", [0o022, 0o027, 0o077])
def test_a_bundles_files_have_one_mode(open_folder, closed):
    bundle = tiny_bundle(Path("encoder"))
    Path("encoder").chmod(0o700)
    os.umask(closed)
    bundle.save(Path("model"))
    os.umask(0o022)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in Path("model").rglob("*")}
    assert modes == {(False, 0o666 & ~closed), (True, 0o777 & ~closed)}
