"""Random kill -9 of every process, behind a relay that loses connections and replies.

    python -m benchmarks.soak [KILLS]

Studies follow one another until that many kills (200) have landed. Each has a plan of two
questions and a later one, and is then closed. Those without noise must end with the answers of an
undisturbed run. Those with noise drop a site for good, and each answer must count the people of
the sites that it names.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import fedss
from tests.federation import Federation, finished
from tests.proxy import Relay

ROWS = {"north": 1500, "south": 1500, "west": 1500, "east": 6000}
COMMANDS = {
    "serve": ["serve", "study", "--exit-when-done"],
    "drop": ["drop", "study", "--site", "east", "--anyway"],
    "ask": ["ask", "table", "study", "--name", "later", "--columns", "y", "--by", "group"],
    "close": ["close", "study"],
}
KILLED_EVERY = 0.5  # seconds, on average


def planned(federation, *, noisy):
    federation.plan(sites=ROWS, rows=ROWS, no_noise=not noisy, reserve=0.3)
    fedss.ask("table", federation.study, columns="x,group")
    fedss.ask("prediction", federation.study, outcome="y")


def run(federation, relay, rng, *, drop_in=None):
    """Return how many kills landed. A killed process is rerun, as a scheduler would rerun it."""

    def start(name):
        if name in COMMANDS:
            return federation.start(*COMMANDS[name])
        return federation.contribute(name, FEDSS_ADDRESS=relay.address)

    running, kills = {"serve": federation.listening(*COMMANDS["serve"][1:])}, 0
    for site in ROWS:
        running[site] = start(site)
    script, deadline = ["drop"] * bool(drop_in) + ["ask", "close"], time.monotonic() + 900
    while running["serve"].poll() != 0:
        assert time.monotonic() < deadline, "the study is stuck"
        status = fedss.status(federation.study)
        if script and script[0] not in running and is_due(status, drop_in):
            if script[0] == "drop":
                running.pop("east").kill()
            running[script[0]] = start(script[0])
        time.sleep(rng.expovariate(1 / KILLED_EVERY) if rng else 0.1)
        if rng and (victim := running[rng.choice(list(running))]).poll() is None:
            victim.kill()
            kills += victim.wait() < 0
        for name, process in list(running.items()):
            if (code := process.poll()) is not None and code >= 0:
                finished(process)
            if code == 0 and name in script:
                del running[script.pop(0)]
            elif (code or 0) < 0 or (code == 0 and name in status["awaited"]):
                running[name] = start(name)
    finished(running["serve"])
    return kills


def is_due(status, drop_in):
    return status["phase"] == "open" or status["round"] >= (drop_in or 1)


def answers(federation):
    return fedss.answers(federation.model)


def essence(federation):
    return {name: (answer.people, answer.rows) for name, answer in answers(federation).items()}


def check_losses(federation):
    assert list(answers(federation)) == ["table", "prediction", "later"]
    for name, answer in answers(federation).items():
        sites = answer.as_json()["questions"][name]["sites"]
        assert name != "later" or "east" not in sites
        if people := answer.people.get("analysed"):  # the loss may have left it no budget
            assert abs(people - sum(map(ROWS.get, sites))) < ROWS["east"] / 2, (name, people)
    charges = {federation.ledger(site)["epsilon_spent"] for site in ROWS if site != "east"}
    assert max(charges) <= 1.82, charges  # the worst case that the terms state


def main(wanted=200):
    rng, kills, cuts, studies, expected = random.Random(0), 0, 0, 0, None
    while kills < wanted or studies < 3:
        calm, noisy = not studies, studies % 2 == 1
        with tempfile.TemporaryDirectory() as scratch, Federation(Path(scratch)) as federation:
            planned(federation, noisy=noisy)
            with Relay(federation.address, loss=0 if calm else 0.03, seed=studies) as relay:
                drop_in = rng.randint(1, 8) if noisy else None
                kills += run(federation, relay, None if calm else rng, drop_in=drop_in)
            cuts, studies = cuts + relay.cuts, studies + 1
            expected = expected or essence(federation)
            if noisy:
                check_losses(federation)
            else:
                assert essence(federation) == expected, f"study {studies} has other answers"
    print(f"{studies - 1} studies, {kills} kills, {cuts} cut connections: no answer was lost")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
