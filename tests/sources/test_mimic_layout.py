import gzip
import os
import shutil
import zipfile

import pytest

from mrid.params.schema import DataParams
from mrid.sources.load import load_dataset
from mrid.sources.mimic.dataset import find_mimic_images
from mrid.sources.reports import parse_reports
from tests.sources.datasets import (
    JPG,
    METADATA,
    REPORTS,
    SPLIT,
    draw,
    film_path,
    load,
    mimic_reports,
    refusal,
    unzip,
    write_mimic,
    write_zip,
)

LAYOUTS = []


def layout(arrange):
    """`arrange` rearranges a download, and returns data.path, or that and other parameters."""
    LAYOUTS.append(arrange)
    return arrange


@layout
def the_jpg_release_with_the_reports_in_their_own_download(root):
    return root / JPG


@layout
def the_jpg_project(root):
    return root / "mimic-cxr-jpg"


@layout
def the_files_folder(root):
    return root / JPG / "files"


@layout
def the_metadata_file(root):
    return root / METADATA


@layout
def release_2_0_0(root):
    (root / "mimic-cxr/2.1.0").rename(root / "mimic-cxr/2.0.0")
    return (root / JPG).rename(root / "mimic-cxr-jpg/2.0.0")


@layout
def an_abandoned_older_release(root):
    draw(root / "mimic-cxr-jpg/2.0.0/files" / f"{film_path(1)}.jpg")
    return root


@layout
def tables_gunzipped(root):
    for table in (root / METADATA, root / SPLIT):
        table.with_suffix("").write_bytes(gzip.decompress(table.read_bytes()))
        table.unlink()
    return root


@layout
def tables_gunzipped_by_a_browser_that_kept_their_names(root):
    for table in (root / METADATA, root / SPLIT):
        table.write_bytes(gzip.decompress(table.read_bytes()))
    return root


@layout
def the_zip_among_the_tables(root):
    shutil.move(root / REPORTS, root / JPG)
    return root / JPG


@layout
def reports_unzipped_over_the_images(root):
    return unzip(root / REPORTS, root / JPG)


@layout
def reports_unzipped_into_notes(root):
    unzip(root / REPORTS, root / JPG / "notes")
    return root / JPG


@layout
def reports_unzipped_beside_the_images(root):
    unzip(root / REPORTS, root / "mimic-cxr-reports")
    return root / JPG


@layout
def the_zip_elsewhere_under_another_name(root):
    return root, {"reports": str((root / REPORTS).rename(root.parent.parent / "text.zip"))}


@layout
def reports_unzipped_elsewhere(root):
    return root, {"reports": str(unzip(root / REPORTS, root.parent.parent / "text"))}


@layout
def reports_zipped_again_on_windows(root):
    members = {f"mine/{name}".replace("/", "\\"): text.replace("\n", "\r\n") for name, text in mimic_reports().items()}
    write_zip(root / REPORTS, members)
    return root


@layout
def wget(root):
    top = root.parent / "wget"
    (top / "physionet.org").mkdir(parents=True)
    root.rename(top / "physionet.org/files")
    for folder in [path for path in top.rglob("*") if path.is_dir()]:
        (folder / "index.html").write_text("<html>")
    return top


@layout
def wget_from_its_innermost_folder(root):
    return wget(root) / "physionet.org/files" / JPG


@layout
def a_copy_resized_to_png(root):
    for image in list(root.rglob("*.jpg")):
        draw(image.with_suffix(".png"))
        image.unlink()
    (root / JPG / "files").rename(root / JPG / "files_256")
    return root


@layout
def a_flat_copy_among_the_tables(root):
    for image in list(root.rglob("*.jpg")):
        image.rename(root / JPG / image.name)
    shutil.rmtree(root / JPG / "files")
    return root


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return load(write_mimic(tmp_path_factory.mktemp("plain") / "download"))


@pytest.mark.parametrize("arrange", LAYOUTS)
def test_every_layout_gives_the_same_images_and_reports(mimic, plain, arrange, monkeypatch):
    monkeypatch.setattr("mrid.sources.mimic.layout.MAX_ENTRIES", 8)  # So that 17 images crowd a folder, as 377,110 do.
    arranged = arrange(mimic)
    path, data = arranged if isinstance(arranged, tuple) else (arranged, {})
    dataset = load(path, **data)
    assert (dataset.found.kind, dataset.found.patients, dataset.found.images) == ("mimic", 6, 14)
    assert dataset.source.images.drop(columns="path").equals(plain.source.images.drop(columns="path"))
    assert parse_reports(dataset.source.reports).equals(parse_reports(plain.source.reports))
    assert all((dataset.source.image_root / file).is_file() for file in dataset.files["path"])


def test_the_original_is_preferred_to_a_resized_copy_unless_that_is_named(mimic):
    copy = shutil.copytree(mimic / JPG / "files", mimic / JPG / "512")
    assert f"Images: {mimic / JPG / 'files'}." in load(mimic).found.description
    assert load(copy).source.image_root == copy


@pytest.mark.parametrize("arrange", [a_copy_resized_to_png, a_flat_copy_among_the_tables])
def test_a_published_path_is_found_in_a_copy(mimic, arrange):
    tree = find_mimic_images(DataParams(path=str(arrange(mimic))), mimic, mimic)
    assert tree.file(f"{film_path(9)}.jpg").is_file()


def test_a_relative_path_starts_from_the_project(mimic):
    assert load_dataset(DataParams(path="download"), mimic.parent).source.image_root == mimic / JPG / "files"


def test_the_zip_is_listed_once_and_again_when_it_changes(mimic, tmp_path, monkeypatch):
    def reports():
        return load_dataset(DataParams(path=str(mimic)), tmp_path, cache=tmp_path / "cache").source.reports

    first = reports()
    with monkeypatch.context() as patch:
        patch.delattr("mrid.sources.mimic.report_files.open_zip")
        assert reports().table.equals(first.table)

    next((tmp_path / "cache").iterdir()).write_bytes(b"")
    assert reports().table.equals(first.table)

    with zipfile.ZipFile(first.location) as archive:
        texts = {name: archive.read(name) for name in archive.namelist()}
    edited, before = first.table["path"][0], first.location.stat()
    with zipfile.ZipFile(first.location, "w") as archive:
        for name, text in texts.items():
            archive.writestr(name, text.swapcase() if name == edited else text)
    os.utime(first.location, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (reports().table["stamp"] != first.table["stamp"]).to_numpy().nonzero()[0].tolist() == [0]
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_a_missing_file_is_named_with_the_download_that_holds_it(mimic):
    for name in (SPLIT, REPORTS):
        (mimic / name).unlink()
    count, split, reports = refusal(mimic).splitlines()
    assert count == "The data has 2 problems:"
    assert "mimic-cxr-2.0.0-split.csv.gz" in split
    assert "physionet.org/content/mimic-cxr-jpg" in split
    assert "mimic-cxr-reports.zip" in reports
    assert "(physionet.org/content/mimic-cxr), not of MIMIC-CXR-JPG" in reports


def test_the_dicom_download_alone_is_told_what_it_lacks(mimic):
    message = refusal(mimic / "mimic-cxr")
    assert "The data has 3 problems" in message
    assert message.count("part of the MIMIC-CXR-JPG download") == 3
