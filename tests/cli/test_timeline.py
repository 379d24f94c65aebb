import re
import shutil
import stat
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
from typer.testing import CliRunner

from mrid.bundle.schema import PHANTOM_WARNING
from mrid.cli.app import app
from mrid.errors import MridError
from mrid.inference.cautions import TWO_PATIENTS
from mrid.inference.manifest import TIED_PRIOR
from mrid.tables.read import read_table
from tests.tiny import HEADS
from tests.use import save_model, write_film

THRESHOLDS = {"edema": 0.01, "pleural_effusion": 0.02, "cardiomegaly": 0.9999}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    heads = HEADS.model_copy(update={"thresholds": THRESHOLDS})
    return save_model(tmp_path_factory.mktemp("timeline") / "model", "phantom", heads=heads)


@pytest.fixture
def run(tmp_path, model):
    """Returns each page by its patient's id."""

    def run(rows, *options, model=model):
        for name in set(re.findall(r"\b\w\.png", rows)):
            write_film(tmp_path / name)
        (tmp_path / "films.csv").write_text(rows)
        run.said = mrid("timeline", tmp_path / "films.csv", "--output", tmp_path / "out", "--model", model, *options)
        run.table = read_table(tmp_path / "out/timeline.csv", ["patient_id", "page"])
        pages = dict(zip(run.table["patient_id"], run.table["page"], strict=True))
        assert sorted(pages.values()) == sorted(file.name for file in tmp_path.glob("out/*.html"))
        return {patient: (tmp_path / "out" / page).read_text() for patient, page in pages.items()}

    return run


