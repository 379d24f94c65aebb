"""The page of `mrid serve`."""

from html import escape
from itertools import islice
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware

from mrid.errors import MridError
from mrid.images.decode import UnreadableImageError
from mrid.inference.cautions import model_cautions, require_true_priors
from mrid.inference.examples import unseen_examples
from mrid.inference.figure import COLOURS
from mrid.inference.heat_map import heat_map, method_name, overlay, seen_part
from mrid.inference.page_access import TokenGate
from mrid.inference.prediction import Examination, Prediction, read_film
from mrid.inference.predictor import Predictor

LOOPBACK = "127.0.0.1"
EXAMPLES = 3
DISPLAY_SIZE = 512
PRESENT_COLOUR = "#56b4e9"
STYLE = """
.notice { margin: 0 0 .4rem; padding: .5rem .8rem; border-left: 4px solid #e69f00; background: #e69f0022; }
.notice.error { border-color: #b3261e; background: #b3261e22; }
#report p { font-size: 1.1rem; line-height: 1.6; }
#progression table { width: 100%; table-layout: fixed; font-variant-numeric: tabular-nums; }
#progression :is(table, tr, th, td) { border: 0; }
#progression :is(th, td) { padding: .3rem .6rem; }
"""


def launch(predictor: Predictor, scratch: Path, port: int, max_megabytes: int, token: str) -> gr.Blocks:
    """Start serving, and return. Every setting that Gradio would take from the environment is given here."""
    page = _build(predictor, scratch)
    page.launch(
        server_name=LOOPBACK,
        server_port=port,
        share=False,
        app_kwargs={"middleware": [Middleware(TokenGate, token=token, cookie=f"mrid-{port}")]},
        run_history=False,
        max_file_size=f"{max_megabytes}mb",
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
        footer_links=[],
        theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # no fonts from the web
        css=STYLE,
        quiet=True,
        prevent_thread_lock=True,
    )
    return page


def _build(predictor: Predictor, scratch: Path) -> gr.Blocks:
    with gr.Blocks(title="MRID", analytics_enabled=False) as page:
        gr.Markdown("# MRID\nWhat changed between two frontal chest X-rays? Research software, not a medical device.")
        with gr.Row():
            # Files, not Gradio's images: those are re-encoded, and cannot be DICOM.
            prior = gr.File(label="Prior film: JPEG, PNG or DICOM", height=130, elem_id="prior-file")
            current = gr.File(label="Current film", height=130, elem_id="current-file")
        with gr.Row():
            examples = list(islice(unseen_examples(), EXAMPLES))
            buttons = [gr.Button(f"Phantom example {number + 1}") for number in range(EXAMPLES)]
            swap = gr.Button("Swap the order", variant="primary")
        notices = gr.HTML(elem_id="notices")
        with gr.Row():
            pictures = [
                gr.Image(label=label, elem_id=name, interactive=False, format="png", buttons=["fullscreen"])
                for name, label in {"prior": "Prior", "current": "Current", "heat-map": "Heat map"}.items()
            ]
        with gr.Row():
            texts = [gr.HTML(elem_id="report"), gr.HTML(elem_id="progression")]

        files = [current, prior]
        for button, example in zip(buttons, examples, strict=True):
            paths = tuple(map(str, example.save(scratch)))
            button.click(lambda paths=paths: paths, None, files, api_visibility="private")
        swap.click(lambda now, before: (before, now), files, files, api_visibility="private")
        gr.on(
            [file.change for file in files],
            lambda now, before: answer(predictor, now, before),
            files,
            [notices, *pictures, *texts],
            trigger_mode="always_last",
            concurrency_limit=1,
            api_visibility="private",
        )
    return page


def answer(predictor: Predictor, current: str | None, prior: str | None) -> tuple[Any, ...]:
    """The notices; the prior, the current film and the heat map; the report and the directions."""
    if not current:
        return _notices(["Add the current film."] if prior else []), None, None, None, "", ""
    files, images = (Path(current), Path(prior) if prior else None), predictor.bundle.images
    try:
        examined = Examination.of_files(predictor, [file for file in files if file])
        require_true_priors(predictor.bundle, [file for file in files if file])
        now, before = (seen_part(read_film(file, predictor, DISPLAY_SIZE), images) if file else None for file in files)
    except UnreadableImageError as error:
        return _notices([f"Cannot read {error.path.name}: {error.reason}."], "error"), None, None, None, "", ""
    except MridError as error:
        return _notices([str(error)], "error"), None, None, None, "", ""
    cautions = model_cautions(predictor.bundle.record) + examined.cautions
    report = f"<h3>Report</h3><p>{escape(examined.report)}</p>"
    table = _table(examined.prediction)
    if now is None or before is None:
        return _notices(cautions), None, now, None, report, f"{table}<p>Add a prior film to see what changed.</p>"
    report += f"<small>Heat map: {method_name(predictor)}. It is stretched to its own peak, however faint.</small>"
    return _notices(cautions), before, now, overlay(now, heat_map(examined)), report, table


def _notices(messages: list[str], kind: str = "") -> str:
    return "".join(f'<p class="notice {kind}" role="alert">{escape(message)}</p>' for message in messages)


def _table(prediction: Prediction) -> str:
    def cell(column: str, share: float | None) -> str:
        if share is None:
            return "<td></td>"
        bar = f"linear-gradient(90deg, {COLOURS.get(column, PRESENT_COLOUR)}99 {share:.1%}, transparent 0)"
        return f'<td style="background: {bar}">{share:.2f}</td>'

    if not (table := prediction.table()):
        return ""
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    head = "".join(f"<th>{column}</th>" for column in columns)
    rows = "".join(
        f"<tr><th>{finding.replace('_', ' ')}</th>{''.join(cell(column, row.get(column)) for column in columns)}</tr>"
        for finding, row in table.items()
    )
    title = "Findings" if prediction.findings else "Direction, if the finding is in either film"
    return f"<h3>{title}</h3><table><tr><th></th>{head}</tr>{rows}</table>"
