import json

import grpc
import pytest

import fedss
from fedss.errors import ConnectionFailed, InputError, StillWaiting
from fedss.study.invites import Invite
from fedss_client.connection import Connection, Unreachable
from fedss_server.authority import new_identity
from tests.federation import eventually, finished, free_address
from tests.proxy import Relay


def explained(details):
    error = grpc.RpcError()
    error.code, error.details = lambda: grpc.StatusCode.UNAVAILABLE, lambda: details
    return Connection(Invite("north", "site", "host:1", "", ""), "").explained(error)


def test_a_site_started_before_the_aggregator_waits_and_says_why(federation):
    federation.init().serve().kill()
    assert "connection refused" in finished(federation.contribute("north", "--wait", 0.2), code=75)
    early = federation.contribute("north")
    eventually(lambda: "Waiting" in early.output())
    server = federation.serve("--exit-when-done")
    federation.all_take_part(["south", "west"])
    finished(early)
    finished(server)
    assert "has the model" in finished(federation.contribute("north"))  # with the aggregator gone


def test_a_wrong_authority_is_named_and_the_token_stays_unused(federation):
    federation.init().serve()
    invite = json.loads(federation.invite("north").read_text())
    invite["authority"] = new_identity().authority
    federation.invite("north").write_text(json.dumps(invite))
    assert "wrong authority" in finished(federation.contribute("north"), code=69)
    assert fedss.status(federation.study)["joined"] == []
    assert federation.ledger("north")["epsilon_spent"] == 0


def test_the_bind_address_can_differ_from_the_advertised_one(federation, monkeypatch):
    inner = free_address()
    federation.init().serve("--bind", inner)
    assert Invite.read(federation.invite("north")).address == federation.address
    monkeypatch.setenv("FEDSS_ADDRESS", inner)
    assert len({path.read_bytes() for path in federation.all_take_part()}) == 1
    monkeypatch.setenv("FEDSS_ADDRESS", "unix:/some/socket")
    with pytest.raises(InputError, match="FEDSS_ADDRESS"):
        federation.take_part("north")


def test_sites_go_through_the_proxy_in_upper_case_https_proxy(federation, monkeypatch):
    federation.init().serve()
    monkeypatch.setenv("FEDSS_ADDRESS", closed := free_address())
    with Relay(federation.address, status=200) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://user:secret@{proxy.address}")
        federation.all_take_part()
    assert all(request.startswith(f"CONNECT {closed} ") for request in proxy.requests)
    assert "Proxy-Authorization: Basic" in proxy.requests[0]


def test_a_failing_proxy_is_named_without_its_password(federation, monkeypatch):
    federation.init().serve()
    monkeypatch.setenv("HTTPS_PROXY", f"http://user:secret@{free_address()}")
    with pytest.raises(StillWaiting, match=r"proxy 127\.0\.0\.1") as caught:
        federation.take_part("north", wait=0)
    assert "secret" not in str(caught.value)
    with Relay(federation.address, status=407) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.address)
        with pytest.raises(ConnectionFailed, match=r"proxy refuses.*407"):
            federation.take_part("north", wait=0)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with pytest.raises(StillWaiting, match="other sites"):
            federation.take_part("north", wait=0)


@pytest.mark.parametrize("cause", ["certificate has expired", "certificate is not yet valid"])
def test_a_certificates_date_is_not_called_a_wrong_authority(cause):
    found = explained(f"Tls handshake failed: CERTIFICATE_VERIFY_FAILED: {cause}: OK")
    assert cause in str(found)
    assert "authority" not in str(found)


def test_the_systems_resolver_finds_the_aggregator_by_name(federation):
    federation.init().serve()
    named = federation.address.replace("127.0.0.1", "localhost")
    site = federation.contribute("north", "--wait", 0, FEDSS_ADDRESS=named)
    assert f"Joined at {named}" in finished(site, code=75)


def test_another_protocol_version_is_named(federation, monkeypatch):
    federation.init().serve()
    monkeypatch.setattr("fedss_client.site.session.PROTOCOL_VERSION", 3)
    with pytest.raises(ConnectionFailed, match=r"version 2.*version 3"):
        federation.take_part("north")


@pytest.mark.parametrize(
    "details",
    [
        "DNS resolution failed for host:1: Domain name not found",
        "errors resolving host:1: [field:hostname lookup error:address lookup failed for host:1]",
        "Address lookup failed for host:1 os_error: Name or service not known syscall: getaddrinfo",
    ],
)
def test_a_name_that_is_not_found_is_named(details):
    """From gRPC's own wording, since a real lookup would leave this machine."""
    found = explained(details)
    assert isinstance(found, Unreachable)
    assert "name not found" in str(found)
