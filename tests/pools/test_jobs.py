import signal

import pytest

import fedss
from fedss.errors import Cancelled, FedssError, InputError
from fedss.v1 import analyst_pb2 as wire
from tests.federation import eventually, finished
from tests.pools.hub import VISITS, counts, gone, rows_of, stall, upload, visits

FORMULA = {"formula": "visits ~ age"}


@pytest.fixture(scope="module")
def pool(hub):
    hub.caller()("AddRows", visits("jobs"))
    return "jobs"


def running(analyst):
    return eventually(lambda: [job["id"] for job in analyst.jobs() if job["state"] == "running"])[0]


def test_a_failure_names_the_pool_the_upload_and_the_row_and_no_path(hub, tmp_path):
    (path := tmp_path / "wave2.csv").write_text(
        "age,visits\n" + "".join(f"{age},0\n" for age in [*range(20, 40), "15-Oct"])
    )
    with hub.analyst() as analyst:
        number = analyst.add("dated", path, not_private=True)["upload"]["number"]
        with pytest.raises(InputError) as caught:
            analyst.fit("counts", "dated", **FORMULA)
    place = f'pool "dated", upload {number} (wave2.csv), row 22: "age" is "15-Oct"'
    assert place in str(caught.value) and "/" not in str(caught.value)


def test_a_formula_runs_no_code(hub, pool, tmp_path):
    marker = tmp_path / "marker"
    with hub.analyst() as analyst, pytest.raises(InputError, match='pool "jobs"'):
        analyst.fit("counts", pool, formula=f"visits ~ I(open({str(marker)!r}, 'w'))")
    assert not marker.exists()


def test_a_bad_request_starts_no_job(hub, pool):
    with hub.analyst() as analyst:
        for arguments, options, cause in [
            (("summary", pool), {}, "The module is"),
            (("counts", pool), {"formulla": "a ~ b"}, "formulla"),
            (("counts", [pool, pool.upper()]), FORMULA, "named twice"),
            (("counts", []), FORMULA, "Give a pool"),
            (("counts", pool), {"formula": "a" * 200_000}, "at most"),
            (("pairwise", pool), {"side_tables": {"left_features": "d.csv"}}, "pool add"),
        ]:
            with pytest.raises(FedssError, match=cause):
                analyst.start(*arguments, **options)
        assert analyst.jobs() == []


def test_a_job_is_its_analysts_alone_and_predicts_as_its_model_does(hub, pool, tmp_path):
    owner, other = hub.caller(), hub.caller()
    job = owner.ended(owner("StartFit", counts(pool)))
    assert owner("StartFit", counts(pool)) == job
    rows = {"columns": ["Age"], "rows": rows_of([[30], [""]]), "not_private": True}
    for name in ("GetJob", "CancelJob", "RemoveJob", "GetJobModel", "Predict"):
        request = getattr(wire, f"{name}Request")(job=job.id, **rows if name == "Predict" else {})
        assert other.refusal(name, request)[0] == "NOT_FOUND"
    assert not other("ListJobs", wire.ListJobsRequest()).jobs

    pieces = owner("GetJobModel", wire.GetJobModelRequest(job=job.id))
    (model := tmp_path / "model.fedss").write_bytes(b"".join(piece.content for piece in pieces))
    reply = owner("Predict", wire.PredictRequest(job=job.id, **rows))
    local = fedss.predict(model, {"age": [30, None]})
    assert list(reply.predictions) == pytest.approx(list(local), nan_ok=True)
    assert reply.columns[:2] == ["Age", "prediction"] and reply.rows[1].cells[:2] == ["", ""]
    unconsenting = wire.PredictRequest(job=job.id, **rows | {"not_private": False})
    assert owner.refusal("Predict", unconsenting)[0] == "FAILED_PRECONDITION"

    files = len(hub.stored())
    owner("RemoveJob", wire.RemoveJobRequest(job=job.id))
    assert len(hub.stored()) == files - 1


def test_cancelling_or_removing_its_rows_ends_a_jobs_process(hub):
    with hub.analyst() as analyst:
        for day, end in enumerate([analyst.cancel, lambda _: analyst.remove("doomed")]):
            analyst.add("doomed", {"age": [day], "visits": [1]}, not_private=True)
            worker, job = stall(hub.server), analyst.start("counts", "doomed", **FORMULA)
            running(analyst)
            end(job)
            with pytest.raises(Cancelled, match="removed rows" if day else "cancelled it"):
                analyst.result(job)
            eventually(lambda worker=worker: gone(worker))


def test_a_worker_that_is_killed_fails_its_job_alone(hub):
    with hub.analyst() as analyst:
        analyst.add("killed", {"visits": [0, 1, 2, 5]}, not_private=True)
        worker, job = stall(hub.server), analyst.start("counts", "killed", formula="visits ~ 1")
        running(analyst)
        worker.kill()
        with pytest.raises(FedssError, match="signal 9"):
            analyst.result(job)
        assert analyst.fit("counts", "killed", formula="visits ~ 1").model.counts.rows == 4


def test_jobs_and_results_outlive_a_crash_and_workers_do_not(own_hub, command):
    own_hub.serve().caller()("AddRows", upload("p", ["age", "visits"], VISITS))
    invite = own_hub.invite()
    fit = "counts", "fit", "--pool", "p", "--formula", "visits ~ age", "--invite", invite
    analyst, worker = fedss.Analyst(invite), stall(own_hub.server)

    first = own_hub.start(*fit)
    job = running(analyst)
    eventually(lambda: job in first.output())
    first.send_signal(signal.SIGINT)
    finished(first, code=130)
    second = own_hub.start(*fit)
    eventually(lambda: job in second.output())

    own_hub.crash()
    eventually(lambda: gone(worker))
    own_hub.serve()
    said = finished(second)

    own_hub.crash()
    own_hub.serve("--job-seconds", 0.001)  # so it cannot be fitted again
    text = command("job", "resume", job, "--invite", invite, "--out", "m.fedss").stdout
    assert "age" in text and text in said
    assert f"{job}  " in command("job", "list", "--invite", invite).stdout
    with pytest.raises(FedssError, match=r"time limit of 0\.001 seconds"):
        analyst.fit("counts", "p", formula="visits ~ 1")

    own_hub.crash()
    own_hub.serve("--job-megabytes", 20)
    with pytest.raises(FedssError, match="memory limit of 20 MB"):
        analyst.fit("counts", "p", formula="visits ~ 1")
    assert [one["state"] for one in analyst.jobs()] == ["failed", "failed", "done"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--pool p --data a.csv", "either"), ("--data a.csv --invite x", "goes with --pool")],
)
def test_a_fit_is_either_here_or_there(command, options, cause):
    assert cause in command("counts", "fit", "--formula", "a ~ b", *options.split(), code=2).stderr
