"""`mrid serve` on a real port: called by programs, and opened in a real browser."""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from aiohttp import web
from PIL import Image
from typer.testing import CliRunner

import mrid
from mrid.bundle.schema import PHANTOM_WARNING
from mrid.cli.app import app
from mrid.inference.cautions import PRIOR_IS_LATER, TWO_PATIENTS
from mrid.inference.heat_map import NO_MAP
from mrid.inference.loading import load_predictor
from mrid.inference.page import page_html
from mrid.inference.prediction import Examination
from mrid.inference.server import HOW_TO_SEND, SWAPPED, WRONG_TOKEN, application
from tests.tiny import HEADS
from tests.use import save_model, write_film

pytestmark = pytest.mark.filterwarnings("ignore::mrid.MridWarning")

DOCS, DOCUMENTED_ADDRESS = Path(__file__).parents[2] / "docs" / "predict.md", "http://127.0.0.1:7860"
TOKEN = "the-token"
# The edema is in every film and never stable, and the effusion is in none.
MOVING = HEADS.model_copy(update={"thresholds": {"edema": 0.0, "pleural_effusion": 1.0}, "with_stable": ()})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    save_model(folder / "model", source="phantom", heads=MOVING)
    write_film(folder / "current.dcm", PatientID="1", StudyDate="20240602")
    write_film(folder / "prior.dcm", PatientID="1", StudyDate="20240528")
    write_film(folder / "stranger.dcm", PatientID="2")
    write_film(folder / "other.png")
    (folder / "notes.png").write_text("not a film")
    (folder / "large.png").write_bytes(bytes(2 << 20))
    return folder


@pytest.fixture(scope="module", autouse=True)
def no_proxy():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@contextmanager
def serving(predictor, token=TOKEN, port=0):
    loop, runner = asyncio.new_event_loop(), web.AppRunner(application(predictor, token, max_megabytes=1))
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.TCPSite(runner, "127.0.0.1", port).start(), loop).result()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture(scope="module")
def address(folder):
    with serving(load_predictor(folder / "model")) as address:
        yield address


def post(address, folder, *fields, token=TOKEN):
    """Each field is "name=file"."""
    named = [field.split("=") for field in fields]
    files = [(name, (file, (folder / file).read_bytes())) for name, file in named]
    return requests.post(address, params={"token": token}, files=files)


def documented(language, address):
    blocks = re.findall(rf"```{language}\n(.*?)```", DOCS.read_text(), re.DOTALL)
    (block,) = (block for block in blocks if DOCUMENTED_ADDRESS in block)
    return block.replace(DOCUMENTED_ADDRESS, address)


def documented_curl(address, folder, token):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    environment = os.environ | {"TOKEN": token}
    command = documented("sh", address)
    return subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True).stdout


def test_the_docs_calls_get_what_mrid_predict_prints(address, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TOKEN", TOKEN)
    printed = CliRunner().invoke(app, "predict current.dcm --prior prior.dcm --model model --json").stdout
    assert json.loads(printed)["directions"].keys() == {"edema"}
    exec(documented("python", address), {})
    assert capsys.readouterr().out == json.loads(printed)["report"] + "\n"
    alone = CliRunner().invoke(app, "predict other.png --model model --json").stdout
    assert post(f"{address}/predict", folder, "image=other.png").text == alone
    assert documented_curl(address, folder, TOKEN) == printed


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ("", 400, HOW_TO_SEND),
        ("prior=prior.dcm", 400, HOW_TO_SEND),
        ("image=current.dcm previous=prior.dcm", 400, HOW_TO_SEND),
        ("image=current.dcm prior=prior.dcm prior=other.png", 400, HOW_TO_SEND),
        ("image=large.png", 413, "A film is larger than 1 MB."),
        ("image=notes.png", 422, "notes.png: it is not a JPEG, PNG or DICOM file."),
        ("image=current.dcm prior=stranger.dcm", 422, TWO_PATIENTS),
        ("image=prior.dcm prior=current.dcm", 422, PRIOR_IS_LATER),
    ],
)
def test_bad_input_gets_its_status_and_its_reason(address, folder, fields, status, message):
    response = post(f"{address}/predict", folder, *fields.split())
    assert response.status_code == status
    assert message in response.json()["error"]


