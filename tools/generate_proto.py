"""Generate fedss/v1 from proto/, or with --check, fail if the committed code is out of date."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "fedss" / "v1"


def protoc(folder, plugins, files):
    scripts = str(Path(sys.executable).parent)
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}"]
        + [f"--{plugin}_out={options}{folder}" for plugin, options in plugins.items()]
        + [str(file) for file in files],
        env=os.environ | {"PATH": scripts + os.pathsep + os.environ["PATH"]},
        check=True,
    )


def generated():
    files = sorted((ROOT / "proto").rglob("*.proto"))
    services = [file for file in files if "\nservice " in file.read_text("utf-8")]
    with tempfile.TemporaryDirectory() as folder:
        protoc(folder, {"python": "", "mypy": "quiet:"}, files)
        if services:
            protoc(folder, {"grpc_python": "", "mypy_grpc": "quiet:"}, services)
        return {file.name: file.read_bytes() for file in Path(folder).rglob("*_pb2*")}


def main():
    wanted = generated()
    present = {file.name: file.read_bytes() for file in TARGET.glob("*_pb2*")}
    stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if stale and "--check" in sys.argv:
        sys.exit(f"Out of date in fedss/v1: {', '.join(stale)}. Run `make proto`.")
    for name in stale:
        if name in wanted:
            (TARGET / name).write_bytes(wanted[name])
        else:
            (TARGET / name).unlink()


if __name__ == "__main__":
    main()
