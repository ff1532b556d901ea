"""The API reference and the options' types are made from the code, and are current and complete."""

import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parent.parent
script = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/reference.py")))


@pytest.mark.parametrize("path", script.FILES)
def test_generated_files_are_current(path):
    current = (ROOT / path).read_text("utf-8") == script.FILES[path]()
    assert current, "run python scripts/reference.py"


@pytest.mark.parametrize("name", dict(script.public_objects()))
def test_arguments_result_and_errors_are_documented(name):
    item = dict(script.public_objects())[name]
    description, sections = script.sections(item)
    arguments = [str(parameter).partition("=")[0] for parameter in script.parameters(item)]
    if script.group_taken(item):
        arguments.remove("**options")  # each of these has its own help
    assert description
    assert list(script.entries(sections.get("Args", ""))) == arguments
    assert "Raises" in sections or not arguments
    if inspect.isroutine(item):
        assert ("Returns" in sections) == (item.__annotations__["return"] is not None)
