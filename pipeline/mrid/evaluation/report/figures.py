"""The page's pictures, as text that can be put inside it."""

import base64
import io
import re
from collections.abc import Mapping

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

COLOURS = {
    "loss": "#1c2530",
    "mrm": "#0072b2",
    "midm": "#e69f00",
    "irc": "#009e73",
    "irm": "#cc79a7",
    "rg": "#d55e00",
    "val_rg": "#56b4e9",
}
LEGEND = {"loss": "Weighted total", "val_rg": "RG, validation"}
POINTS_PER_CURVE = 60
# A fixed salt keeps the file the same from run to run, and text stays text.
STYLE = {
    "svg.hashsalt": "mrid",
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def curves_svg(curves: Mapping[str, pd.DataFrame]) -> str:
    """One panel per stage, with each objective's loss averaged over short runs of steps."""
    with matplotlib.rc_context(matplotlib.rcParamsDefault), matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(11, 3))
        figure.subplots_adjust(left=0.04, right=0.99, top=0.9, bottom=0.27, wspace=0.22)
        lines = {}
        for axes, (title, curve) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
            axes.set_title(title)
            if curve.empty:
                axes.set_axis_off()
                axes.text(0.5, 0.5, "no steps", ha="center")
                continue
            for name in (name for name in COLOURS if name in curve):
                points = curve[["step", name]].dropna()
                if len(points):
                    means = points.groupby(np.arange(len(points)) * POINTS_PER_CURVE // len(points)).mean()
                    marker = "o" if name == "val_rg" or len(means) == 1 else None
                    (lines[name],) = axes.plot(*means.to_numpy().T, c=COLOURS[name], lw=1.3, marker=marker, ms=3)
            axes.set(xlabel="step", ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        if drawn := [name for name in COLOURS if name in lines]:
            labels = [LEGEND.get(name, name.upper()) for name in drawn]
            figure.legend([lines[name] for name in drawn], labels, loc="lower center", ncols=len(drawn), frameon=False)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    # Inside HTML it needs no prologue or namespaces, and a hundredth of a point is precise enough.
    svg = re.sub(r' xmlns(:\w+)?="[^"]*"', "", svg[svg.index("<svg") :])
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d{3,}", r"\1", svg))


def image_uri(pixels: np.ndarray) -> str:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, format="JPEG", quality=90)
    return jpeg_uri(encoded.getvalue())


def jpeg_uri(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
