"""`serve`: the aggregator's process, from its folder to the model and the report."""

import asyncio
import math
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from fedss.files import PathLike
from fedss.options import number
from fedss.storage import PATIENCE, Database, exclusive
from fedss.study.config import read_config_text
from fedss.study.folder import StudyFolder
from fedss.study.invites import DEFAULT_ADDRESS, split_address
from fedss.v1.aggregator_pb2_grpc import add_AggregatorServicer_to_server
from fedss.v1.analyst_pb2_grpc import add_AnalystServicer_to_server
from fedss_server.authority import VALID_UNTIL
from fedss_server.database import identity, open_database, renew_identity
from fedss_server.disk import Disk
from fedss_server.gate import Gate
from fedss_server.listening import default_bind, new_server, sole_server
from fedss_server.members import Members
from fedss_server.pools.limits import Allowance
from fedss_server.pools.service import AnalystService
from fedss_server.studies.conducting import LINGER, Conductor, Patience
from fedss_server.studies.freezing import Draft, freeze, read_draft
from fedss_server.studies.records import Records
from fedss_server.studies.service import StudyService
from fedss_server.view import View

TICK = 0.5  # seconds: on Windows, Ctrl-C cannot end a wait that has no limit
GRACE = 0.5  # seconds for calls to end, as the server stops
SERVICES = ("fedss.v1.Aggregator", "fedss.v1.Analyst", health.SERVICE_NAME, reflection.SERVICE_NAME)


@dataclass(frozen=True)
class Options:
    folder: StudyFolder
    exit_when_done: bool
    linger: float
    address: str | None
    bind: str | None
    renew_certificate: bool
    modules_only: bool
    allowance: Allowance
    stop: threading.Event


def serve(
    folder: PathLike = ".",
    *,
    exit_when_done: bool = False,
    linger: float = LINGER,
    address: str | None = None,
    bind: str | None = None,
    renew_certificate: bool = False,
    modules_only: bool = False,
    job_seconds: float = Allowance.seconds,
    job_megabytes: float = Allowance.megabytes,
    scheduler: str | None = None,
    stop: threading.Event | None = None,
) -> Path | None:
    """Serve until `stop` is set or the study is over. Return the model's path, if there is one.

    folder: the study's folder.
    exit_when_done: return once every site has the model, or has heard of a cancel.
    linger: after a cancel, wait at most this many seconds for sites that have not heard.
    address: HOST:PORT to advertise, in place of study.toml's.
    bind: HOST:PORT to listen on, if that is not the address.
    renew_certificate: replace one that 0.1.0 made, and rewrite every invite.
    modules_only: serve pools and modules, with no study.
    job_seconds: each job's time limit.
    job_megabytes: each job's memory limit.
    scheduler: a Dask cluster's address, for distributions jobs.
    stop: an event that ends it from another thread.
    """
    number(linger, "time to linger", 0, math.inf)
    place = StudyFolder(Path(folder))
    allowance, stop = Allowance(job_seconds, job_megabytes, scheduler), stop or threading.Event()
    options = Options(
        place,
        exit_when_done,
        linger,
        address,
        bind,
        renew_certificate,
        modules_only,
        allowance,
        stop,
    )
    if modules_only:
        place.path.mkdir(parents=True, exist_ok=True)
    else:
        read_config_text(place.config)  # a mistyped folder gets no files
    # A thread of its own, since a notebook already has an event loop, and Ctrl-C lands in this one.
    with sole_server(place), ThreadPoolExecutor(1) as thread:
        running = thread.submit(asyncio.run, _serve(options))
        try:
            while not running.done():
                wait([running], TICK)
        finally:
            options.stop.set()
        return running.result()


async def _serve(options: Options) -> Path | None:
    folder = options.folder
    with (
        closing(open_database(folder, create=True)) as database,
        closing(View()) as view,
        closing(Disk(folder, view.log)) as disk,
    ):
        with exclusive(folder.plan_lock, PATIENCE):
            frozen = Records(database).frozen_config()
            draft = None if options.modules_only else read_draft(folder, frozen)
            server, conductor = _listen(options, database, draft, view), None
        if draft:
            patience = Patience((draft.config.drop_after_hours or math.inf) * 3600, options.linger)
            conductor = Conductor(folder, database, disk, view, patience)
        gate, rounds = Gate(Members(database)), conductor.rounds if conductor else None
        sites = StudyService(database, gate, disk, rounds, view.log)
        add_AggregatorServicer_to_server(sites, server)
        health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), server)
        analysts = AnalystService(folder.path, database, gate, options.allowance, view.log)
        add_AnalystServicer_to_server(analysts, server)  # type: ignore[arg-type]
        reflection.enable_server_reflection(SERVICES, server)
        await server.start()
        try:
            await analysts.resume()
            if conductor:
                await conductor.run(options.stop, exit_when_done=options.exit_when_done)
                return folder.model if conductor.rounds.records.published() else None
            await asyncio.to_thread(options.stop.wait)
            return None
        finally:
            if rounds:
                rounds.stop()
            await server.stop(GRACE)
            await analysts.close()
            # gRPC prints a traceback for each call that is still ending when the loop does.
            if calls := asyncio.all_tasks() - {asyncio.current_task()}:
                await asyncio.wait(calls, timeout=GRACE)


def _listen(
    options: Options, database: Database, draft: Draft | None, view: View
) -> grpc.aio.Server:
    """Take the port first, so that a study is never frozen by a `serve` that cannot run."""
    folder, known = options.folder, database.one("SELECT address FROM server")
    address = options.address or (draft.config.address if draft else known or DEFAULT_ADDRESS)
    split_address(address, "--address")
    bind = options.bind or default_bind(address)
    _mend_dates(database, view, renew=options.renew_certificate)
    server = new_server(bind, identity(database))
    if address != known:
        database.run("UPDATE server SET address = ?", address)
    if draft and draft.study:
        freeze(folder, database, draft.text, draft.study)
    if written := Members(database).write_invites(folder):
        view.log(f"Wrote {len(written)} invites in {written[0].parent}. Send each to its owner.")
    view.log(f"Listening on {bind}" + ("." if bind == address else f", reached as {address}."))
    return server


def _mend_dates(database: Database, view: View, *, renew: bool) -> None:
    """Once somebody has joined, the fault may well be today's clock, so the operator decides."""
    first, last = identity(database).validity()
    if last == VALID_UNTIL or (first <= datetime.now(UTC) <= last and not renew):
        return
    fault = f"The certificate holds only from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
    if database.one("SELECT count(joined_at) FROM members") and not renew:
        view.log(f"{fault}. If this machine's clock is right, give --renew-certificate.")
        return
    with database.transaction():
        renew_identity(database)
        Members(database).invite_again()
    view.log(f"{fault}, so one that never lapses replaces it. Earlier invites are void.")
