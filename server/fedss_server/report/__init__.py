"""report.html: a study's result for a clinician, from the model file alone."""

from html import escape
from pathlib import Path

from fedss.files import PathLike, write_file
from fedss.prediction import show


def report(model: PathLike, out: PathLike) -> Path:
    write_file(out, f"<!doctype html><meta charset=utf-8><pre>{escape(show(model))}</pre>".encode())
    return Path(out)
