"""Imports run one way, so that a lower package can be read and used without the ones above it."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "pipeline/mrid"
# Each may import from the lines below its own. Any other module is at the bottom.
LAYERS = [
    "__init__ cli stage",
    "ablation",
    "project plugins",
    "evaluation training inference",
    "bundle",
    "model reversal sources held",
    "images tables text",
    "params",
]
DEPTHS = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}


def imports():
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((file.relative_to(PACKAGE), (prefix + alias.name).split(".")) for alias in node.names)


def test_no_package_imports_from_its_own_layer_or_above_and_only_the_commands_know_dvc():
    faults = []
    for file, (top, *inner) in imports():
        own = file.parts[0].removesuffix(".py")
        depth = DEPTHS.get(own, len(LAYERS))
        if (top in ("dvc", "stages") and own != "cli") or (
            top == "mrid" and inner and inner[0] != own and DEPTHS.get(inner[0], 99) <= depth
        ):
            faults.append(f"{file} imports {'.'.join([top, *inner])}")
    assert not faults
    assert {folder.name for folder in PACKAGE.glob("[!_]*/")} <= DEPTHS.keys()