def mrid(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def articles(page):
    """Each study's text."""
    found = re.findall(r"<article.*?</article>", page, re.DOTALL)
    return [" ".join(unescape(re.sub(r"<[^>]+>", " ", one)).split()) for one in found]


def chart(page, measure="probability"):
    """Edema's points, as their places and values, and its lines, as the places that they join."""
    drawn = page.split(f'class="chart {measure}" data-finding="edema"')[1].split("</figure>")[0]
    points = re.findall(r'cx="(.+?)%".*: (.+)</title>', drawn)
    lines = re.findall(r'class="step.*x1="(.+?)%".*x2="(.+?)%"', drawn)
    return [float(x) for x, _ in points], [value for _, value in points], [tuple(map(float, one)) for one in lines]


def test_the_table_and_the_page_say_what_predict_says(run, model, tmp_path):
    pages = run("patient_id,image,day_offset\n1,a.png,8\n1,b.png,-2\n2,c.png,0\n1,d.png,0\n1,gone.jpg,3")
    mrid("predict", tmp_path / "films.csv", "--output", tmp_path / "predicted.csv", "--model", model)
    predicted = read_table(tmp_path / "predicted.csv", ["patient_id"])
    pd.testing.assert_frame_equal(run.table.drop(columns=["page", "day_offset"]), predicted)
    assert {"pleural_effusion_side", "edema_severity"} < set(predicted)

    rows, page = predicted[predicted["patient_id"] == "1"], pages["1"]
    for measure, column in (("probability", "edema_present"), ("severity", "edema_severity")):
        values = [f"{float(cell):.2f}" for cell in rows[column]]
        assert chart(page, measure) == ([0, 20, 100], values, [(0, 20), (20, 100)])
    drawn = page.split('class="chart probability" data-finding="edema"')[1].split("</figure>")[0]
    top, threshold = (float(re.search(one, drawn)[1]) for one in (r"<span>(.+?)<", r'"threshold".*y1="(.+?)%'))
    heights = [top * (1 - float(y) / 100) for y in (threshold, *re.findall(r'cy="(.+?)%', drawn))]
    assert heights == pytest.approx([0.01, *map(float, rows["edema_present"])], abs=1e-3)
    assert rows["edema_direction"].any()
    for text, row in zip(articles(page), rows.to_dict("records"), strict=True):
        way = row["edema_direction"]
        change = f" {way} {float(row[f'edema_{way}']):.2f}" if way else ""
        assert row["report"] in text and f"Edema {float(row['edema_present']):.2f}{change}" in text
    assert "Compared with film 2 , 8 days earlier" in articles(page)[2] and "Threshold 0.01" in page
    assert page.count("data:image/jpeg") == 3 and "no readable frontal film: 1 study" in page
    assert 'class="chart' not in pages["2"] and "Cardiomegaly" in articles(pages["2"])[0]
    for page in pages.values():
        assert unescape(page).count(PHANTOM_WARNING) == 1 and "not a medical device" in page
        assert not re.search(r'<script|<link|url\(|src=|href="(?!#|data:)', page)


def test_dates_are_shown_as_dates_and_studies_of_one_day_keep_what_order_they_have(run):
    rows = "1,a.png,03/02/2024,\n1,b.png,03/02/2024,\n1,c.png,13/02/2024,\n1,d.png,,\n"
    pages = run(f"patient_id,image,date,time\n{rows}2,e.png,01/02/2024,20:30\n2,f.png,01/02/2024,08:00")
    assert list(run.table["date"]) == [*["2024-02-03"] * 2, "2024-02-13", "", "2024-02-01 08:00", "2024-02-01 20:30"]
    places, _, lines = chart(pages["1"])
    assert (places, lines) == ([0, 0, 60, 85], [(0, 60)])
    assert "share a day" in pages["1"] and "no date or order for 1 study" in pages["1"]
    assert TIED_PRIOR in articles(pages["1"])[2] and articles(pages["1"])[3].startswith("4 No date")
    assert "12.5 hours earlier" in pages["2"] and ">20:30</text>" in pages["2"] and "share a day" not in pages["2"]


def test_an_order_is_not_passed_off_as_time(run):
    [page] = run("patient_id,image,order\n1,a.png,30\n1,b.png,1\n1,c.png,2").values()
    assert list(run.table["image"]) == ["b.png", "c.png", "a.png"] and chart(page)[0] == [0, 50, 100]
    assert "says nothing of the time between" in page and not re.search(r"Day \d|days? earlier|1970", page)


def test_with_no_order_only_a_named_prior_joins_two_studies(run):
    pages = run("patient_id,image,prior_study_id\n1,a.png,\n1,b.png,\n2,c.png,d.png\n2,d.png,")
    assert list(run.table["image"]) == ["a.png", "b.png", "d.png", "c.png"]
    assert [chart(page)[2] for page in pages.values()] == [[], [(25, 75)]]
    assert all("no date or order for 2 studies" in page and "Day " not in page for page in pages.values())


def test_a_refused_study_keeps_its_place_and_its_reason(run, tmp_path):
    write_film(tmp_path / "side.dcm", ViewPosition="LL")
    write_film(tmp_path / "x.dcm", PatientID="1")
    write_film(tmp_path / "y.dcm", PatientID="2")
    write_film(tmp_path / "only.dcm", ViewPosition="LL")
    rows = "1,a.png,0\n1,side.dcm,1\n1,x.dcm,2\n1,y.dcm,3\n1,b.png,4\n2,only.dcm,0"
    pages = run(f"patient_id,image,day_offset\n{rows}")
    assert list(run.table["refused"] != "") == [False, True, False, True, False, True]
    texts = articles(pages["1"])
    assert "shows a lateral" in texts[1] and f"Refused. {TWO_PATIENTS}" in texts[3]
    places, _, lines = chart(pages["1"])
    assert (places, lines) == ([0, 50, 100], [(0, 50)]) and "Refused." in pages["2"]


def test_a_model_without_heads_has_reports_and_directions_but_no_chart(run, tmp_path):
    [page] = run("patient_id,image,order\n1,a.png,1\n1,b.png,2", model=save_model(tmp_path / "plain")).values()
    ways = run.table.iloc[1][["edema_improving", "edema_stable", "edema_worsening"]].astype(float)
    assert f"Edema {ways.idxmax().removeprefix('edema_')} {ways.max():.2f}" in articles(page)[1]
    assert "no finding heads" in page and 'class="chart' not in page


def test_an_id_stays_text_and_chooses_no_path(run, tmp_path):
    ids = ["../../Smith", "=Smith()", "Smith</style><script>", "Smith" * 80]
    rows = [f"{one},<b>{one},{film}.png" for one, film in zip(ids, "abcd", strict=True)]
    pages = run(
        "\n".join(["patient_id,study_id,image", *(row.replace("Smith", f"Smith{n}") for n, row in enumerate(rows))])
    )
    assert sorted(run.table["page"]) == [f"patient-000{n}.html" for n in (1, 2, 3, 4)]
    assert "Smith" not in run.said and '"\'=Smith1()"' in (tmp_path / "out/timeline.csv").read_text()
    for patient, page in pages.items():
        assert patient in unescape(page) and "<script" not in page and "<b>" + patient[:3] not in page
        assert page.count("</style>") == 1


def test_the_folder_is_as_private_as_the_films(model):
    with TemporaryDirectory(dir="/tmp") as name:  # pytest's own folders are closed to all
        (folder := Path(name)).chmod(0o755)
        write_film(folder / "a.png").chmod(0o600)
        (folder / "films.csv").write_text("patient_id,image\n1,a.png")
        (folder / "films.csv").chmod(0o644)
        mrid("timeline", folder / "films.csv", "--output", out := folder / "out", "--model", model)
        assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (out, *out.iterdir()))
        assert (out / ".gitignore").read_text().endswith("\n*\n")


