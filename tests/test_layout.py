import ast
import subprocess
import sys
from pathlib import Path

import click
import pytest

import fedss
from fedss.cli.main import main

ROOT = Path(__file__).parents[1]


# A part of fedss imports only its own layer and those below it.
LAYERS = [
    "__main__ cli",
    "asking creation demonstration prediction published simulation synthetic",
    "reports",
    "analyses",
    "counts pairwise distributions pooled",
    "study",
    "queries",
    "formulas",
    "fitting",
    "tables",
    "privacy",
]


def test_imports_run_down_the_layers_and_never_up():
    depth = {name: at for at, layer in enumerate(LAYERS) for name in layer.split()}
    folders = {path.parent.name for path in (ROOT / "fedss").glob("*/__init__.py")}
    assert folders - depth.keys() == {"v1"}
    upward = []
    for path in (ROOT / "fedss").rglob("*.py"):
        own = path.relative_to(ROOT / "fedss").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            start = [node.module] if isinstance(node, ast.ImportFrom) else []
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                package, part, *_ = [*".".join([*start, alias.name]).split("."), ""]
                if package == "fedss" and depth.get(part, 99) < depth.get(own, 99):
                    upward.append(f"{path.relative_to(ROOT)} imports {part}")
    assert upward == []


# The one way to SQLite; and pipes between a process and its own children, which nobody else writes.
ONLY_HERE = {"fedss/storage.py": "sqlite3", "fedss/workers.py": "pickle"}


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        if not path.name.endswith("_pb2_grpc.py"):  # generated stubs open nothing
            own = ONLY_HERE.get(path.relative_to(ROOT).as_posix())
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Import):
                    yield from {alias.name.split(".")[0] for alias in node.names} - {own}
                elif isinstance(node, ast.ImportFrom):
                    yield (node.module or "").split(".")[0]


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("fedss", {"fedss_server", "fedss_client", "socket", "sqlite3", "grpc"}),
        ("server", {"fedss_client", "sqlite3"}),
        ("client", {"fedss_server"}),
    ],
)
def test_the_packages_keep_to_their_import_rules(folder, forbidden):
    found = set(imports(folder))
    assert "fedss" in found
    assert not found & (forbidden | {"pickle", "cloudpickle"})


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_and_contribute_pay_only_for_their_own_imports():
    assert "numpy" not in loaded_by(
        "import fedss.cli.main as m; m.main(['-h'], standalone_mode=False)"
    )
    site = loaded_by("import fedss_client.site.contributing, fedss.tables.rows")
    assert not site & {"pandas", "scipy", "sklearn", "pydantic", "matplotlib", "fedss_server"}


def test_every_help_has_an_example():
    def leaves(command):
        if not isinstance(command, click.Group):
            return [command]
        context = click.Context(command)
        found = [command.get_command(context, name) for name in command.list_commands(context)]
        return [leaf for one in found for leaf in leaves(one)]

    assert [leaf.name for leaf in leaves(main) if "Example" not in leaf.help] == []


def test_every_python_verb_exists():
    assert all(getattr(fedss, name) for name in fedss.__all__)
