"""Users who share a machine: whom a server answers, and to whom an agent sends."""
import gzip
import os
import signal
import socket
import sys
from contextlib import closing

import pytest
from support import need_program, wait_until
from support.agents import run_agent
from support.fleet import OFFLINE, Server
from support.shipping import Mock
from support.user import NOBODY, User

NO_SUDO = {**OFFLINE, "SUDO_UID": None}
ROUTES = ["/", "/site.js", "/healthz", "/api/status", "/api/labels", "/api/query", "/api/diff",
          "/api/profile?format=folded", "/no/such/route"]
MAPPED = "[::ffff:127.0.0.1]"
BRIEFLY = ["--spool", "spool", "--", "sleep", "0.1"]

# Uploads to a port, and closes without waiting for the answer.
SEND_AND_CLOSE = """
import socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as connection:
    connection.sendall(b"POST /ingest?name=app HTTP/1.1\\r\\nHost: localhost\\r\\n"
                       b"Content-Length: 3\\r\\n\\r\\na 1")
"""


@pytest.fixture
def third(root, stage):
    """Neither root nor the ordinary user."""
    with closing(User(stage, NOBODY - 1)) as opened:
        yield opened


def curl(user, url, *options):
    """The status and the body."""
    printed = user.run(need_program("curl"), "-sSg", "-w", "%{http_code}", *options, url,
                       env=OFFLINE).stdout
    return int(printed[-3:]), printed[:-3]


def need_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError as error:
        pytest.skip(f"no IPv6 on loopback: {error}")


@pytest.mark.parametrize("listen, connect", [
    ("127.0.0.1", "127.0.0.1"), ("127.0.0.2", "127.0.0.2"), ("[::1]", "[::1]"),
    ("127.0.0.1", MAPPED), (MAPPED, "127.0.0.1"), (MAPPED, MAPPED)])
def test_without_a_token_only_its_user_and_root_are_answered(root, ordinary, third, listen,
                                                             connect):
    if "[" in listen + connect:
        need_ipv6()
    url = f"http://{connect}:{Server(ordinary, host=listen).port}"
    for user in ordinary, root:
        assert curl(user, f"{url}/ingest?name=app", "-d", "private 1")[0] == 200
    assert curl(third, f"{url}/ingest?name=app", "-d", "planted 1")[0] == 403
    for route in ROUTES:
        status, body = curl(third, url + route)
        assert status == 403 and "--token-file" in body and "private" not in body
    for user in ordinary, root:
        status, body = curl(user, f"{url}/api/profile?format=folded")
        assert status == 200 and body.endswith("private 2\n") and "planted" not in body
    run_agent(ordinary, "--server", url, *BRIEFLY)


def test_a_client_that_has_closed_is_not_taken_for_root(root, ordinary):
    server = Server(root, env=NO_SUDO)
    server.process.send_signal(signal.SIGSTOP)
    ordinary.run(sys.executable, "-c", SEND_AND_CLOSE, server.port)
    server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: any(map(server.status().get, ["uploads", "uploads_refused"])))
    assert server.status()["uploads"] == 0
    server.process.wait_for_output("closed its socket")


def test_whoever_started_it_with_sudo_is_its_user(root, ordinary, third):
    server = Server(root, env={"SUDO_UID": ordinary.uid})
    assert [curl(user, server.url)[0] for user in (ordinary, third)] == [200, 403]


def test_users_outside_its_user_namespace_are_refused(root, ordinary, third):
    """They all go by the number that the server has here."""
    unshare = [need_program("unshare"), f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
    if ordinary.run(*unshare, "true", status=None).returncode:
        pytest.skip("an ordinary user may make no user namespace")
    server = ordinary.start(*unshare, ordinary.bin / "cst", "serve", "--listen", "0", env=OFFLINE)
    server.wait_for_output("Counts are kept")
    status, body = curl(third, server.stdout.split()[2])
    assert status == 403 and "user namespace" in body


def test_a_token_shares_it(root, ordinary):
    server = Server(root, token="a-token", env=NO_SUDO)
    assert curl(ordinary, server.url)[0] == 401
    assert curl(ordinary, server.url, "-u", "anyone:a-token")[0] == 200
    (ordinary.dir / "token").write_text("a-token\n")
    run_agent(ordinary, "--server", server.url, "--token-file", "token", *BRIEFLY)
    assert server.status()["uploads"] > 0


def test_the_tools_pass_the_refusal_on(root, ordinary):
    url = Server(root, env=NO_SUDO).url
    for tool, *rest in ["report"], ["agent", *BRIEFLY]:
        said = ordinary.cst(tool, "--server", url, *rest, status=125, env=OFFLINE).stderr
        assert "only its own user and root" in said and "--token-file" in said


@pytest.mark.parametrize("token", [None, "a-token"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", MAPPED])
def test_an_agent_sends_nothing_to_another_users_port(root, ordinary, host, token):
    if "[" in host:
        need_ipv6()
    server = Server(ordinary, token=token)
    (root.dir / "token").write_text("a-token\n")
    agent = ["agent", "--server", f"http://{host}:{server.port}", "--token-file", "token"]
    said = root.cst(*agent, *BRIEFLY, status=125, env=NO_SUDO).stderr
    assert f"--server-user {NOBODY}" in said
    assert not any(map(server.status().get, ["uploads", "uploads_refused"]))
    waiting = len(list((root.dir / "spool").glob("v1-0*")))

    root.cst(*agent, "--server-user", NOBODY, *BRIEFLY, env=NO_SUDO)
    assert server.status()["uploads"] > waiting > 0


def test_an_agent_knows_a_server_that_has_not_accepted_yet(root, ordinary):
    server = Server(ordinary)
    server.process.send_signal(signal.SIGSTOP)
    said = root.cst("agent", "--server", server.url, *BRIEFLY, status=125, env=NO_SUDO).stderr
    assert f"--server-user {NOBODY}" in said


def test_an_agent_sends_to_whoever_ran_sudo_or_owns_the_token(root, ordinary, third):
    server = Server(ordinary, token="a-token")
    agent = ["agent", "--server", server.url, "--token-file"]
    (root.dir / "token").write_text("a-token\n")
    root.cst(*agent, "token", *BRIEFLY, env={**OFFLINE, "SUDO_UID": ordinary.uid})
    (third.dir / "token").write_text("a-token\n")
    os.chown(third.dir / "token", ordinary.uid, -1)
    third.cst(*agent, "token", *BRIEFLY, env=OFFLINE)


def test_uploads_to_loopback_pass_no_proxy_and_carry_no_arguments(me):
    busy = ["sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done", "--password=hunter2"]
    with closing(Mock()) as server, closing(Mock()) as proxy:
        me.cst("agent", "--server", server.url, "--spool", "spool", "-F", 500, "--", *busy,
               env={"http_proxy": proxy.url, "no_proxy": None, "NO_PROXY": None})
    sent = b"".join(repr(each).encode() + gzip.decompress(each.body) for each in server.tries)
    assert not proxy.tries and b"build_id" in sent
    assert b"hunter2" not in sent and b"200000" not in sent
