import ast
import inspect
import re
import sys
import tomllib
from annotationlib import Format
from importlib.metadata import packages_distributions, version

import pytest

import ser_core as ser
from tests.conftest import ROOT

EXPORTS = [name for name in ser.__all__ if name != "__version__"]


def normalize_distribution(name):
    return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")


def test_exports_are_visible_and_documented():
    required = {"Run", "Model", "Recipe", "Prediction", "Explanation", "__version__", "evaluate"}
    assert required <= set(dir(ser))
    assert ser.__version__ == version("ser-explorer")
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in EXPORTS if f"`{name}" not in reference] == []


@pytest.mark.parametrize("name", [n for n in EXPORTS if inspect.isfunction(getattr(ser, n))])
def test_function_documents_every_parameter(name):
    function = getattr(ser, name)
    section = inspect.getdoc(function).partition("Parameters\n")[2]
    headings = " ".join(line for line in section.splitlines() if not line.startswith(" "))
    signature = inspect.signature(function, annotation_format=Format.STRING)
    assert set(signature.parameters) <= set(re.findall(r"\w+", headings))


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = project["dependencies"] + project["optional-dependencies"]["cluster"]
    declared = {normalize_distribution(requirement) for requirement in declared}
    modules = set()
    for path in [*ROOT.glob("ser_core/**/*.py"), *ROOT.glob("pages/*.py"), ROOT / "app.py"]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    distributions = packages_distributions()
    undeclared = [
        module
        for module in modules - sys.stdlib_module_names - {"ser_core"}
        if not declared & set(map(normalize_distribution, distributions[module]))
    ]
    assert undeclared == []
