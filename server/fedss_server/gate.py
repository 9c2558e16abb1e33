"""Who may call: tokens, credentials, roles, and the limit on failed logins."""

import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, TypeVar, cast

from google.protobuf.message import DecodeError
from grpc import StatusCode
from grpc.aio import ServerInterceptor, ServicerContext

from fedss.storage import Damaged
from fedss_server.members import Member, Members, digest

FAILED_LOGINS = 20  # from one address, in one window
WINDOW_SECONDS = 60
MAX_ADDRESSES = 100_000

Context = ServicerContext[Any, Any]
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


class Denied(Exception):
    """A call that is refused, and changes nothing."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def with_status(handler: Handler) -> Handler:
    """Turn a refusal, or a failing disk, into the call's status."""

    @wraps(handler)
    async def call(self: Any, request: Any, context: Context) -> Any:
        try:
            return await handler(self, request, context)
        except Denied as denied:
            await context.abort(denied.code, str(denied))
        except (OSError, Damaged):
            await context.abort(StatusCode.UNAVAILABLE, "the aggregator cannot write to its disk")

    return cast(Handler, call)


class Parsing(ServerInterceptor):
    """gRPC would call a request that does not parse an unknown fault of the server's."""

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        if (handler := await continuation(handler_call_details)) is None:
            return None

        def parse(content: bytes) -> Any:
            try:
                return handler.request_deserializer(content)
            except DecodeError:
                return _Malformed()

        return handler._replace(request_deserializer=parse)


class _Malformed:
    def __getattr__(self, field: str) -> Any:
        raise Denied(StatusCode.INVALID_ARGUMENT, "The request is malformed.")


class Gate:
    """Past the limit, an address cannot try tokens. Those who have joined are never shut out."""

    def __init__(self, members: Members) -> None:
        self._members = members
        self._failures: Counter[str] = Counter()
        self._window_start = time.monotonic()

    def caller(self, context: Context, *roles: str) -> Member:
        header = dict(context.invocation_metadata() or ()).get("authorization", "")
        member = self._members.with_credential(str(header).removeprefix("Bearer "))
        if member is None:
            raise self._failure(context, "The credential is missing or unknown. Join first.")
        if member.barred_at and member.role != "site":  # a dropped site must hear of it
            raise self._failure(context, "This access is revoked. Ask the coordinator.")
        return _in_role(member, roles)

    def invited(self, context: Context, token: str, credential: str, role: str) -> Member:
        """The member whose token this is, if it is unused or was used for this same credential."""
        member = self._members.with_token(token)
        if member is None or member.credential_hash != digest(credential):
            self._check_rate(context)
        if member is None:
            raise self._failure(context, "The token is unknown or replaced. Ask for a new invite.")
        if member.barred_at and member.role == "site" and not member.joined_at:
            raise Denied(StatusCode.FAILED_PRECONDITION, "The study has started without this site.")
        if member.barred_at and member.role != "site":
            raise self._failure(context, "This invite is revoked. Ask the coordinator.")
        _in_role(member, (role,))
        if member.credential_hash not in (None, digest(credential)):
            raise self._failure(
                context,
                "The invite has been used already, with another FEDSS_HOME. Use that one; "
                "if it was not you who used it, tell the coordinator.",
            )
        taken = self._members.with_credential(credential) not in (None, member)
        if taken or not re.fullmatch(r"[A-Za-z0-9_-]{32,128}", credential):
            raise Denied(StatusCode.INVALID_ARGUMENT, "A credential is 32 to 128 random letters.")
        return member

    def _failure(self, context: Context, message: str) -> Denied:
        self._check_rate(context)
        self._failures[_address(context)] += 1
        return Denied(StatusCode.UNAUTHENTICATED, message)

    def _check_rate(self, context: Context) -> None:
        now = time.monotonic()
        if now > self._window_start + WINDOW_SECONDS or len(self._failures) > MAX_ADDRESSES:
            self._failures, self._window_start = Counter(), now
        if self._failures[_address(context)] >= FAILED_LOGINS:
            raise Denied(StatusCode.RESOURCE_EXHAUSTED, "too many failed logins; wait a minute")


def _in_role(member: Member, roles: tuple[str, ...]) -> Member:
    if member.role not in roles:
        raise Denied(StatusCode.PERMISSION_DENIED, f"No {member.role} may do this.")
    return member


def _address(context: Context) -> str:
    return context.peer().rpartition(":")[0]
