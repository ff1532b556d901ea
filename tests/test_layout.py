"""Imports point one way. Those inside functions and for type checking count too."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parent.parent
# From the bottom up. The package's own __init__ offers the public names to the command line.
LAYERS = [
    *("base", "lattice", "text", "runtime", "formats", "corpus", "training", "hf", "evaluation"),
    *("model", "api", "", "cli", "__main__"),
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("hf_unigram/**/*.py")
}


def imported_by(module):
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            names.update(member if member in MODULES else node.module for member in members)
    return names & MODULES.keys()


def height(module):
    return LAYERS.index(f"{module}.".split(".")[1])


def test_imports_point_down():
    upwards = [
        (module, other)
        for module in MODULES
        for other in imported_by(module)
        if height(other) > height(module)
    ]
    assert upwards == []


def test_imports_form_no_circle():
    graph = {module: imported_by(module) for module in MODULES}
    assert "hf_unigram.formats.hub" in graph["hf_unigram.model"]  # imported inside a method
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)