def test_a_malformed_call_gets_json_too(address):
    route, form = f"{address}/predict?token={TOKEN}", {"Content-Type": "multipart/form-data; boundary=b"}
    cut = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\npixels'
    for response in (
        requests.post(route, files={"image": (None, "current.dcm")}),  # curl -F without its @
        requests.post(route, headers=form, data=b"no parts"),
        requests.post(route, headers=form, data=cut),
    ):
        assert (response.status_code, response.json()) == (400, {"error": HOW_TO_SEND})
    response = requests.get(route)
    assert (response.status_code, response.json()) == (405, {"error": "Programs call POST /predict."})


def test_only_the_token_opens_any_route(address, folder):
    assert requests.get(address, params={"token": TOKEN}).status_code == 200
    for token in (None, "", "wrong", "tökén", TOKEN[:-1]):
        refused = [requests.get(address, params={"token": token})]
        refused += [requests.get(address, headers={"Authorization": f"Bearer {token}"})]
        for route in ("predict", "page/result", "page/figure"):
            refused.append(post(f"{address}/{route}", folder, "image=other.png", token=token))
        assert {(one.status_code, one.json()["error"]) for one in refused} == {(401, WRONG_TOKEN)}


def test_an_examinations_refusal_and_its_caution_reach_the_route_and_the_page(address, folder, monkeypatch):
    def refuse(*_):
        raise mrid.MridError("The film is unfamiliar.")

    monkeypatch.setattr(Examination, "cautions", ["A <strange> film."])
    answer = post(f"{address}/predict", folder, "image=other.png").json()
    assert answer["cautions"] == [PHANTOM_WARNING, "A <strange> film."]
    assert "A &lt;strange&gt; film." in post(f"{address}/page/result", folder, "image=other.png").text
    monkeypatch.setattr(Examination, "of_files", refuse)
    for route in ("predict", "page/result"):
        response = post(f"{address}/{route}", folder, "image=other.png")
        assert (response.status_code, response.json()) == (422, {"error": "The film is unfamiliar."})


def test_a_swap_excuses_only_the_dates_and_is_marked_only_if_they_run_backwards(address, folder):
    route = f"{address}/page/result?swapped"
    backwards = post(route, folder, "image=prior.dcm", "prior=current.dcm")
    forwards = post(route, folder, "image=current.dcm", "prior=prior.dcm")
    assert [(one.status_code, SWAPPED in one.text) for one in (backwards, forwards)] == [(200, True), (200, False)]
    assert post(route, folder, "image=current.dcm", "prior=stranger.dcm").json() == {"error": TWO_PATIENTS}


@pytest.mark.parametrize("heads", [None, MOVING], ids=["no heads", "heads"])
def test_the_page_has_the_terminals_numbers_and_no_phantoms_for_a_model_of_real_films(folder, tmp_path, heads):
    model = save_model(tmp_path / "model", heads=heads)
    terminal = str(mrid.load(model).predict(folder / "current.dcm", folder / "prior.dcm"))
    with serving(predictor := load_predictor(model)) as address:
        html = post(f"{address}/page/result", folder, "image=current.dcm", "prior=prior.dcm").text
    shown = {}
    for row in html.split("<tr")[1:]:
        if finding := re.search('scope="row">(.*?)<', row):
            name = finding[1].replace(" ", "_")  # the terminal has the directions last, and the page has them first
            shown[name] = re.findall(r">(\d\.\d\d)<", row) + shown.get(name, [])
    assert shown == {name: numbers for name, *numbers in map(str.split, terminal.splitlines()[3:])}
    assert "Phantom example" not in page_html(predictor)


