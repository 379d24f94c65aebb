"""`mrid serve` in a real browser."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import mrid
from mrid.bundle.schema import PHANTOM_WARNING
from mrid.inference.cautions import TWO_PATIENTS
from tests.use import save_model, write_film

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::mrid.MridWarning")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("gradio")
    return save_model(tmp_path_factory.mktemp("serve") / "model", source="phantom")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@contextmanager
def started(folder, port, temporary):
    command = [sys.executable, "-c", "from mrid.cli.app import main; main()", "serve", "--max-upload-mb", "1"]
    command += ["--model", str(folder), "--port", str(port)]
    with subprocess.Popen(
        command, env=os.environ | {"TMPDIR": str(temporary)}, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            yield run
        finally:
            run.terminate()


def printed_address(server):
    return next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))


def test_only_the_token_opens_the_page_and_a_killed_servers_uploads_go_at_the_next_launch(folder, tmp_path):
    import httpx

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with started(folder, port, tmp_path) as server, httpx.Client(trust_env=False) as owner:
        address = printed_address(server)
        root = address.partition("/?")[0]
        assert owner.get(address, follow_redirects=True).status_code == 200
        [upload] = owner.post(f"{root}/gradio_api/upload", files={"files": ("film.png", b"pixels")}).json()
        assert owner.get(f"{root}/gradio_api/file={upload}").content == b"pixels"
        assert owner.get(f"{root}/config").json()["run_history"] is False
        for path in ("/", "/config", "/?token=wrong", f"/gradio_api/file={upload}"):
            assert httpx.get(root + path, trust_env=False).status_code == 401
        server.kill()
    assert Path(upload).exists()
    with started(folder, port, tmp_path) as server:
        assert printed_address(server) != address
        assert not Path(upload).exists()


def test_the_page_compares_swaps_explains_bad_files_and_leaves_nothing(folder, browser, tmp_path):
    from playwright.sync_api import expect

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (temporary := tmp_path / "temporary").mkdir()
    model, address = mrid.load(folder), f"http://127.0.0.1:{port}"
    current, prior = write_film(tmp_path / "current.png"), write_film(tmp_path / "prior.dcm", PatientID="1")
    forward, backward = model.predict(current, prior), model.predict(prior, current)
    assert forward.report != backward.report
    page, elsewhere = browser.new_page(viewport={"width": 1280, "height": 1150}), []
    page.route(lambda url: not url.startswith(address), lambda to: (elsewhere.append(to.request.url), to.abort()))

    def upload(role, file):
        box = page.locator(f"#{role}-file")
        if (clear := box.get_by_label("Clear")).count():
            clear.first.click()
        box.locator("input[type=file]").set_input_files(file)

    with started(folder, port, temporary) as server:
        page.goto(printed_address(server))
        notices, report = page.locator("#notices"), page.locator("#report p")
        upload("current", current)
        expect(report).to_have_text(model.generate(current))
        upload("prior", prior)
        expect(report).to_have_text(forward.report)
        edema = [f"{value:.2f}" for value in forward.progression["edema"].values()]
        expect(page.locator("#progression tr", has_text="edema").locator("td")).to_have_text(edema)
        expect(notices).to_contain_text(PHANTOM_WARNING)
        for name in ("prior", "current", "heat-map"):
            expect(page.locator(f"#{name} img")).to_have_js_property("naturalWidth", 473)

        page.get_by_role("button", name="Swap the order").click()
        expect(report).to_have_text(backward.report)
        upload("prior", write_film(tmp_path / "stranger.dcm", PatientID="2"))
        expect(notices).to_have_text(TWO_PATIENTS)
        expect(report).to_have_count(0)

        page.get_by_role("button", name="Phantom example 1").click()
        expect(notices).to_contain_text(PHANTOM_WARNING)
        expect(page.locator("#heat-map img")).to_be_visible()

        (tmp_path / "notes.png").write_text("not a film")
        upload("current", tmp_path / "notes.png")
        expect(notices).to_have_text("Cannot read notes.png: it is not a JPEG, PNG or DICOM file.")
        expect(report).to_have_count(0)

        (tmp_path / "large.png").write_bytes(bytes(2 << 20))
        upload("current", tmp_path / "large.png")
        expect(page.locator(".toast-body")).to_contain_text("size")
        assert list(temporary.rglob("prior.dcm"))
        page.close()
    assert elsewhere == []
    assert [path for path in Path(temporary).rglob("*") if path.is_file()] == []


def test_a_port_in_use_gets_one_line(folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, started(folder, taken.getsockname()[1], tmp_path) as server:
        assert server.stderr.read().startswith("Error: Cannot listen on port")