def test_a_rerun_replaces_all_our_files_and_no_others(run, tmp_path):
    two, one, out = "patient_id,image\n1,b.png\n2,a.png", "patient_id,image\n2,a.png", tmp_path / "out"
    run(two)
    (out / "notes.txt").write_text("mine")
    assert list(run(one)) == ["2"] and (out / "notes.txt").exists()
    (out / "patient-0002.html").write_text("mine")
    with pytest.raises(MridError, match="mrid did not write it"):
        run(two)
    assert (out / "patient-0002.html").read_text() == "mine"


@pytest.mark.parametrize("name", ["notes.txt", ".mrid-evaluation.json"])
def test_another_folder_is_refused(run, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("[]")
    with pytest.raises(MridError, match="neither empty nor an earlier timeline"):
        run("patient_id,image\n1,a.png")
    assert [file.name for file in tmp_path.glob("out/*")] == [name]


# Every piece of text that sticks out of the window or lies over another.
MISPLACED = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), boxes = [], faults = [];
  while (walker.nextNode()) {
    const range = document.createRange(), text = walker.currentNode.data.trim();
    range.selectNodeContents(walker.currentNode);
    if (text && !walker.currentNode.parentElement.matches("text.cross"))
      for (const box of range.getClientRects()) boxes.push([text, box]);
  }
  boxes.forEach(([text, a], place) => {
    if (a.left < 0 || a.right > innerWidth) faults.push(text);
    for (const [other, b] of boxes.slice(0, place))
      if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
          && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3) faults.push(`${text} / ${other}`);
  });
  return faults;
}"""


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize("clock", ["day_offset", "date"])
def test_nine_films_are_readable_in_a_browser(run, tmp_path, width, clock):
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright: pip install playwright")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium or google-chrome on the PATH")
    days = [0, 1, 2, 8, 10, 13, 15, 15, 27]
    times = days if clock == "day_offset" else [f"2024-03-{day + 1:02} 14:05" for day in days]
    rows = [f"{'0123456789' * 6},{film}.png,{time}" for film, time in zip("abcdefghi", times, strict=True)]
    run("\n".join([f"patient_id,image,{clock}", *rows]))
    address, asked, complaints = (tmp_path / "out/patient-0001.html").as_uri(), [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": width, "height": 800})
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)
        assert [url for url in asked if not url.startswith("data:")] == [address] and not complaints
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate(MISPLACED) == []
        films = [film.bounding_box() for film in page.locator("nav use, article image").all()]
        assert len(films) == 18 and all(film["width"] > 100 for film in films)
        assert page.locator(".probability[data-finding=edema] circle:visible").count() == 9
        page.locator("nav a").nth(4).click()
        assert page.locator("article:target h3").inner_text().startswith("5")
        assert 1 < len(re.findall(rb"/Type /Page\b", page.pdf())) < 5
