"""The one way out of this machine: TLS to the aggregator that the invite pins."""

import os
import re
from typing import Any

import grpc

from fedss import limits
from fedss.errors import ConnectionFailed
from fedss.study.invites import SERVER_NAME, Invite, split_address

Code = grpc.StatusCode
_PASSING = {Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.CANCELLED}
# gRPC gives these causes only in words.
_NOT_TRUSTED = re.compile("certificate|BAD_SIGNATURE|create security handshaker", re.IGNORECASE)
_OUT_OF_DATE = re.compile("certificate (has expired|is not yet valid)")
_NO_NAME = re.compile("DNS resolution failed|errors resolving|lookup failed")


class Unreachable(ConnectionFailed):
    """The call did not get through, for a cause that may pass."""


class Connection:
    def __init__(self, invite: Invite, credential: str) -> None:
        override = os.environ.get("FEDSS_ADDRESS")
        self.address = override or invite.address
        split_address(self.address, "FEDSS_ADDRESS" if override else "The invite's address")
        self.metadata = (("authorization", f"Bearer {credential}"),)
        self._authority, self._proxy = invite.authority, _proxy_for(self.address)
        self._channel: grpc.Channel | None = None

    @property
    def channel(self) -> grpc.Channel:
        if self._channel is None:
            options: list[tuple[str, Any]] = [
                ("grpc.default_authority", SERVER_NAME),
                ("grpc.max_receive_message_length", limits.MAX_REPLY_BYTES),
                ("grpc.keepalive_time_ms", 10_000),  # so that a dead line is noticed
                ("grpc.http2.ping_timeout_ms", 15_000),
                ("grpc.keepalive_timeout_ms", 15_000),
                ("grpc.http2.max_pings_without_data", 0),
                ("grpc.use_local_subchannel_pool", 1),
                ("grpc.http_proxy", self._proxy) if self._proxy else ("grpc.enable_http_proxy", 0),
            ]
            trust = grpc.ssl_channel_credentials(self._authority.encode())
            self._channel = grpc.secure_channel(f"dns:///{self.address}", trust, options)
        return self._channel

    def call(self, method: Any, request: Any, seconds: float | None) -> Any:
        """One try of a stub's method."""
        try:
            return method(request, timeout=seconds, metadata=self.metadata)
        except grpc.RpcError as error:
            self.close()  # the next try starts afresh, without gRPC's own long back-off
            raise self.explained(error) from None

    def reach(self, seconds: float) -> None:
        """Make sure that the pinned aggregator answers, by an empty call of its health service."""
        self.call(self.channel.unary_unary("/grpc.health.v1.Health/Check"), b"", seconds)

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()
            self._channel = None

    def explained(self, error: grpc.RpcError) -> ConnectionFailed:
        code, details = error.code(), (error.details() or "")[:1000]
        there = f"The aggregator at {self.address}"
        if code == Code.UNAVAILABLE and (dated := _OUT_OF_DATE.search(details)):
            return ConnectionFailed(
                f"By this machine's clock, the aggregator's {dated[0]}, so nothing was sent. "
                "Check this machine's date. If it is right, tell the coordinator: the aggregator's "
                "was wrong when it was first served."
            )
        if code == Code.UNAVAILABLE and _NOT_TRUSTED.search(details):
            return ConnectionFailed(
                f"The server at {self.address} has the wrong authority: its certificate is not the "
                "one that the invite pins, so nothing was sent. Check the address, and that "
                "no proxy inspects TLS; or ask for the current invite."
            )
        if refused := re.search(r"proxy returned response code (40[37])", details):
            return ConnectionFailed(
                f"The proxy refuses to connect to {self.address} (HTTP {refused[1]}). Check the "
                "login in HTTPS_PROXY, or ask your IT service to allow that address."
            )
        if code == Code.UNIMPLEMENTED:
            return ConnectionFailed(f"{there} runs another version. Upgrade the older fedss.")
        cut = code in (Code.UNKNOWN, Code.INTERNAL) and "Stream removed" in details
        if code in _PASSING or cut or "failed logins" in details:
            return Unreachable(f"{there} cannot be reached: {self._cause(code, details)}.")
        return ConnectionFailed(f"{there} refused ({code.name}). {details}")

    def _cause(self, code: grpc.StatusCode, details: str) -> str:
        if self._proxy and re.search("proxy|refused|resol", details, re.IGNORECASE):
            shown = self._proxy.rpartition("@")[2]  # without its password
            return f"the proxy {shown} does not get through. Check HTTPS_PROXY and the address"
        if "refused" in details.lower():
            return "connection refused. `fedss serve` may not be running there yet"
        if _NO_NAME.search(details):
            return "name not found. Check its spelling, or set FEDSS_ADDRESS"
        if code == Code.DEADLINE_EXCEEDED or re.search("time(d )?out|ping", details, re.IGNORECASE):
            return "no reply in time. A firewall may be in the way"
        if re.search("WRONG_VERSION_NUMBER|ALPN", details):
            return "what answers there is not fedss over TLS. Check the port"
        return details if re.match("the aggregator|too many", details) else "the connection was cut"


def _proxy_for(address: str) -> str | None:
    """gRPC itself reads only the lower-case variables."""
    if not (proxy := os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY")):
        return None
    from urllib.request import proxy_bypass

    if proxy_bypass(address):
        return None
    if not proxy.startswith("http://") and "://" in proxy:  # gRPC would dial directly instead
        raise ConnectionFailed("HTTPS_PROXY must name an http:// proxy. Correct it, or unset it.")
    return "http://" + proxy.removeprefix("http://")
