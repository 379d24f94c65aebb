"""What code a stage runs, as a fingerprint that DVC can depend on.

It follows imports, so it works for an installed package as for a checkout. Comments, docstrings and layout are left
out, and so is the schema of the parameters, whose values DVC tracks itself.
"""

import ast
from functools import cache
from hashlib import sha256
from importlib.util import resolve_name
from pathlib import Path

NOT_FOLLOWED = ("mrid.params", "mrid.project", "mrid.console", "mrid.errors")
READS_DATA_FILES = {"importlib.resources", "jinja2"}


def fingerprint(module: str, roots: dict[str, Path], project: Path | None = None) -> dict[str, str]:
    """A hash of each file that `module` needs.

    `roots` gives the folder of each top-level package to follow. Any module in the folder `project` is followed too.
    """
    hashes: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        package, *inner = name.split(".")
        if name in hashes or name.startswith(NOT_FOLLOWED) or not (inner if package in roots else project):
            continue
        base = (roots.get(package) or Path(project or "", package)).joinpath(*inner)
        if not (path := next(filter(Path.is_file, (base.with_suffix(".py"), base / "__init__.py")), None)):
            continue
        parent = name if path.stem == "__init__" else name.rpartition(".")[0]
        hashes[name], imports, strings = _read(path, parent, path.stat().st_mtime_ns)
        waiting += imports
        if package not in roots:
            continue
        builds_names = READS_DATA_FILES & imports and any(string.startswith(f"{package}.") for string in strings)
        data_files = _data_files(roots[package] / inner[0])
        # Templates include each other, so naming one does not leave out the rest.
        named = [file for file in data_files if file.name in strings and "jinja2" not in imports]
        for file in named or (data_files if builds_names else []):
            hashes[file.relative_to(roots[package]).as_posix()] = _hash(file.read_text(encoding="utf-8"))
    return dict(sorted(hashes.items()))


@cache
def _read(path: Path, parent: str, version: int) -> tuple[str, set[str], set[str]]:
    """A module's hash, the names that it imports, and its string constants."""
    tree = ast.parse(path.read_bytes())
    imports, strings = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), parent)
            imports |= {source, *(f"{source}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.add(node.value)
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return _hash(ast.unparse(tree)), imports, strings


@cache
def _data_files(subpackage: Path) -> list[Path]:
    return [file for file in subpackage.rglob("[!.]*") if file.is_file() and file.suffix not in (".py", ".pyc")]


def _hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
