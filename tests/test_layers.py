"""Includes between folders run one way, at every level."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

from development.environment import ROOT

LAYERS = ["schema", "runtime_stub", "optimizer", "converter", "tools"]


def includes() -> list[tuple[Path, Path]]:
    """Each file that includes another of the project's, with that one."""
    return [
        (path.relative_to(ROOT), Path(name))
        for layer in LAYERS
        for path in (ROOT / layer).rglob("*")
        if path.suffix in (".h", ".cpp", ".def")
        for name in re.findall(r'#include "(.+)"', path.read_text())
        if (ROOT / name).exists()
    ]


def uses() -> dict[Path, dict[str, set[str]]]:
    """By parent, the siblings that each folder includes. The parent's own files count as "."."""
    graphs: dict[Path, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for source, header in includes():
        parent = next(each for each in source.parents if each in header.parents)
        user, used = ((*f.parent.relative_to(parent).parts, ".")[0] for f in (source, header))
        if user != used:
            graphs[parent][user].add(used)
    return graphs


def test_no_folders_include_each_other() -> None:
    graphs = uses()
    assert {Path("."), Path("runtime_stub/kernels"), Path("converter/litert")} <= set(graphs)
    for graph in graphs.values():
        graphlib.TopologicalSorter(graph).prepare()
    for user, used in graphs[Path(".")].items():
        assert used <= set(LAYERS[: LAYERS.index(user)])


def test_a_tool_includes_only_what_it_links() -> None:
    rows = re.findall(r"^pith_tool\((.+)\)", (ROOT / "tools" / "CMakeLists.txt").read_text(), re.M)
    linked: dict[str, set[str]] = {}
    for folder, *below in map(str.split, rows):
        linked[folder] = set(below).union(*(linked.get(each, ()) for each in below))
    for user, used in uses()[Path("tools")].items():
        assert used <= linked[user], user


def test_only_the_command_line_reads_flags() -> None:
    sources = {ROOT / source for source, _ in includes()}
    readers = {path.parent for path in sources if "FLAGS_" in path.read_text()}
    assert readers == {ROOT / "tools" / "cli"}
