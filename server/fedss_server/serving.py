"""`serve`: the aggregator's process, from its folder to the model and the report."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from fedss.errors import Cancelled
from fedss.files import PathLike, write_file
from fedss.storage import Database
from fedss.study.config import read_config_text
from fedss.study.folder import StudyFolder
from fedss.study.invites import DEFAULT_ADDRESS, split_address
from fedss.v1.aggregator_pb2_grpc import add_AggregatorServicer_to_server
from fedss.v1.analyst_pb2_grpc import add_AnalystServicer_to_server
from fedss_server.database import identity, open_database, renew_identity
from fedss_server.gate import Gate
from fedss_server.listening import default_bind, new_server, sole_server
from fedss_server.members import Members
from fedss_server.pools.limits import Allowance
from fedss_server.pools.service import AnalystService
from fedss_server.studies.freezing import freeze, read_draft
from fedss_server.studies.records import Records
from fedss_server.studies.rounds import Rounds
from fedss_server.studies.service import StudyService
from fedss_server.studies.status import headline, standing
from fedss_server.view import View

TICK = 0.2  # seconds between looks at what other commands have written
DISK_RETRY = 2
GRACE = 0.5  # seconds for calls to end, as the server stops
SERVICES = ("fedss.v1.Aggregator", "fedss.v1.Analyst", health.SERVICE_NAME, reflection.SERVICE_NAME)


@dataclass(frozen=True)
class Options:
    folder: StudyFolder
    exit_when_done: bool
    address: str | None
    bind: str | None
    modules_only: bool
    allowance: Allowance
    stop: threading.Event


def serve(
    folder: PathLike = ".",
    *,
    exit_when_done: bool = False,
    address: str | None = None,
    bind: str | None = None,
    modules_only: bool = False,
    job_seconds: float = Allowance.seconds,
    job_megabytes: float = Allowance.megabytes,
    scheduler: str | None = None,
    stop: threading.Event | None = None,
) -> Path | None:
    """Serve until `stop` is set or the study is over. Return the model's path, if there is one."""
    place = StudyFolder(Path(folder))
    allowance, stop = Allowance(job_seconds, job_megabytes, scheduler), stop or threading.Event()
    options = Options(place, exit_when_done, address, bind, modules_only, allowance, stop)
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
    with closing(open_database(folder, create=True)) as database, closing(View()) as view:
        server = _listen(options, database, view)
        rounds = None if options.modules_only else Rounds(database, view.log)
        gate = Gate(Members(database))
        add_AggregatorServicer_to_server(StudyService(database, gate, rounds, view.log), server)
        health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), server)
        analysts = AnalystService(folder.path, database, gate, options.allowance, view.log)
        add_AnalystServicer_to_server(analysts, server)  # type: ignore[arg-type]
        reflection.enable_server_reflection(SERVICES, server)
        await server.start()
        try:
            await analysts.resume()
            if rounds:
                return await _run_study(options, database, rounds, view)
            while not options.stop.is_set():
                await asyncio.sleep(TICK)
            return None
        finally:
            await server.stop(GRACE)
            await analysts.close()
            # gRPC prints a traceback for each call that is still ending when the loop does.
            if calls := asyncio.all_tasks() - {asyncio.current_task()}:
                await asyncio.wait(calls, timeout=GRACE)


def _listen(options: Options, database: Database, view: View) -> grpc.aio.Server:
    """Take the port first, so that a study is never frozen by a `serve` that cannot run."""
    folder, known = options.folder, database.one("SELECT address FROM server")
    draft = None if options.modules_only else read_draft(folder, Records(database).frozen_config())
    address = options.address or (draft.address if draft else known or DEFAULT_ADDRESS)
    split_address(address, "--address")
    bind = options.bind or default_bind(address)
    _mend_dates(database, view)
    server = new_server(bind, identity(database))
    if address != known:
        database.run("UPDATE server SET address = ?", address)
    if draft and draft.study:
        freeze(folder, database, draft.text, draft.study)
    if written := Members(database).write_invites(folder):
        view.log(f"Wrote {len(written)} invites in {written[0].parent}. Send each to its owner.")
    view.log(f"Listening on {bind}" + ("." if bind == address else f", reached as {address}."))
    return server


def _mend_dates(database: Database, view: View) -> None:
    """An authority that is out of date is replaced, unless somebody has reached it and pins it."""
    first, last = identity(database).validity()
    if first <= datetime.now(UTC) <= last:
        return
    fault = f"The certificate holds only from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
    if database.one("SELECT count(joined_at) FROM members"):
        view.log(f"{fault}, and today is outside that. Check this machine's clock.")
    else:
        renew_identity(database)
        view.log(f"{fault}, so one that never lapses replaces it. Earlier invites are void.")


async def _run_study(
    options: Options, database: Database, rounds: Rounds, view: View
) -> Path | None:
    published = False
    while not options.stop.is_set():
        rounds.stirred.clear()
        try:
            await rounds.advance()
            if rounds.ending and not published:
                await _publish(options.folder, rounds, view)
                published = True
        except OSError as error:
            view.log(f"Cannot write in {options.folder.path}: {error}. Free some space.")
            await asyncio.sleep(DISK_RETRY)
        if (
            published
            and options.exit_when_done
            and not standing(database, rounds.records)["awaited"]
        ):
            break
        view.idle(lambda: headline(standing(database, rounds.records)))
        with suppress(TimeoutError):
            await asyncio.wait_for(rounds.stirred.wait(), TICK)
    if options.exit_when_done and rounds.ending and rounds.ending.reason is not None:
        raise Cancelled(f"The study ended with no model. {rounds.ending.reason}")
    return options.folder.model if published and options.folder.model.exists() else None


async def _publish(folder: StudyFolder, rounds: Rounds, view: View) -> None:
    model = rounds.records.model()
    if model is None:
        view.log(f"The study is cancelled. {rounds.ending.reason if rounds.ending else ''}")
        return
    write_file(folder.model, model)
    view.log(f"Wrote {folder.model}.")
    try:
        await asyncio.to_thread(_write_report, folder)
    except OSError:
        raise
    except Exception as error:  # a fault in the report must not keep the model from the sites
        view.log(f"Cannot make the report ({error!r}). The model is sound; see `fedss report`.")
    else:
        view.log(f"Wrote {folder.report}.")


def _write_report(folder: StudyFolder) -> None:
    from fedss.reports import report

    report(folder.model, folder.report)
