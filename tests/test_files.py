"""What a command leaves behind, and says, when its surroundings fail."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile

import pytest

from fedss import files
from tests.federation import FEDSS

HALF_WRITTEN = """
import os, sys
from fedss import files
from fedss.cli.failures import explained, prepare_process

if sys.argv[2] == "named":
    del os.O_TMPFILE
prepare_process()
with explained(), files.replacing("out.csv", secret=True) as file:
    file.write(b"a patient")
    print(oct(os.fstat(file.fileno()).st_mode & 0o777), flush=True)
    os.kill(os.getpid(), int(sys.argv[1]))
    sys.stdin.read()
"""


@pytest.fixture
def predict(tmp_path):
    with ZipFile(Path(__file__).parent / "released" / "0.1.0.zip") as archive:
        archive.extractall(tmp_path, ["summary.fedss", "rows.csv"])
    return ["predict", "summary.fedss", "--data", "rows.csv"]


@pytest.mark.parametrize(
    ("number", "draft"),
    [(signal.SIGKILL, "nameless"), (signal.SIGTERM, "named"), (signal.SIGHUP, "named")],
)
def test_a_draft_is_private_and_no_signal_leaves_it_behind(tmp_path, number, draft):
    done = subprocess.run(
        [sys.executable, "-c", HALF_WRITTEN, str(number.value), draft],
        cwd=tmp_path,
        input="",
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    assert done.returncode == (-number if draft == "nameless" else 130), done.stderr
    assert done.stdout == "0o600\n"
    assert not list(tmp_path.iterdir())


def test_predictions_are_private_even_over_a_file_that_was_not(tmp_path, command, predict):
    (tmp_path / "out.csv").touch(0o644)
    command(*predict, "--out", "out.csv")
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600


def test_of_many_that_create_a_file_one_is_first(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        made = list(threads.map(lambda n: files.create_file(tmp_path / "f", bytes([n])), range(8)))
    assert made.count(True) == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [bytes([made.index(True)])]


def test_on_windows_the_access_list_is_set_before_the_first_byte(tmp_path, monkeypatch):
    """With a stand-in for icacls, which notes how large the file was."""
    program = tmp_path / "System32" / "icacls.exe"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$(wc -c < "$1") $2 $3 $4" > {tmp_path}/called\n')
    program.chmod(0o700)
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.setattr(files, "WINDOWS", True)
    monkeypatch.delattr(os, "O_TMPFILE")
    files.write_file(tmp_path / "out", bytes(100_000), secret=True)
    assert (tmp_path / "called").read_text() == "0 /inheritance:r /grant:r *S-1-3-4:F\n"


@pytest.mark.parametrize(
    ("redirection", "asks_for_help", "cure"),
    [(">&-", False, "Leave standard output open"), (">/dev/full", True, "Free some space")],
)
def test_an_output_that_cannot_be_written_gets_one_line(
    tmp_path, predict, redirection, asks_for_help, cure
):
    arguments = ["--help"] if asks_for_help else predict
    shell = ["sh", "-c", f'"$@" {redirection}', "sh", *FEDSS, *arguments]
    done = subprocess.run(shell, cwd=tmp_path, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 74
    assert cure in line


@pytest.mark.parametrize("nameless", [True, False])
def test_a_scratch_file_has_no_name_until_it_is_kept_whole_and_private(
    tmp_path, monkeypatch, nameless
):
    if not nameless:
        monkeypatch.setattr(files, "_nameless", lambda *_: None)
    content = os.urandom(3 * 2**20 + 5)
    with files.scratch_file(tmp_path) as scratch:
        scratch.writelines([content[:-5], content[-5:]])
        assert not list(tmp_path.iterdir())
        (path := tmp_path / "kept").write_text("older")
        files.keep_file(scratch, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == content
    assert path.stat().st_mode & 0o777 == 0o600
