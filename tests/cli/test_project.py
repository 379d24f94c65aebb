import re
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest
from PIL import Image

from mrid.cli.project import check, init, use
from mrid.errors import MridError
from mrid.params.loading import load_params
from mrid.sources.load import load_dataset
from mrid.workspace import Workspace
from tests.sources.datasets import REPORTS, draw, write_chest_imagenome, write_mimic, write_rows


@pytest.fixture
def project(tmp_path, monkeypatch):
    init(tmp_path / "project", "smoke")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def write_manifest(folder, image_folder="films"):
    (folder / image_folder).mkdir(parents=True)
    rows = ["patient_id,image,report"]
    for patient in range(30):
        Image.effect_noise((40, 40), 50).save(folder / image_folder / f"{patient}.png")
        rows.append(f"{patient},{image_folder}/{patient}.png,The lungs are clear.")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


@pytest.mark.parametrize("already_ignored", ["", "*.png"])
@pytest.mark.parametrize("folder", [".", "my data [1]"])
def test_data_inside_the_project_is_kept_out_of_git(project, folder, already_ignored, capsys):
    (project / ".git/info").mkdir(exist_ok=True)
    (project / ".git/info/exclude").write_text(already_ignored)
    use("smoke", write_manifest(project / folder).relative_to(project))
    assert "30 patients" in capsys.readouterr().out
    assert load_params(Workspace.params).data.path == Path(folder, "manifest.csv").as_posix()
    untracked = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], text=True)
    assert untracked == ""


def test_no_name_of_a_patients_folder_or_file_reaches_git_or_the_log(project, capsys):
    names = [f"Example Pat_MRN{number}{'/a.png' if number % 2 else ''}" for number in range(12)]
    for number, name in enumerate(names):
        draw(project / f"{number}.png")
        (project / name).parent.mkdir(exist_ok=True)
        (project / f"{number}.png").rename(project / name)
    write_rows(project / "list.csv", [["patient_id", "image", "report"], *([name, name, "Clear."] for name in names)])
    use("smoke", Path("list.csv"))
    subprocess.run(["git", "add", "--all"], check=True)
    staged = subprocess.check_output(["git", "diff", "--cached"], text=True)
    assert re.findall(r"^\+\+\+ b/(.*)", staged, re.MULTILINE) == [".gitignore", "params.yaml"]
    assert "MRN" not in staged + "".join(capsys.readouterr())


def test_a_copy_of_a_project_reads_its_own_data_and_still_finds_data_outside(project, tmp_path):
    for data, expected in ((project / "mine", "copy-mine/mine"), (tmp_path / "outside", "outside")):
        use("smoke", write_manifest(data))
        copy = shutil.copytree(project, tmp_path / f"copy-{data.name}")
        assert load_dataset(load_params(copy / Workspace.params).data, copy).source.image_root == tmp_path / expected


def test_a_split_with_no_patient_cannot_be_chosen_for_scoring(project, tmp_path, capsys):
    manifest = write_manifest(tmp_path / "mine")
    with pytest.raises(MridError, match=r"evaluate\.split is test, but no study in that split"):
        use("smoke", manifest, ["data.test_share=0", "evaluate.split=test"])
    use("smoke", manifest, ["data.test_share=0"])
    Workspace.params.write_text(Workspace.params.read_text().replace("split: val", "split: test"))
    with pytest.raises(MridError, match="1 of the checks failed"):
        check(steps=False)
    assert "evaluate.split is test" in capsys.readouterr().out


def test_bad_data_changes_nothing(project, tmp_path):
    (tmp_path / "manifest.csv").write_text("patient_id,image\n1,a.png\n")
    before = Workspace.params.read_text()
    for command in (lambda data: use("demo", data), lambda data: init(tmp_path / "other", data=data)):
        with pytest.raises(MridError, match="report"):
            command(tmp_path / "manifest.csv")
    assert Workspace.params.read_text() == before and not (tmp_path / "other").exists()
    with pytest.raises(MridError, match="not an empty folder"):
        init(project)


def test_check_lists_every_problem_at_once(project, tmp_path, monkeypatch, capsys):
    (tmp_path / "empty").mkdir()
    wrong = [f"model.image_encoder={tmp_path}/empty", f"model.text_encoder={tmp_path}/empty", "evaluate.meteor=true"]
    use("smoke", assignments=[*wrong, f"evaluate.chexbert={tmp_path}/none.pth"])
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(MridError, match="5 of the checks failed"):
        check()
    failed = [line[9:24].strip() for line in capsys.readouterr().out.splitlines() if line.startswith("PROBLEM")]
    assert failed == ["image encoder", "text encoder", "chexbert", "java", "disk"]


@pytest.mark.parametrize("damaged", [["mimic-cxr-reports.zip"], ["mimic-cxr-reports.zip", "scene_graph.zip"]])
def test_check_names_each_zip_that_lists_whole_but_is_damaged_inside(project, tmp_path, damaged, capsys):
    download = write_mimic(tmp_path / "download")
    graphs = write_chest_imagenome(tmp_path / "imagenome", [(2, 1, "left lung", ["worsened"], ["pneumonia"])])
    use("smoke", download, assignments=[f"data.chest_imagenome={graphs}"])
    check(steps=False)
    for archive in (download / REPORTS, graphs):
        if archive.name in damaged:
            archive.write_bytes(archive.read_bytes().replace(b"Fine.", b"Fin\0.").replace(b"worsened", b"\0" * 8))
    capsys.readouterr()
    with pytest.raises(MridError, match="1 of the checks failed"):
        check(steps=False)
    assert re.findall(r"([\w-]+\.zip) cannot be read as a zip \(Bad CRC", capsys.readouterr().out) == damaged
