"""Imports run one way, so that a lower package can be read and used without the ones above it."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "pipeline/mrid"
# Each may import from the lines below its own. Any other module is at the bottom.
LAYERS = [
    "__init__ cli stage",
    "ablation",
    "project",
    "plugins",
    "training",
    "evaluation inference",
    "bundle",
    "model reversal sources held",
    "images tables text",
    "params",
]
DEPTHS = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}
# What the paper lacks is kept in one folder, and each of its modules counts as part of the package that it adds to.
FINDINGS = {
    **dict.fromkeys(["__init__", "states", "heads", "decision", "state_tokens"], "model"),
    **dict.fromkeys(["labels", "training", "calibration", "encoder"], "training"),
    **dict.fromkeys(["metrics", "evaluation"], "evaluation"),
    "editor": "inference",
}


def package_of(first, second=None, *_):
    return FINDINGS[second] if first == "findings" else first


def imports():
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((file.relative_to(PACKAGE), (prefix + alias.name).split(".")) for alias in node.names)


def test_no_package_imports_from_its_own_layer_or_above_and_only_the_commands_know_dvc():
    faults = []
    for file, (top, *inner) in imports():
        own = package_of(*file.with_suffix("").parts)
        depth = DEPTHS.get(own, len(LAYERS))
        if (top in ("dvc", "stages") and own != "cli") or (
            top == "mrid" and inner and package_of(*inner) != own and DEPTHS.get(package_of(*inner), 99) <= depth
        ):
            faults.append(f"{file} imports {'.'.join([top, *inner])}")
    assert not faults
    assert {folder.name for folder in PACKAGE.glob("[!_]*/")} <= {*DEPTHS, "findings", "starter"}
