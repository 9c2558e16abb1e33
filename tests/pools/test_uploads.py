import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from benchmarks.measure import FEDSS, process
from fedss.errors import InputError, Refusal
from fedss.v1 import analyst_pb2 as wire
from fedss_server.gate import Denied
from fedss_server.pools import limits, receiving
from fedss_server.pools.store import Store
from tests.federation import eventually, finished
from tests.pools.hub import VISITS, counts, gone, held_open, note_memory, upload, visits

COLUMNS = ["age", "visits"]


def pools(caller):
    return {pool.name: pool for pool in caller("ListPools", wire.ListPoolsRequest()).pools}


def test_the_commands_add_list_and_remove_and_need_consent(hub, tmp_path, command):
    (tmp_path / "rows.csv").write_text("age,visits\n21,0\n47,3+\n")
    invite = {"FEDSS_INVITE": hub.invite("clerk")}
    add = "pool", "add", "Spring wave", "--data", "rows.csv"
    assert "leave this machine" in command(*add, code=77, **invite).stderr
    assert "Added 2 rows" in command(*add, "--not-private", **invite).stdout
    listed = json.loads(command("pool", "list", "--json", **invite).stdout)
    [pool] = [pool for pool in listed if pool["name"] == add[2]]
    assert (pool["rows"], pool["columns"], pool["uploads"][0]["analyst"]) == (2, COLUMNS, "clerk")
    assert "Removed 2 rows" in command("pool", "remove", add[2].upper(), **invite).stdout
    assert "no pool" in command("pool", "remove", add[2], code=65, **invite).stderr


def test_the_same_cells_are_added_once_however_they_are_sent(hub, tmp_path):
    caller = hub.caller()
    forms = [visits("once"), upload("once", COLUMNS, *[[row] for row in VISITS])]
    with ThreadPoolExecutor(2) as threads:
        replies = list(threads.map(lambda form: caller("AddRows", form), forms))
    assert sorted(reply.added for reply in replies) == [False, True]
    (path := tmp_path / "a.csv").write_text(
        "visits;age\n" + "".join(f"{v};{a}\n" for a, v in VISITS)
    )
    with hub.analyst() as analyst:
        assert not analyst.add("once", path, not_private=True)["added"]
        assert analyst.add("once", path, not_private=True, key="monday")["pool"]["rows"] == 12
    other = upload("once", COLUMNS, VISITS[1:], key="monday")
    assert caller.refusal("AddRows", other)[0] == "ALREADY_EXISTS"


def test_a_bad_upload_gets_its_cause_and_changes_nothing(hub):
    caller = hub.caller()
    caller("AddRows", visits("kept"))
    before, files = pools(caller), hub.stored()

    def file(content):
        start, end = upload("kept", [], label="mine.csv")
        return iter([start, wire.AddRowsRequest(file=content), end])

    start, rows, end = visits("kept")
    for messages, code, cause in [
        (visits("kept", not_private=False), "FAILED_PRECONDITION", "no noise"),
        (
            upload("kept", ["AGE", "vists"]),
            "FAILED_PRECONDITION",
            'lacks "visits" and adds "vists"',
        ),
        (file(b"age,visits,Age\n1,2,3\n"), "FAILED_PRECONDITION", 'adds "Age"'),
        (file(b"age,visits\n1,2\n3,4,5\n6,7\n"), "INVALID_ARGUMENT", "mine.csv, row 3"),
        (file(b"PAR1\x15 cut short"), "INVALID_ARGUMENT", "mine.csv cannot be read"),
        (upload("kept", COLUMNS, VISITS, [[1]]), "INVALID_ARGUMENT", "Row 7 has 1 cells"),
        (upload("kept", COLUMNS), "INVALID_ARGUMENT", "no rows"),
        (visits("kept", end=False), "INVALID_ARGUMENT", "before its `end`"),
        (iter([rows, end]), "INVALID_ARGUMENT", "first message"),
        (iter([start, rows, wire.AddRowsRequest(file=b"1"), end]), "INVALID_ARGUMENT", "either"),
        (visits("kept", label="x" * 201), "INVALID_ARGUMENT", "at most 200"),
    ]:
        found = caller.refusal("AddRows", messages)
        assert found[0] == code and cause in found[1], found
        assert str(hub.served) not in found[1]
    assert (pools(caller), hub.stored()) == (before, files)
    eventually(lambda: not hub.stored("scratch"))


