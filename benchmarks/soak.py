"""Random kill -9 of every process, behind a relay that loses connections and replies.

    python -m benchmarks.soak [KILLS]

Studies follow one another until that many kills (200) have landed. Each must end with the model
of an undisturbed run.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.studies import Run, write_study
from fedss.models import load_model
from tests.federation import eventually, finished
from tests.proxy import Relay


def essence(run):
    model = load_model(run.model).summary
    return model.features, model.coefficients, model.intercept


def undisturbed(data, folder):
    with Run(data, folder, "--no-noise") as run:
        server = run.listening("--exit-when-done")
        for site in run.task["sites"]:
            run.contribute(site, "--allow-no-noise")
        finished(server)
        return essence(run)


def disturbed(run, relay, rng):
    """Return how many kills landed. A process that exits is rerun, as a scheduler would."""

    def start(name):
        if name == "serve":
            return run.start("serve", "--exit-when-done")
        return run.contribute(name, "--allow-no-noise", FEDSS_ADDRESS=relay.address)

    running, kills = {"serve": start("serve")}, 0
    for site in run.task["sites"]:
        eventually((run.folder / "invites" / f"{site}.invite").exists)
        running[site] = start(site)
    deadline = time.monotonic() + 600
    while running["serve"].poll() is None:
        assert time.monotonic() < deadline, "the study is stuck"
        time.sleep(rng.expovariate(1 / 0.5))
        process = running[name := rng.choice(list(running))]
        if process.poll() is None:
            process.kill()
            kills += process.wait() < 0
        if process.returncode >= 0:
            finished(process)
        if name != "serve" or process.returncode < 0:
            running[name] = start(name)
    finished(running["serve"])
    return kills


def main(wanted=200):
    rng, kills, cuts, studies = random.Random(0), 0, 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        data = write_study(Path(scratch, "data"), 5000, columns=6, public=100)
        expected = undisturbed(data, Path(scratch, "calm"))
        while kills < wanted:
            studies += 1
            with (
                Run(data, Path(scratch, str(studies)), "--no-noise") as run,
                Relay(run.address, loss=0.03, seed=studies) as relay,
            ):
                kills += disturbed(run, relay, rng)
                cuts += relay.cuts
                assert essence(run) == expected, f"study {studies} ended with another model"
    print(f"{studies} studies, {kills} kills, {cuts} cut connections: all models are the same")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
