import shutil
import stat
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import grpc
import numpy as np
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import fedss
from fedss.errors import ConnectionFailed, Refusal
from fedss.study.invites import Invite
from fedss.v1 import aggregator_pb2
from fedss.v1 import analyst_pb2 as wire
from fedss.v1.aggregator_pb2_grpc import AggregatorStub
from fedss_client.site.ledger import Ledger
from tests.federation import Federation, eventually
from tests.pools.hub import Caller, counts, gone, held_open, rows_of, stall, visits

ROWS = {"not_private": True, "columns": ["x", "z", "group"], "rows": rows_of([(0.5, 1, "b")])}
# In an order in which each succeeds.
REQUESTS = {
    "AddRows": lambda job: visits("table"),
    "ListPools": lambda job: wire.ListPoolsRequest(),
    "StartFit": lambda job: counts("table"),
    "GetJob": lambda job: wire.GetJobRequest(job=job),
    "ListJobs": lambda job: wire.ListJobsRequest(),
    "GetJobModel": lambda job: wire.GetJobModelRequest(job=job),
    "CancelJob": lambda job: wire.CancelJobRequest(job=job),
    "GetStudy": lambda job: wire.GetStudyRequest(),
    "GetStudyModel": lambda job: wire.GetStudyModelRequest(),
    "Predict": lambda job: wire.PredictRequest(**ROWS),
    "RemoveJob": lambda job: wire.RemoveJobRequest(job=job),
    "RemovePool": lambda job: wire.RemovePoolRequest(pool="table"),
}


def analyst_of(federation, name):
    return Caller(fedss.invite(federation.study, analyst=name)).join()


def codes(caller, job):
    return {name: caller.refusal(name, request(job))[0] for name, request in REQUESTS.items()}


def test_the_table_covers_every_rpc():
    assert set(REQUESTS) == set(wire.DESCRIPTOR.services_by_name["Analyst"].methods_by_name)


def site_of(federation, name):
    caller = Caller(federation.invite(name))
    with closing(Ledger(federation.home(name))) as ledger:
        caller.metadata = [("authorization", f"Bearer {ledger.entries()[0].credential}")]
    return caller


def test_a_study_runs_beside_stalled_work_and_then_each_rpc_answers_only_its_roles(tmp_path):
    with Federation(tmp_path) as federation:
        server, owner = federation.init().serve(), analyst_of(federation, "owner")
        with pytest.raises(grpc.RpcError, match="PERMISSION_DENIED"):  # its token stays unused
            Caller(federation.invite("north")).join(role="analyst")
        assert owner("GetStudy", wire.GetStudyRequest()).awaited == federation.sites
        assert owner.refusal("Predict", wire.PredictRequest(**ROWS))[0] == "FAILED_PRECONDITION"

        owner("AddRows", visits("table"))
        stall(server)
        stalled = owner("StartFit", counts("table", "visits ~ 1"))
        with held_open(owner, "other"):
            federation.all_take_part()
        assert owner("GetJob", wire.GetJobRequest(job=stalled.id)).state == wire.Job.RUNNING

        job = owner.ended(owner("StartFit", counts("table"))).id
        assert codes(site_of(federation, "north"), job) == dict.fromkeys(
            REQUESTS, "PERMISSION_DENIED"
        ) | {"GetStudy": "OK", "GetStudyModel": "OK"}
        assert codes(owner, job) == dict.fromkeys(REQUESTS, "OK")

        with fedss.Analyst(fedss.invite(federation.study, analyst="python")) as analyst:
            assert analyst.study()["phase"] == "done"
            analyst.study_model(tmp_path / "copy.fedss")
        assert (tmp_path / "copy.fedss").read_bytes() == federation.model.read_bytes()
        local = fedss.predict(federation.model, {"x": [0.5], "z": [1], "group": ["b"]})
        np.testing.assert_allclose(owner("Predict", wire.PredictRequest(**ROWS)).predictions, local)

        with pytest.raises(grpc.RpcError, match="PERMISSION_DENIED"):
            AggregatorStub(owner.connection.channel).Answer(
                aggregator_pb2.AnswerRequest(round=1), metadata=owner.metadata
            )


@pytest.mark.parametrize("who", ["nobody", "revoked"])
def test_no_rpc_answers_without_a_valid_credential(own_hub, who):
    caller = own_hub.serve().caller("gone")  # its own server, since failed logins are limited
    if who == "revoked":
        fedss.revoke(own_hub.served, analyst="gone")
    else:
        caller.metadata = ()
    assert codes(caller, "any") == dict.fromkeys(REQUESTS, "UNAUTHENTICATED")
    assert not (own_hub.served / "pools").exists()


def test_revoking_ends_open_streams_polls_and_running_jobs(hub):
    caller = hub.caller("leaver")
    caller("AddRows", visits("leaver"))
    worker = stall(hub.server)
    job = caller("StartFit", counts("leaver"))
    eventually(lambda: caller("GetJob", wire.GetJobRequest(job=job.id)).state == wire.Job.RUNNING)
    poll = caller.begin("GetJob", wire.GetJobRequest(job=job.id, wait_seconds=20))
    with held_open(caller, "late") as stream:
        eventually(lambda: len(hub.stored("scratch")) == 2)
        fedss.revoke(hub.served, analyst="leaver")
        assert stream.code().name == poll.code().name == "UNAUTHENTICATED"
    eventually(lambda: gone(worker) and not hub.stored("scratch"))

    with hub.analyst() as other:  # what a revoked analyst leaves can be cleared away, by number
        [pool] = [pool for pool in other.pools() if pool["name"] in ("leaver", "late")]
        with pytest.raises(Refusal, match="leaver"):
            other.remove("leaver")
        assert other.remove("leaver", pool["uploads"][0]["number"]) == 6
    with hub.analyst("leaver") as again:
        assert [(one["state"], one["error"]) for one in again.jobs()] == [
            ("cancelled", "its analyst was revoked.")
        ]


def test_the_credential_is_stored_privately_before_joining(own_hub):
    own_hub.serve().crash()
    invite = own_hub.invite()
    with pytest.raises(ConnectionFailed, match="refused"):
        fedss.Analyst(invite, home=own_hub.home).pools()
    assert stat.S_IMODE((own_hub.home / "analyst.db").stat().st_mode) == 0o600
    copy = shutil.copytree(own_hub.home, own_hub.folder / "as-if-the-reply-was-lost")
    own_hub.serve()
    assert fedss.Analyst(invite, home=own_hub.home).pools() == []
    assert fedss.Analyst(invite, home=copy).pools() == []
    with pytest.raises(ConnectionFailed, match="used already"):
        fedss.Analyst(invite, home=own_hub.folder / "elsewhere").pools()


def test_a_sites_invite_is_refused_before_any_connection(hub, tmp_path, command):
    invite = replace(Invite.read(hub.invite()), role="site")
    (tmp_path / "north.invite").write_bytes(invite.to_bytes())
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    done = command("pool", "add", "p", "--data", "rows.csv", "--not-private", code=77)
    assert "a site never sends rows" in done.stderr


def test_a_site_loads_none_of_the_analysts_code():
    script = (
        "import sys, fedss_client.site.cli, fedss_client.site.contributing; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "fedss_client.site.session" in loaded and "analyst" not in loaded


def test_reflection_describes_the_service(hub):
    served = ProtoReflectionDescriptorDatabase(Caller(hub.invite()).connection.channel)
    assert {"fedss.v1.Aggregator", "fedss.v1.Analyst"} <= set(served.get_services())
    assert served.FindFileContainingSymbol("fedss.v1.Analyst").name == "fedss/v1/analyst.proto"