@pytest.mark.parametrize("name", ["../out", "a/b", "a\\b", "..", "", "a\0", "a\n", "x" * 65])
def test_a_name_like_a_path_names_no_pool(hub, name):
    caller = hub.caller()
    assert caller.refusal("AddRows", visits(name))[0] == "INVALID_ARGUMENT"
    assert caller.refusal("StartFit", counts(name))[0] == "NOT_FOUND"
    assert caller.refusal("RemovePool", wire.RemovePoolRequest(pool=name))[0] == "NOT_FOUND"
    assert caller.refusal("GetJobModel", wire.GetJobModelRequest(job=name))[0] == "NOT_FOUND"


def test_an_analyst_removes_only_their_own_rows(hub):
    with hub.analyst("ann") as ann, hub.analyst("bob") as bob:
        anns = ann.add("joint", {"a": [1, 2], "b": [3, 4]}, not_private=True)["upload"]["number"]
        bobs = bob.add("joint", {"B": [5], "A": [6]}, not_private=True)["upload"]["number"]
        for upload_number in (None, anns):
            with pytest.raises(Refusal, match="ann"):
                bob.remove("joint", upload_number)
        with pytest.raises(InputError, match="no upload 0"):
            bob.remove("joint", 0)
        files = len(hub.stored())
        assert (bob.remove("joint", bobs), ann.remove("joint")) == (1, 2)
        assert len(hub.stored()) == files - 2


def test_killing_the_server_in_mid_upload_leaves_the_pool_as_it_was(own_hub):
    caller = own_hub.serve().caller()
    caller("AddRows", visits("kept"))
    before, files = pools(caller), own_hub.stored()
    with held_open(caller, "kept") as stream:
        eventually(lambda: list(own_hub.served.glob("pools/scratch/*/rows")))
        workers = psutil.Process(own_hub.server.pid).children()
        own_hub.crash()
        assert stream.code().name == "UNAVAILABLE"
    eventually(lambda: workers and all(map(gone, workers)))
    (own_hub.served / "pools" / "files" / "moved-in-but-never-recorded").touch()
    own_hub.serve()
    caller.connection.close()
    assert (pools(caller), own_hub.stored(), own_hub.stored("scratch")) == (before, files, [])


def test_a_million_rows_stream_in_flat_memory(own_hub, tmp_path):
    invite, server = own_hub.serve().invite(), psutil.Process(own_hub.server.pid)

    def peaks(thousands):
        path = tmp_path / "big.csv"
        with path.open("w") as file:
            file.write("number,a,b,note\n")
            file.writelines([f"{'12345.678,' * 3}{'words ' * 20}\n" * 1000] * thousands)
        add = [*FEDSS, "pool", "add", "big", "--data", path, "--not-private", "--invite", invite]
        most = {}
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(process, add)
            eventually(lambda: note_memory(server, most) or running.done())
        path.unlink()
        return running.result().megabytes, most.pop(server.pid), max(most.values())

    for small, large in zip(peaks(250), peaks(1000), strict=True):
        assert large < small + 80  # the files differ by 113 MB; gRPC may buffer 50 under load
    [pool] = pools(own_hub.caller()).values()
    assert pool.rows == 1_250_000
    for path in own_hub.stored():
        path.unlink()


def test_an_upload_past_its_size_or_silent_for_too_long_is_refused(tmp_path, monkeypatch):
    class Stream:
        def __init__(self, pause):
            self.pause = pause

        async def read(self):
            await asyncio.sleep(self.pause)
            return wire.AddRowsRequest(file=bytes(600))

    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 1000)
    with closing(Store(tmp_path)) as store:
        with pytest.raises(Denied, match="Split the table"):
            asyncio.run(receiving.read_rest(Stream(0), store, tmp_path))
        assert (tmp_path / "file").stat().st_size == 600
        monkeypatch.setattr(limits, "SPARE_DISK_BYTES", 2**62)
        with pytest.raises(Denied, match="nearly full"):
            asyncio.run(receiving.read_rest(Stream(0), store, tmp_path))
        monkeypatch.setattr(limits, "SILENCE_SECONDS", 0.01)
        with pytest.raises(Denied, match="silent"):
            asyncio.run(receiving.read_rest(Stream(60), store, tmp_path))


@pytest.mark.parametrize(("version", "cause"), [(2, "newer fedss"), (0, "is damaged")])
def test_records_that_are_newer_or_lost_stop_the_server_and_cost_no_file(own_hub, version, cause):
    (files := own_hub.served / "pools" / "files").mkdir(parents=True)
    (files / "rows").touch()
    with closing(sqlite3.connect(files.parent / "pools.db")) as database:
        database.execute(f"PRAGMA user_version = {version}")
    server = own_hub.start("serve", own_hub.served, "--modules-only", "--address", own_hub.address)
    assert cause in finished(server, code=65)
    assert (files / "rows").exists()
