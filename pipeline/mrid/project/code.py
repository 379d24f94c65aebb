"""Which code a function runs, as hashes.

It follows names from one top-level definition to the next, so a stage depends on the functions and classes that it
reaches, and not on their neighbours in a file. Comments, docstrings, messages and layout do not count. It reads the
installed package as it does a checkout.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from importlib.util import resolve_name
from itertools import chain
from pathlib import Path
from typing import TypedDict

import mrid
from mrid.files import read_json, write_json
from mrid.workspace import TEMPLATE

SCRIPTS = "<stages>"  # a name that no import can have
ROOTS = {"mrid": Path(mrid.__file__).parent, SCRIPTS: TEMPLATE / "stages"}
# These change no result: `dvc.yaml` tracks the paths, and the rest only tell people things. Each is followed just from
# the stage whose product it is, if there is one.
LEFT_OUT = {
    "mrid.workspace.Places": None,
    "mrid.console": None,
    "mrid.errors": None,
    "mrid.training.progress_line": None,
    "mrid.training.trackers": None,
    "mrid.bundle.card": f"{SCRIPTS}.final_model.main",
}
READS_DATA_FILES = {"importlib.resources.files", "jinja2"}
# The statements that define no name, and so may do anything as the module is imported.
ON_IMPORT = ""


class Outline(TypedDict):
    source: str  # the hash of the file that was parsed
    whole: str
    hashes: dict[str, str]  # by the name that is defined
    uses: dict[str, list[str]]  # the full names that each definition refers to
    strings: list[str]


class Code:
    """Modules in the folder `project` are followed too. `memory` is a file that saves parsing them all again."""

    def __init__(self, project: Path, memory: Path) -> None:
        self._project, self._memory = project, memory
        self._known: dict[str, Outline] = read_json(memory) if memory.is_file() else {}
        self._outlines: dict[str, Outline | None] = {}
        self._find, self._data_files = cache(self._locate), cache(self._data_files_of)
        self._is_folder = cache(lambda *parts: self._path(*parts).is_dir())

    @property
    def sources(self) -> dict[str, str]:
        """A hash of each module that has been followed."""
        return {module: outline["whole"] for module, outline in self._outlines.items() if outline}

    def remember(self) -> None:
        found = {module: outline for module, outline in self._outlines.items() if outline}
        if any(outline is not self._known.get(module) for module, outline in found.items()):
            write_json(self._memory, self._known | found)

    def fingerprint(self, names: list[str]) -> dict[str, str]:
        """A hash for each module and data file, of the part of it that these full names reach."""
        reached: dict[str, dict[str, str]] = defaultdict(dict)
        data_files, seen, waiting = dict[str, str](), set[str](), list(names)
        while waiting:
            if (name := waiting.pop()) in seen or not (found := self._find(name)):
                continue
            seen.add(name)
            module, outline, defined = found
            if any(one in LEFT_OUT and LEFT_OUT[one] not in names for one in (module, f"{module}.{defined}")):
                continue
            if module not in reached:
                data_files.update(self._data_files(module))
            # A module that is named as a whole, or is the user's, may be used in ways that names do not show.
            is_users = module.partition(".")[0] not in ROOTS
            is_whole = is_users or defined is None
            if is_users:
                reached[module]["<module>"] = outline["whole"]
                waiting.append(module.rpartition(".")[0] or module)  # Its package's `__init__` runs too.
            for one in outline["hashes"] if is_whole else {ON_IMPORT, defined or ""} & outline["hashes"].keys():
                reached[module][one] = outline["hashes"][one]
                waiting += outline["uses"][one]
        hashes = {module: _hash(str(sorted(parts.items()))) for module, parts in reached.items()}
        return dict(sorted((hashes | data_files).items()))

    def _locate(self, name: str) -> tuple[str, Outline, str | None] | None:
        """The longest start of the name that is a module, and the definition in it, if the name goes on."""
        parts = name.split(".")
        # A module lies in a folder, and most names go on beyond the last of those.
        folders = next((end for end in range(len(parts)) if not self._is_folder(*parts[: end + 1])), len(parts))
        for end in range(min(folders + 1, len(parts)), 0, -1):
            if outline := self._outline(module := ".".join(parts[:end])):
                return module, outline, next(iter(parts[end:]), None)
        return None

    def _path(self, package: str, *inner: str) -> Path:
        return (ROOTS.get(package) or self._project / package).joinpath(*inner)

    def _data_files_of(self, module: str) -> dict[str, str]:
        files = _data_files_read(module, outline) if (outline := self._outline(module)) else []
        return {file.relative_to(ROOTS["mrid"]).as_posix(): _hash(file.read_text("utf-8")) for file in files}

    def _outline(self, module: str) -> Outline | None:
        if module not in self._outlines:
            base, outline = self._path(*module.split(".")), None
            if file := next(filter(Path.is_file, (base.with_suffix(".py"), base / "__init__.py")), None):
                source, outline = file.read_bytes(), self._known.get(module)
                if not outline or outline["source"] != _source_hash(source):
                    outline = _parse(source, module, module if file.stem == "__init__" else module.rpartition(".")[0])
            self._outlines[module] = outline
        return self._outlines[module]


@cache
def _parse(source: bytes, module: str, package: str) -> Outline:
    tree = ast.parse(source)
    imported: dict[str, set[str]] = defaultdict(set)
    blocks = list(_blocks(tree))
    for node in [tree, *chain(*blocks)]:
        for local, full in _imports(node, package):
            imported[local].add(full)
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    whole = _hash(ast.unparse(tree))
    for block in blocks:
        block[:] = [ast.Pass() if _is_message(one) else one for one in block]
    statements: dict[str, list[ast.stmt]] = defaultdict(list)
    for statement in (one for one in tree.body if not _only_imports(one)):
        for name in _defined(statement):
            statements[name].append(statement)

    def full_names(dotted: str) -> Iterator[str]:
        first, dot, rest = dotted.partition(".")
        yield from (full + dot + rest for full in imported.get(first, ()))
        if first in statements:
            yield f"{module}.{first}"

    uses = {name: set(imported.get(name, ())) for name in (*imported, *statements, ON_IMPORT)}
    uses[ON_IMPORT] |= imported.get("*", set())
    for name, found in statements.items():
        uses[name] |= {full for dotted in _names_used(found) for full in full_names(dotted)}
    # What a name stands for counts too: an import can change it, and leave the definition as it reads.
    hashes = {name: _hash(str([*map(ast.unparse, statements.get(name, ())), *sorted(uses[name])])) for name in uses}
    strings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return Outline(
        source=_source_hash(source),
        whole=whole,
        hashes=hashes,
        uses={name: sorted(full) for name, full in uses.items()},
        strings=sorted(string for string in strings if "." in string and " " not in string),
    )


def _blocks(node: ast.AST) -> Iterator[list[ast.AST]]:
    """Every list of statements, at any depth. It passes over expressions, which are nine tenths of a tree."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        if block := getattr(node, field, None):
            yield block
            for inner in block:
                yield from _blocks(inner)