def test_a_port_in_use_gets_one_line(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = ["serve", "--model", str(folder / "model"), "--port", str(taken.getsockname()[1])]
        with pytest.raises(mrid.MridError, match="Cannot listen on port"):
            CliRunner().invoke(app, line, catch_exceptions=False)


@pytest.mark.slow
def test_each_launch_has_its_own_token_and_leaves_no_upload_and_no_log(folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-c", "from mrid.cli.app import main; main()", "serve"]
    command += ["--model", str(folder / "model"), "--port", str(port)]
    environment, tokens = os.environ | {"TMPDIR": str(tmp_path)}, set()
    for stop in ("kill", "terminate"):
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
            try:
                address, token = re.search(r"(http://\S+)/\?token=(\S+)", server.stderr.readline()).groups()
                assert json.loads(documented_curl(address, folder, token))["report"]
            finally:
                getattr(server, stop)()
            assert server.stderr.read() == ""
        tokens.add(token)
        assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    assert len(tokens) == 2


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def drop(page, field, file):
    """As the desktop does it, through the browser's own handling of a drag."""
    (box := page.locator(f"#{field}")).scroll_into_view_if_needed()
    corner, session = box.bounding_box(), page.context.new_cdp_session(page)
    drag = {"x": corner["x"] + 20, "y": corner["y"] + 20}
    drag["data"] = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", drag | {"type": step})


# Whatever is wider than its own box, or than the window.
SPILLING = """() => [...document.querySelectorAll("html, th, td, figcaption, button, p")]
    .filter((one) => one.scrollWidth > one.clientWidth + 1 || one.getBoundingClientRect().right > innerWidth)
    .map((one) => one.textContent)"""


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 768, 390])
def test_the_page_in_a_browser(folder, browser, width):
    from playwright.sync_api import expect

    model, predictor = mrid.load(folder / "model"), load_predictor(folder / "model")
    current, prior, other = (folder / name for name in ("current.dcm", "prior.dcm", "other.png"))
    context = browser.new_context(viewport={"width": width, "height": 900})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page, asked, crashes = context.new_page(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: crashes.append(error))
    result, error, report = page.locator("#result"), page.locator("#error"), page.locator("#report")

    def press(name):
        page.get_by_role("button", name=name).click()

    def expect_answer(*films):
        prediction = model.predict(*films)
        edema = [f"{value:.2f}" for value in prediction.changes["edema"].values()]
        expect(page.locator("#changes .share")).to_have_text(edema)
        expect(report).to_have_text(prediction.report)
        return edema

    with serving(predictor) as address:
        page.goto(f"{address}/?token={TOKEN}")
        page.locator("#image input").set_input_files(current)
        expect(result).to_contain_text("Add a prior film")
        drop(page, "prior", prior)
        forwards = expect_answer(current, prior)
        expect(page.locator("figcaption")).to_have_text(["Prior", "Current", re.compile("Where the edema (imp|wor)")])
        expect(page.locator("img").last).to_have_js_property("naturalWidth", 473)
        page.locator("th[scope=row]").evaluate_all(
            "all => all.map(th => th.textContent = 'enlarged cardiomediastinum')"
        )
        assert page.evaluate(SPILLING) == []

        press("Copy the report")
        expect(result).to_contain_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == model.generate(current, prior)
        with page.expect_download(timeout=120_000) as download:
            press("Download the figure")
        mrid.save_figure(model.explain(current, prior), folder / "expected.png")
        with Image.open(download.value.path()) as figure, Image.open(folder / "expected.png") as expected:
            assert (figure.format, figure.tobytes() == expected.tobytes()) == ("PNG", True)

        press("Swap the order")
        assert (
            expect_answer(write_film(folder / "prior.png"), write_film(folder / "current.png")) != forwards
        )  # undated
        expect(result).to_contain_text(SWAPPED)
        press("Swap the order")
        expect_answer(current, prior)
        expect(result).not_to_contain_text(SWAPPED)

        drop(page, "image", other)
        assert expect_answer(other, prior) != forwards
        drop(page, "prior", other)
        expect(page.locator("figcaption").last).to_have_text(NO_MAP)
        expect(page.locator("img")).to_have_count(2)
        for name, message in {"notes.png": "it is not a JPEG", "large.png": "larger than 1 MB"}.items():
            drop(page, "image", folder / name)
            expect(error).to_contain_text(message)
            expect(result).to_be_empty()
        press("Phantom example 1")
        expect(result).to_contain_text(PHANTOM_WARNING)
        expect(error).to_be_hidden()
        press("Remove the prior film")
        expect(page.locator("figcaption")).to_have_text(["Current"])

    drop(page, "image", current)
    expect(error).to_contain_text("Check that mrid serve is still running")
    with serving(predictor, "a-new-token", int(address.rpartition(":")[2])):
        drop(page, "prior", prior)
        expect(error).to_contain_text("The server has restarted since this tab was opened.")
        context.close()
    assert [url for url in asked if not url.startswith((address, "data:", "blob:"))] == crashes == []
