import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mrid.errors import MridError
from mrid.images import pack
from mrid.images.decode import read_image
from mrid.images.pack import BATCH_SIZE, PackSummary, Progress, pack_images
from mrid.images.store import ImageStore
from tests.use import write_film

COUNT, SIZE = 100, 16

# Dies with three batches in the journal, and a fourth whose rows are on the disk but not in the journal.
KILLED_RUN = """
import os, signal, sys
from pathlib import Path
from mrid.images import pack

root, size, add = Path(sys.argv[1]), int(sys.argv[2]), pack.Progress.add
pack.SECONDS_BETWEEN_SAVES = 0

def add_or_die(progress, batch, images, reasons, tags):
    if "050" in batch.paths:
        progress.rows.append(images)
        progress.rows.sync()
        os.kill(os.getpid(), signal.SIGKILL)
    add(progress, batch, images, reasons, tags)

pack.Progress.add = add_or_die
paths = {path.stem: path for path in sorted(root.glob("*.png"))}
pack.pack_images(paths, root / "store", size, max_unreadable=0.05, workers=2, resume_folder=root / "resume")
"""


def draw(path, seed):
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(24, 20), dtype=np.uint8)).save(path)
    return path


@pytest.fixture
def films(tmp_path):
    return {f"{number:03}": draw(tmp_path / f"{number:03}.png", number) for number in range(COUNT)}


@pytest.fixture
def run(films, tmp_path):
    def run_pack(name="store", size=SIZE, max_unreadable=0.05, workers=2, **options):
        options |= {"max_unreadable": max_unreadable, "workers": workers, "resume_folder": tmp_path / "resume"}
        return pack_images(films, tmp_path / name, size, **options)

    return run_pack


@pytest.fixture
def interrupt(run, monkeypatch):
    """Press Ctrl-C after three batches."""
    add = Progress.add

    def add_or_stop(progress, batch, *outcome):
        if "050" in batch.paths:
            raise KeyboardInterrupt
        add(progress, batch, *outcome)

    def interrupted_run(**options):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Progress, "add", add_or_stop)
            run(**options)

    return interrupted_run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_holds(folder, films, size=SIZE):
    store = ImageStore(folder)
    assert (store.ids, store.size) == (list(films), size)
    np.testing.assert_array_equal(
        store.read(reversed(films)), [read_image(films[key], size) for key in reversed(films)]
    )


def test_the_store_holds_what_the_reader_gives_with_any_number_of_workers(run, films, tmp_path):
    assert run() == run("alone", workers=1) == PackSummary(packed=COUNT, unreadable=0)
    assert_holds(tmp_path / "store", films)
    assert contents(tmp_path / "store") == contents(tmp_path / "alone")
    assert not (tmp_path / "resume").exists()


def test_unreadable_images_are_skipped_counted_and_listed(run, films, tmp_path, capsys):
    films["003"].unlink()
    films["040"].write_bytes(b"")
    films["099"].write_bytes(films["099"].read_bytes()[:200])
    assert run(max_unreadable=0.03) == PackSummary(packed=97, unreadable=3)
    assert "Skipped 3 of 100 images" in capsys.readouterr().err
    listing = pd.read_parquet(tmp_path / "store/unreadable.parquet")
    assert listing["path"].tolist() == [str(films.pop(key)) for key in listing["image_id"]]
    for reason, cause in zip(listing["reason"], ["does not exist", "empty", "cut short"], strict=True):
        assert cause in reason
    assert_holds(tmp_path / "store", films)
    with pytest.raises(MridError, match="Image '040' is not in"):
        ImageStore(tmp_path / "store").read(["040"])


def test_past_the_share_packing_fails_and_raising_the_share_continues(run, films, tmp_path, capsys):
    for key in ("020", "070"):
        films[key].write_text("not an image")
    with pytest.raises(MridError, match=r"(?s)2 of 100 .*data\.max_unreadable.*not a JPEG[^/]*listed in"):
        run(max_unreadable=0.01)
    assert pd.read_parquet(tmp_path / "store/unreadable.parquet")["image_id"].tolist() == ["020", "070"]
    with pytest.raises(MridError, match="unfinished"):
        ImageStore(tmp_path / "store")
    assert run(max_unreadable=0.02) == PackSummary(packed=98, unreadable=2)
    assert "Continuing after 80 of 100" in capsys.readouterr().err


