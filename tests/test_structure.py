import ast
import re
import shlex
import subprocess
import sys
import tomllib
from graphlib import CycleError, TopologicalSorter
from inspect import signature
from itertools import chain
from pathlib import Path

import click
import pytest

import grovr
from grovr.cli.flags import in_shell
from grovr.cli.main import main

# A package may import only those before it.
LAYERS = """core display io data evalue forests effects ranking rules policy fairness modifiers
    report study represent parity estimators commands cli __main__""".split()  # noqa: SIM905
ROOT = Path(__file__).parents[1]


def module_name(file, root):
    return ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


SOURCES = {
    module_name(file, ROOT / top): file.read_text()
    for top in ("python", "bridge")
    for file in sorted((ROOT / top).rglob("*.py"))
}
# A package's stub says which file each of its lazy names comes from.
LAZY = {
    f"{module_name(stub, ROOT / top)}.{alias.name}": (
        f"{module_name(stub, ROOT / top)}.{node.module or alias.name}"
    )
    for top in ("python", "bridge")
    for stub in (ROOT / top).rglob("__init__.pyi")
    for node in ast.parse(stub.read_text()).body
    for alias in node.names
}


def imports(source):
    """The modules that a file imports anywhere. `import grovr` reaches all its public names."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in SOURCES else LAZY.get(name, node.module)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name
                yield from (v for k, v in LAZY.items() if k.rpartition(".")[0] == alias.name)
        elif isinstance(node, ast.Call) and "import_module" in ast.unparse(node.func):
            yield from re.findall(r"grovr[\w.]*\w", ast.unparse(node))


def upward(sources):
    def layer(module):
        return LAYERS.index(module.split(".")[1]) if "." in module else len(LAYERS)

    return [
        f"{name} imports {target}"
        for name, source in sources.items()
        for target in imports(source)
        if name.startswith("grovr.") and target.split(".")[0] == "grovr"
        if layer(target) > layer(name)
    ]


def circle(sources):
    graph = {name: set(imports(source)) - {name} for name, source in sources.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = chain(project["dependencies"], *project["optional-dependencies"].values())
    declared = {re.split("[<>=]", line)[0].replace("_", "-") for line in listed}
    used = {name.partition(".")[0] for source in SOURCES.values() for name in imports(source)}
    libraries = {name for name in used - sys.stdlib_module_names if not name.startswith("grovr")}
    # IPython is imported only in a notebook, which has it.
    spelt = {"PIL": "pillow", "docx": "python-docx", "sklearn": "scikit-learn"}
    assert {spelt.get(name, name).replace("_", "-") for name in libraries} - declared == {"IPython"}


def test_imports_run_one_way():
    assert upward(SOURCES) == []


def test_no_files_import_one_another_in_a_circle():
    assert circle(SOURCES) is None


@pytest.mark.parametrize(
    "source",
    [
        "def f():\n from grovr.study.run import run_study",
        "from grovr import run_study",
        "import grovr\ngetattr(grovr, 'run' + '_study')",
        "importlib.import_module('grovr.study.run')",
    ],
)
def test_a_hidden_import_is_found(source):
    assert upward({"grovr.core.errors": source})
    assert circle(SOURCES | {"grovr.core.errors": source})


def test_only_commands_name_flags():
    texts = {
        (name, node.value)
        for name, source in SOURCES.items()
        if not name.startswith(("grovr.cli", "grovr.commands", "grovr_bridge"))
        for raised in ast.walk(ast.parse(source))
        if isinstance(raised, ast.Raise)
        for node in ast.walk(raised)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    assert [found for found in texts if re.search(r"(?<!\w)--[a-z]", found[1])] == []


def test_the_shell_is_told_flags_and_the_users_text_is_left_alone():
    message = "seed must be set. Column 'max_share' needs max_share, or overwrite=True, or k=2."
    assert in_shell(message, ["--seed", "--max-share", "--overwrite"]) == (
        "--seed must be set. Column 'max_share' needs --max-share, or --overwrite, or k=2."
    )


def test_every_study_option_is_a_keyword_and_a_flag():
    options = set(signature(grovr.StudySpec).parameters)
    assert options <= set(signature(grovr.run_study).parameters)
    assert options - {"labels", "units"} <= {p.name for p in main.get_command(None, "study").params}


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "grovr", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"rpy2", "numba", "numpy", "pandas", "matplotlib", "scipy", "torch"}


def commands(group, context):
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield command
        if isinstance(command, click.Group):
            yield from commands(command, context)


@pytest.mark.parametrize("command", [*commands(main, click.Context(main))], ids=lambda c: c.name)
def test_every_command_shows_examples_that_it_accepts(command, monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)  # No files are here.
    examples = re.findall(r"^ *grovr (.*)", command.help.replace("\\\n", " "), re.M)
    assert examples
    for example in examples:
        words, found = shlex.split(re.split(r" [>|] ", example)[0], comments=True), main
        while isinstance(found, click.Group):
            found = found.get_command(None, words.pop(0))
        found.make_context(found.name, words)


def test_every_public_name_loads():
    assert all(getattr(grovr, name) is not None for name in grovr.__all__)