def _is_message(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and _dotted(node.value.func) == "say"


def _dotted(node: object) -> str | None:
    """The text of a name with any attributes, such as `torch.nn.Linear`."""
    if isinstance(node, ast.Attribute):
        return (owner := _dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _imports(node: ast.AST, package: str) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with what it stands for."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            first = alias.name.partition(".")[0]
            yield from [(alias.asname, alias.name)] if alias.asname else [(first, first), (alias.name, alias.name)]
    elif isinstance(node, ast.ImportFrom):
        source = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((one.asname or one.name, f"{source}.{one.name}".removesuffix(".*")) for one in node.names)


def _only_imports(statement: ast.stmt) -> bool:
    is_for_types = isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING"
    return is_for_types or isinstance(statement, ast.Import | ast.ImportFrom)


def _defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return [name.id for target in targets for name in ast.walk(target) if isinstance(name, ast.Name)]
    return [ON_IMPORT]


def _names_used(nodes: Iterable[object]) -> Iterator[str]:
    """With their attributes. A signature's types are left out: whoever makes such an object names its class."""
    for node in nodes:
        if dotted := _dotted(node):
            yield dotted
        elif isinstance(node, list):
            yield from _names_used(node)
        elif isinstance(node, ast.AST) and not isinstance(node, ast.arg):
            yield from _names_used(value for field, value in ast.iter_fields(node) if field != "returns")


def _data_files_read(module: str, outline: Outline) -> list[Path]:
    """Those of its subpackage that a module names or, if it builds their names, all of them."""
    package, *inner = module.split(".")
    if package != "mrid" or not inner:
        return []
    files, strings = _data_files(ROOTS[package] / inner[0]), outline["strings"]
    used = {name for names in outline["uses"].values() for name in (*names, *(one.split(".")[0] for one in names))}
    # Templates include each other, so naming one does not leave out the rest.
    if named := [file for file in files if file.name in strings and "jinja2" not in used]:
        return named
    return files if READS_DATA_FILES & used and any(string.startswith("mrid.") for string in strings) else []


@cache
def _data_files(subpackage: Path) -> list[Path]:
    return [file for file in subpackage.rglob("[!.]*") if file.is_file() and file.suffix not in (".py", ".pyc")]


def _source_hash(source: bytes) -> str:
    """An outline is also out of date once this module has changed."""
    return sha256(_own_source() + source).hexdigest()


@cache
def _own_source() -> bytes:
    return Path(__file__).read_bytes()


def _hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