def test_missing_files_fail_before_anything_is_decoded(run, films, monkeypatch):
    for key in list(films)[-6:]:
        films[key].unlink()
    monkeypatch.setattr(pack, "ProcessPoolExecutor", lambda *_, **__: pytest.fail("Decoding began."))
    with pytest.raises(MridError, match="6: the file does not exist"):
        run()


def test_no_share_allows_an_empty_store(run, films):
    for path in films.values():
        path.write_text("not an image")
    with pytest.raises(MridError, match="None of the 100 images"):
        run(max_unreadable=1)
    films.clear()
    with pytest.raises(MridError, match="no images to pack"):
        run()


def test_after_a_kill_packing_continues_to_the_same_bytes(run, films, tmp_path, capsys):
    films["010"].write_text("not an image")
    run("unbroken")
    # The output pipe closes only when the workers have ended too, so this also shows that none is left behind.
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_RUN, tmp_path, str(SIZE)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        timeout=300,
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    with (tmp_path / "resume/journal.jsonl").open("a") as journal:
        journal.write('["a line that the kill cut sh')
    assert run() == PackSummary(packed=99, unreadable=1)
    assert "Continuing after 48 of 100" in capsys.readouterr().err
    assert contents(tmp_path / "store") == contents(tmp_path / "unbroken")


def test_a_file_that_changed_in_between_is_packed_again(run, interrupt, films, tmp_path, capsys):
    interrupt()
    draw(films["035"], seed=1000)
    run()
    assert "Continuing after 32 of 100" in capsys.readouterr().err
    assert_holds(tmp_path / "store", films)


def test_an_unreadable_film_is_tried_again_as_the_run_reads_it(run, interrupt, films, capsys):
    faint = np.full((64, 64), 100, np.uint8)
    faint[30, 30] = 101  # blank once it is shrunk, unless it is equalised first
    Image.fromarray(faint).save(films["010"])
    assert run("equalised").unreadable == 0
    interrupt(equalize_all=False)
    assert run(equalize_all=False).unreadable == 1
    assert "Continuing after 48 of 100" in capsys.readouterr().err


def test_the_headers_of_films_packed_before_an_interruption_are_kept(run, interrupt, films, tmp_path):
    for image_id, patient in (("001", "007"), ("002", "8"), ("099", "7")):
        films[image_id] = write_film(tmp_path / f"{image_id}.dcm", PatientID=patient)
    interrupt()
    run()
    patients = pd.read_parquet(tmp_path / "store/headers.parquet").set_index("image_id")["header_patient"]
    assert patients["001"] == patients["099"] != patients["002"]


def test_another_size_starts_afresh(run, interrupt, films, tmp_path):
    interrupt()
    run(size=8)
    assert_holds(tmp_path / "store", films, size=8)


def test_every_core_gets_a_worker_and_only_a_few_batches_wait_in_memory(run, monkeypatch):
    pool_sizes, submitted, waiting, add = [], [], [], Progress.add

    class CountingPool(ThreadPoolExecutor):
        def __init__(self, workers, initializer):
            pool_sizes.append(workers)
            super().__init__(workers)

        def submit(self, *arguments):
            submitted.append(arguments)
            return super().submit(*arguments)

    def count_and_add(*arguments):
        waiting.append(len(submitted) - len(waiting))
        add(*arguments)

    monkeypatch.setattr(pack, "ProcessPoolExecutor", CountingPool)
    monkeypatch.setattr(pack, "available_cores", lambda: 3)
    monkeypatch.setattr(pack, "BATCHES_AHEAD_PER_WORKER", 1)
    monkeypatch.setattr(Progress, "add", count_and_add)
    run(workers=None)
    assert pool_sizes == [3]
    assert max(waiting) == 3 < COUNT // BATCH_SIZE
