"""An id for the code that can change a step's result, which is part of the step's cache key.

It covers the step's function and every function, class and constant of the package that it reaches by name.
Comments, docstrings and formatting don't count, and nor does the rest of a file.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from idiograph.utils.files import PACKAGE, content_id, files_id

# These only show progress, word errors, and move files or work about.
PLUMBING = {
    f"idiograph.{name}" for name in ("methods.job", "utils.errors", "utils.progress", "utils.storage")
}
ON_IMPORT = ""  # stands for a module's statements that define nothing

Definition = tuple[str, str]  # a module, and a name at its top level


@dataclass(frozen=True)
class Module:
    file: Path
    statements: dict[str, list[ast.stmt]]  # by the name that they define
    imports: dict[str, list[tuple[str, str]]]  # by the name that they bind, anywhere in the file


def code_version() -> str:
    return f"{version('idiograph')}+{files_id(sorted(PACKAGE.rglob('*.py')))}"


@cache
def fingerprint(module: str, name: str) -> str:
    return content_id(repr([(each, _digest(*each)) for each in sorted(definitions(module, name))]).encode())


@cache
def definitions(module: str, name: str) -> frozenset[Definition]:
    found: set[Definition] = set()
    waiting = [(module, name)]
    while waiting:
        if (definition := waiting.pop()) not in found and definition[0] not in PLUMBING:
            found.add(definition)
            waiting += [(definition[0], ON_IMPORT), *_references(*definition)]
    return frozenset(found)


@cache
def _references(module: str, name: str) -> list[Definition]:
    parsed = _parse(module)
    if name not in parsed.statements:  # it may only pass through, as through a package's `__init__`
        return [each for each in parsed.imports.get(name, ()) if _file(each[0])]
    return list(_resolve(module, _mentions(module, name)))


@cache
def _mentions(module: str, name: str) -> list[ast.AST]:
    statements = _parse(module).statements.get(name, [])
    return [
        node for one in statements for node in ast.walk(one) if isinstance(node, ast.Name | ast.Attribute)
    ]


def _resolve(module: str, nodes: list[ast.AST]) -> Iterator[Definition]:
    parsed = _parse(module)
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            owners = (".".join(origin) for origin in parsed.imports.get(node.value.id, ()))
            yield from ((owner, node.attr) for owner in owners if _file(owner))
        elif isinstance(node, ast.Name):
            if node.id in parsed.statements:
                yield module, node.id
            yield from (each for each in parsed.imports.get(node.id, ()) if _file(each[0]))


@cache
def _digest(module: str, name: str) -> str:
    """Hash the statements, where each name in them comes from, and any template or weights that they read."""
    parsed = _parse(module)
    statements = parsed.statements.get(name, [])
    names = sorted({node.id for node in _mentions(module, name) if isinstance(node, ast.Name)})
    beside = [parsed.file.with_suffix(suffix) for suffix in (".html", ".safetensors") if "__file__" in names]
    templates = list(filter(Path.exists, beside))
    origins = [parsed.imports.get(each) for each in names]
    return content_id(repr([_canonical(statements), origins, templates and files_id(templates)]).encode())


def _canonical(node: Any) -> Any:
    """Unlike `ast.dump`, it leaves out docstrings, and the empty fields that each Python adds."""
    if isinstance(node, list):
        return [_canonical(each) for each in node if not _says_nothing(each)]
    if not isinstance(node, ast.AST):
        return node
    fields = ((field, value) for field, value in ast.iter_fields(node) if value is not None and value != [])
    return type(node).__name__, [(field, _canonical(value)) for field, value in fields]


def _says_nothing(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@cache
def _parse(module: str) -> Module:
    file = _file(module)
    assert file
    tree = ast.parse(file.read_bytes())
    parsed = Module(file, {}, {})
    for node in _imports(tree):
        for alias in node.names:
            origin = (node.module or "" if isinstance(node, ast.ImportFrom) else ""), alias.name
            origins = parsed.imports.setdefault(alias.asname or alias.name, [])
            origins += [origin] * (origin not in origins)
    for statement in tree.body:
        for name in _defined(statement):
            parsed.statements.setdefault(name, []).append(statement)
    return parsed


def _imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """It skips expressions, which hold no import and most of the nodes."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _imports(child)


def _defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    return [] if any(_imports(statement)) or _says_nothing(statement) else [ON_IMPORT]


@cache
def _file(module: str) -> Path | None:
    """Return the source of a module within the package. Its own `__init__` holds only the verbs."""
    top, *rest = module.split(".")
    stem = PACKAGE.joinpath(*rest)
    candidates = (stem.with_suffix(".py"), stem / "__init__.py") if top == PACKAGE.name and rest else ()
    return next(filter(Path.is_file, candidates), None)
