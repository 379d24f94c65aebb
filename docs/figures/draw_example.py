"""Draw the README's picture: `python docs/figures/draw_example.py [MODEL]`.

It shows the first unseen phantom pair with a change, whatever the model makes of it.
"""

import sys
import tempfile
import textwrap
from pathlib import Path

from matplotlib.figure import Figure

from mrid.errors import exit_on_error
from mrid.inference.examples import unseen_examples
from mrid.inference.heat_map import heat_map, heat_map_title, overlay, seen_part
from mrid.inference.loading import load_predictor
from mrid.inference.prediction import Examination, read_film
from mrid.sources.phantom.drawing import FILM_SIZE
from mrid.workspace import Workspace

PICTURE = Path(__file__).with_name("example.png")


def main(model: str | Path = Workspace.final_model) -> None:
    predictor, example = load_predictor(model), next(unseen_examples())
    with tempfile.TemporaryDirectory() as folder:
        files = example.save(Path(folder))
        examined = Examination.of_files(predictor, files)
        current, prior = (seen_part(read_film(file, predictor, FILM_SIZE), predictor.bundle.images) for file in files)

    figure = Figure(figsize=(10.4, 2.9), layout="constrained")
    *panels, text = figure.subplots(1, 4, width_ratios=[1, 1, 1, 1.25])
    pictures = {"Prior": prior, "Current": current, heat_map_title(examined): overlay(current, heat_map(examined))}
    for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255)
        axes.set_title(textwrap.fill(title, 28), loc="left", size=10, weight="bold")
    text.set_title("Generated report", loc="left", size=10, weight="bold")
    text.text(0, 0.98, textwrap.fill(examined.report, 40), va="top", size=9.5)
    text.text(0, 0.02, textwrap.fill(f"Truth: {example.caption}.", 44), size=8.5, color="#5d6875")
    figure.supxlabel("Phantom: drawn films, not a patient's.", x=0.005, ha="left", size=9, color="#b3261e")
    for axes in figure.axes:
        axes.set_axis_off()
    figure.savefig(PICTURE, dpi=100, bbox_inches="tight", pil_kwargs={"optimize": True})


if __name__ == "__main__":
    with exit_on_error():
        main(*sys.argv[1:])
