"""The gRPC service of proto/fedss/v1/analyst.proto."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from grpc import StatusCode

from fedss.storage import Database
from fedss.v1 import analyst_pb2 as wire
from fedss_server.gate import Context, Denied, Gate, with_status
from fedss_server.members import Members
from fedss_server.pools import limits, receiving
from fedss_server.pools.jobs import Jobs
from fedss_server.pools.pools import Checked, Pools
from fedss_server.pools.processes import Processes, watched
from fedss_server.pools.runner import Runner
from fedss_server.pools.store import Store
from fedss_server.studies.records import Records
from fedss_server.studies.service import LONGEST_POLL
from fedss_server.studies.status import standing

PIECE_BYTES = 2**20

Result = TypeVar("Result")


class AnalystService:
    """It writes its streams through the context, which the generated base class has no type for."""

    def __init__(
        self,
        folder: Path,
        database: Database,
        gate: Gate,
        allowance: limits.Allowance,
        log: Callable[[str], None],
    ) -> None:
        self._database, self._gate, self._log = database, gate, log
        self._members, self._records = Members(database), Records(database)
        self._store, self._processes = Store(folder), Processes(allowance)
        self._pools, self._jobs = Pools(self._store), Jobs(self._store)
        self._runner = Runner(self._store, self._processes, self._members, log)
        self._chores = asyncio.Semaphore(limits.CHORES_AT_ONCE)
        self._open_calls: Counter[str] = Counter()

    async def resume(self) -> None:
        if self._store.folder.exists():
            await self._runner.follow_records()

    async def close(self) -> None:
        await self._runner.close()
        await self._processes.close()
        self._store.close()

    @with_status
    async def AddRows(self, _: Any, context: Context) -> wire.AddRowsReply:
        return await self._long_call(context, self._add_rows, context)

    @with_status
    async def ListPools(self, _: wire.ListPoolsRequest, context: Context) -> wire.ListPoolsReply:
        self._analyst(context)
        return wire.ListPoolsReply(pools=await self._store.do(self._pools.all))

    @with_status
    async def RemovePool(
        self, request: wire.RemovePoolRequest, context: Context
    ) -> wire.RemovePoolReply:
        analyst = self._analyst(context)
        revoked = [one.name for one in self._members.with_role("analyst") if one.barred_at]

        def remove() -> int:
            rows, files = self._pools.remove(analyst, request, revoked)
            self._jobs.stop_readers(set(files), f'{analyst} removed rows of pool "{request.pool}".')
            self._store.delete(files)
            return rows

        rows = await self._runner.change(remove)
        self._log(f'{analyst} removed {rows:,} rows from pool "{request.pool}".')
        return wire.RemovePoolReply(rows=rows)

    @with_status
    async def StartFit(self, request: wire.StartFitRequest, context: Context) -> wire.Job:
        analyst = self._gate.caller(context, "analyst")
        if not (request.pools and request.WhichOneof("module")):
            raise Denied(StatusCode.INVALID_ARGUMENT, "Give a pool, and one module's options.")
        if request.ByteSize() > limits.MAX_FIT_REQUEST_BYTES:
            cause = f"A fit's options take at most {limits.MAX_FIT_REQUEST_BYTES:,} bytes."
            raise Denied(StatusCode.RESOURCE_EXHAUSTED, cause)
        id = await self._runner.change(self._jobs.add, analyst, request)
        return await self._runner.job(analyst.name, id)

    @with_status
    async def GetJob(self, request: wire.GetJobRequest, context: Context) -> wire.Job:
        seconds = min(request.wait_seconds, LONGEST_POLL) if request.wait_seconds > 0 else 0
        analyst = self._analyst(context)
        job = await watched(
            self._runner.job(analyst, request.job, request.progress_seen, seconds),
            lambda: self._analyst(context),
        )
        self._analyst(context)
        return job

    @with_status
    async def ListJobs(self, _: wire.ListJobsRequest, context: Context) -> wire.ListJobsReply:
        jobs = await self._store.do(self._jobs.of, self._analyst(context))
        return wire.ListJobsReply(jobs=map(self._runner.with_state, jobs))

    @with_status
    async def CancelJob(self, request: wire.CancelJobRequest, context: Context) -> wire.Job:
        analyst = self._analyst(context)
        job = await self._runner.job(analyst, request.job)
        cause = f"{analyst} cancelled it."
        await self._runner.change(
            self._jobs.stop, job.id, StatusCode.CANCELLED, cause, job.progress
        )
        return await self._runner.job(analyst, job.id)

    @with_status
    async def RemoveJob(
        self, request: wire.RemoveJobRequest, context: Context
    ) -> wire.RemoveJobReply:
        await self._runner.change(self._jobs.remove, self._analyst(context), request.job)
        return wire.RemoveJobReply()

    @with_status
    async def GetJobModel(self, request: wire.GetJobModelRequest, context: Context) -> None:
        path = await self._store.do(self._jobs.model, self._analyst(context), request.job)
        with path.open("rb") as file:
            while piece := await self._store.do(file.read, PIECE_BYTES):
                self._analyst(context)
                await context.write(wire.ModelPiece(content=piece))

    @with_status
    async def GetStudy(self, _: wire.GetStudyRequest, context: Context) -> wire.StudyStatus:
        self._gate.caller(context, "analyst", "site")
        status = self._standing()
        return wire.StudyStatus(
            **{name: status[name] for name in wire.StudyStatus.DESCRIPTOR.fields_by_name}
        )

    @with_status
    async def GetStudyModel(self, _: wire.GetStudyModelRequest, context: Context) -> None:
        self._gate.caller(context, "analyst", "site")
        model = self._study_model()
        for start in range(0, len(model), PIECE_BYTES):
            self._gate.caller(context, "analyst", "site")
            await context.write(wire.ModelPiece(content=model[start : start + PIECE_BYTES]))

    @with_status
    async def Predict(self, request: wire.PredictRequest, context: Context) -> wire.PredictReply:
        return await self._long_call(context, self._predict, request)

    def _analyst(self, context: Context) -> str:
        return self._gate.caller(context, "analyst").name

    async def _long_call(
        self, context: Context, work: Callable[[str, Any], Coroutine[Any, Any, Result]], given: Any
    ) -> Result:
        """One of a few for each analyst, which ends if the analyst is revoked meanwhile."""
        analyst = self._analyst(context)
        if self._open_calls[analyst] >= limits.MAX_OPEN_CALLS:
            cause = f"You have {limits.MAX_OPEN_CALLS} uploads or predictions open. Wait for one."
            raise Denied(StatusCode.RESOURCE_EXHAUSTED, cause)
        self._open_calls[analyst] += 1
        try:
            return await watched(work(analyst, given), lambda: self._analyst(context))
        finally:
            self._open_calls[analyst] -= 1

    async def _add_rows(self, analyst: str, context: Context) -> wire.AddRowsReply:
        start = await receiving.read_start(context)
        await self._store.do(self._pools.check, start, start.columns)
        self._processes.warm()
        async with self._store.scratch() as folder:
            await self._store.do(Path.write_bytes, folder / "in", start.SerializeToString())
            await receiving.read_rest(context, self._store, folder)
            async with self._chores:
                found = await self._processes.run("check", folder)
            checked = Checked(folder / found.pop("file"), **found)
            self._analyst(context)
            reply = await self._store.do(self._pools.add, analyst, start, checked)
        if reply.added:
            self._log(f'{analyst} added {checked.rows:,} rows to pool "{reply.pool.name}".')
        return reply

    async def _predict(self, analyst: str, request: wire.PredictRequest) -> wire.PredictReply:
        receiving.check_consent(request.not_private)
        if len(request.rows) > limits.MAX_PREDICTED_ROWS:
            cause = f"One call predicts at most {limits.MAX_PREDICTED_ROWS:,} rows. Make several."
            raise Denied(StatusCode.RESOURCE_EXHAUSTED, cause)
        do = self._store.do
        async with self._chores, self._store.scratch() as folder:
            if request.job:
                model = await do(self._jobs.model, analyst, request.job)
            else:
                await do(Path.write_bytes, model := folder / "model.fedss", self._study_model())
            await do(Path.write_bytes, folder / "in", request.SerializeToString())
            await self._processes.run("predict", folder, model=str(model))
            return wire.PredictReply.FromString(await do(Path.read_bytes, folder / "out"))

    def _standing(self) -> dict[str, Any]:
        status = standing(self._database, self._records)
        if status["phase"] == "none":
            raise Denied(StatusCode.NOT_FOUND, "There is no study here: only pools and modules.")
        return status

    def _study_model(self) -> bytes:
        if (model := self._records.model()) is None:
            cause = f"The study has no model: its phase is {self._standing()['phase']}."
            raise Denied(StatusCode.FAILED_PRECONDITION, cause)
        return model
