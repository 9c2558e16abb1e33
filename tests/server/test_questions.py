"""A plan, later questions and closing, through real processes."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import fedss
from fedss.errors import Cancelled, InputError, StillWaiting
from tests.federation import CRASHING, eventually, finished, killed


def analysed(model):
    return {name: answer.people["analysed"] for name, answer in fedss.answers(model).items()}


def test_a_plan_a_later_question_and_closing_survive_a_kill_at_every_durable_step(federation):
    federation.plan(no_noise=True, reserve=0.4, where=["z > -1"], derive=["high = x > 0.5"])
    fedss.ask("table", federation.study, columns="y", by="high")
    fedss.ask("prediction", federation.study, outcome="y", where="group != 'a'")

    def crashing(name):
        return [sys.executable, CRASHING, federation.folder / f"{name}.kills"]

    server = federation.start("serve", "study", "--exit-when-done", launcher=crashing("serve"))
    eventually(federation.invite("west").exists)
    sites = [federation.contribute(site) for site in federation.sites]
    eventually(lambda: fedss.status(federation.study)["phase"] == "open")
    later = "ask", "table", "study", "--columns", "y", "--where", "x < 0", "--json"
    printed = finished(federation.start(*later, launcher=crashing("ask")))
    assert 'asked already, as "table-2"' in printed
    assert fedss.status(federation.study)["reserve_left"] == pytest.approx(0.2)
    assert all(site.poll() is None for site in sites)

    rows = pd.concat(map(pd.DataFrame, federation.tables.values())).query("z > -1")
    expected = {
        "table": len(rows),
        "prediction": sum(rows.group != "a"),
        "table-2": sum(rows.x < 0),
    }
    assert analysed(federation.model) == expected
    answer = json.loads(printed[printed.index("{") :])["questions"]["table-2"]
    assert not answer["planned"]
    table = pd.read_csv(federation.study / "answers" / "table.csv").query("measure == 'mean'")
    assert table.set_index("group").estimate["yes"] == pytest.approx(rows.y[rows.x > 0.5].mean())
    assert "table-2" in (federation.study / "report.html").read_text("utf-8")

    finished(federation.start("close", "study", launcher=crashing("close")))
    for site in sites:
        finished(site)
    while server.poll() is None:  # a site says only a few times that it has the model
        models = federation.all_take_part()
        assert {model.read_bytes() for model in models} == {federation.model.read_bytes()}
    finished(server)
    assert analysed(federation.model) == expected
    kills = (federation.folder / "serve.kills").read_text()
    for step in "INTO study", ".invite", "credential_hash", "INTO rounds", ".fedss", ".csv":
        assert kills.count(step) >= 2
    assert kills.count("INTO answers") == 2 * fedss.status(federation.study)["round"]


def test_questions_are_taken_at_any_time_and_the_last_of_the_reserve_ends_the_study(federation):
    study = federation.plan(rows=1000, reserve=0.6).study
    fedss.ask("table", study, columns="x")
    killed(federation.serve())
    with pytest.raises(StillWaiting, match="not running"):  # and nobody has joined
        fedss.ask("table", study, columns="y", wait=0)
    for options, cause in [
        ({"share": 0.31}, r"0\.3 of the budget is left"),
        ({"columns": "height"}, "height"),
        ({"name": "TABLE-2"}, "twice"),
    ]:
        with pytest.raises(InputError, match=cause):
            fedss.ask("table", study, **options)
    server = federation.serve("--exit-when-done")
    with ThreadPoolExecutor(3) as threads:
        sites = threads.submit(federation.all_take_part)
        both = threads.map(
            lambda name: fedss.ask("table", study, name=name, columns="z", share=0.15), "ab"
        )
        for answer in both:
            assert answer.people["analysed"] == pytest.approx(3000, abs=400)
        model = sites.result()[0]
    finished(server)
    assert set(analysed(model)) == {"table", "table-2", "a", "b"}
    assert federation.ledger("north")["epsilon_spent"] <= 1.46
    assert fedss.ask("table", study, columns="y").rows == fedss.answers(model)["table-2"].rows
    with pytest.raises(InputError, match="is done"):
        fedss.ask("table", study)


def test_closing_lets_what_was_asked_finish_and_cancelling_does_not(federation):
    study = federation.plan(reserve=0.5).study
    fedss.ask("table", study, columns="x")
    federation.serve()
    waiting = federation.start("ask", "table", "study", "--columns", "y")
    eventually(lambda: "Asked" in waiting.output())
    assert fedss.close(study) == ["table", "table-2"]
    with pytest.raises(InputError, match="no reserve left"):
        fedss.ask("table", study)
    fedss.cancel(study)
    assert 'before "table-2" was answered' in finished(waiting, code=79)
    with pytest.raises(Cancelled):
        federation.take_part("north")


def test_a_fault_in_one_analysis_costs_only_its_own_answer(federation):
    study = federation.plan().study
    fedss.ask("prediction", study, outcome="y")
    fedss.ask("table", study, columns="x")
    faulty = (
        "import fedss.analyses.prediction.analysis as a, fedss.cli.main as m\n"
        "for one in vars(a).values():\n"
        "    if isinstance(one, type) and 'step' in vars(one): one.step = lambda *_: 1 / 0\n"
        "m.main()"
    )
    server = federation.serve(launcher=[sys.executable, "-c", faulty])
    answers = fedss.answers(federation.all_take_part()[0])
    assert "ZeroDivisionError" in answers["prediction"].notes[0]
    assert answers["table"].rows
    eventually(lambda: "report.html" in server.output())
