"""The files that a user's plug-in is made of: its own, and the user's modules that it imports."""

import ast
import hashlib
import importlib
import site
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path

_INSTALLED = (*site.getsitepackages(), site.getusersitepackages())
_NEVER_THE_USERS = {"bot", "__main__", *sys.stdlib_module_names}


def refresh(source: str) -> str:
    """Have the next import read these files anew, and give a digest of them.

    `source` is a file or a module. A notebook has no file, so its digest is new each time.
    """
    importlib.invalidate_caches()
    if source.endswith(".py"):
        text = Path(source).read_bytes()
        modules = _own_modules(list(_imports(text, None)), "")
    else:
        modules = _own_modules([source], source.partition(".")[0])
        text = b"" if source in modules else uuid.uuid4().bytes
    digest = hashlib.sha256(text)
    for name, path in sorted(modules.items()):
        sys.modules.pop(name, None)
        if path is not None:
            digest.update(path.read_bytes())
            # Bytecode passes for current after an edit of the same length in the same second.
            with suppress(OSError):
                Path(cache_from_source(str(path))).unlink()
    return digest.hexdigest()


def _own_modules(names: list[str], package: str) -> dict[str, Path | None]:
    """These and all that they import, less libraries. `package` counts even if it is installed."""
    found: dict[str, Path | None] = {}
    while names:
        name = names.pop()
        top = name.partition(".")[0]
        if name in found or top in _NEVER_THE_USERS or (top != package and _is_library(top)):
            continue
        if name != top:
            names.append(name.rpartition(".")[0])
        if (spec := _spec(name)) is None:
            continue
        if spec.origin is None:  # a folder without __init__.py
            found[name] = None
        elif spec.origin.endswith(".py"):
            found[name] = path = Path(spec.origin)
            names += _imports(path.read_bytes(), spec.parent)
    return found


def _is_library(name: str) -> bool:
    spec = _spec(name)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return all(place.startswith(_INSTALLED) for place in places)


def _spec(name: str) -> ModuleSpec | None:
    try:
        return find_spec(name)
    except (ImportError, ValueError):  # such as the `b` of `from a import b`, if it is a function
        return None


def _imports(text: bytes, package: str | None) -> Iterator[str]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
