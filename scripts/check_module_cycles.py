#!/usr/bin/env python3
"""Fails if the modules of a crate import each other in a cycle.

Each import is resolved through re-exports to the module that defines the item. The check covers the files of a crate
and, at each level, the directories of sibling modules. Test modules are ignored.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ModulePath = tuple[str, ...]

COMMENT_OR_LITERAL = re.compile(r"""//.*|r(#+)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.|[^'\\])'""")
INLINE_TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\s*mod \w+ \{.*?^\}", re.MULTILINE | re.DOTALL)
USE_DECLARATION = re.compile(r"(\bpub(?:\([^)]*\))? )?\buse ([^;<]+);")
QUALIFIED_PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
VISIBILITY = re.compile(r"pub\(in [^)]*\)")


@dataclass
class Module:
    """The paths that one source file refers to."""

    imports_by_name: dict[str, ModulePath] = field(default_factory=dict)
    used_paths: list[ModulePath] = field(default_factory=list)


def expand_use_tree(tree: str) -> Iterator[tuple[str, ModulePath]]:
    """Yields the local name and the full path of each item of a `use` declaration."""
    prefix: list[str] = []
    group_starts = [0]
    for token in re.findall(r"\w+ as \w+|\w+|[{},*]", tree + ","):
        if token == "{":
            group_starts.append(len(prefix))
        elif token in ",}":
            if len(prefix) > group_starts[-1]:
                item, _, alias = prefix[-1].partition(" as ")
                path = tuple(prefix[:-1]) if item in ("self", "*") else (*prefix[:-1], item)
                yield alias or path[-1], path
            if token == "}":
                group_starts.pop()
            del prefix[group_starts[-1] :]
        else:
            prefix.append(token)


def parse_module(source: str) -> Module:
    """Collects the imports and qualified paths of `source`. A re-export counts only if the file also uses it."""
    code = INLINE_TEST_MODULE.sub("", VISIBILITY.sub("pub", COMMENT_OR_LITERAL.sub("", source)))
    body = USE_DECLARATION.sub("", code)
    module = Module(used_paths=[tuple(path.split("::")) for path in QUALIFIED_PATH.findall(body)])
    for visibility, tree in USE_DECLARATION.findall(code):
        for name, path in expand_use_tree(tree):
            module.imports_by_name[name] = path
            if not visibility or re.search(rf"\b{name}\b", body):
                module.used_paths.append(path)
    return module


def resolve_path(modules: dict[ModulePath, Module], origin: ModulePath, path: ModulePath) -> ModulePath | None:
    """Returns the module that defines `path` as written in `origin`, or `None` for an item of another crate."""
    current = origin
    for index, segment in enumerate(path):
        imported_path = modules[current].imports_by_name.get(segment)
        if segment == "crate":
            current = ()
        elif segment == "super":
            current = current[:-1]
        elif (*current, segment) in modules:
            current = (*current, segment)
        elif imported_path is not None and imported_path[0] != segment:
            return resolve_path(modules, current, imported_path + path[index + 1 :])
        elif segment != "self":
            return current if index > 0 else None
    return current


def find_cycles(source_directory: Path) -> list[str]:
    """Returns one cycle for each dependency graph of the crate in `source_directory` that has any."""
    modules: dict[ModulePath, Module] = {}
    for file in sorted(source_directory.rglob("*.rs")):
        parts = file.relative_to(source_directory).with_suffix("").parts
        if "tests" not in parts and parts != ("main",):
            modules[parts[:-1] if parts[-1] in ("lib", "mod") else parts] = parse_module(file.read_text())

    file_graph: dict[ModulePath, set[ModulePath]] = defaultdict(set)
    sibling_graph: dict[ModulePath, set[ModulePath]] = defaultdict(set)
    for origin, module in modules.items():
        for path in module.used_paths:
            target = resolve_path(modules, origin, path)
            if target is None or target == origin:
                continue
            file_graph[origin].add(target)
            for depth in range(1, min(len(origin), len(target)) + 1):
                if origin[:depth] != target[:depth]:
                    sibling_graph[origin[:depth]].add(target[:depth])
                    break

    cycles = []
    for graph in (sibling_graph, file_graph):
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycles.append(" -> ".join("::".join(path) or "crate" for path in reversed(error.args[1])))
    return list(dict.fromkeys(cycles))


def main() -> int:
    """Prints the cycles of every crate, and returns the exit status."""
    exit_status = 0
    for source_directory in sorted(Path(__file__).parent.parent.glob("crates/*/src")):
        for cycle in find_cycles(source_directory):
            print(f"{source_directory.parent.name}: module cycle: {cycle}")
            exit_status = 1
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
