"""Starting and stopping cst serve, who may talk to it, and its limits."""
import base64
import contextlib
import gzip
import http.client
import resource
import signal
import socket
import ssl

import pytest
from support import need_program, wait_until
from support.fleet import OFFLINE, Server, minutes_ago
from support.pprof_writer import pprof

POST = b"POST /ingest?name=app HTTP/1.1\r\nHost: localhost\r\n"


def raw(server, start=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(start)
    return connection


def reply_on(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.read().decode()


def basic(credentials):
    return {"Authorization": "Basic " + base64.b64encode(credentials.encode()).decode()}


def test_it_needs_no_configuration(user):
    process = user.start_cst("serve", "--listen", "0", env=OFFLINE)
    process.wait_for_output("Listening on http://127.0.0.1:")
    process.press_ctrl_c()
    assert "cst-fleet.db" in process.wait().stdout
    assert (user.dir / "cst-fleet.db").exists()


def test_a_large_reply_is_compressed_for_those_who_accept_that(serve):
    server = serve()
    plain, packed = (server.get("/site.js", headers={"Accept-Encoding": offer})
                     for offer in ("gzip;q=0", "br, gzip"))
    assert (plain.headers["Content-Encoding"], packed.headers["Content-Encoding"]) == (None, "gzip")
    assert plain.body == packed.body and int(packed.headers["Content-Length"]) < len(plain.body) / 2


def test_sigterm_lets_an_upload_finish(serve):
    server = serve()
    with raw(server, POST + b"Content-Length: 3\r\nExpect: 100-continue\r\n\r\n") as connection:
        assert b" 100 " in connection.recv(100)
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: server.get("/healthz", status=None).status == 503)
        connection.sendall(b"a 7")
        assert reply_on(connection)[0] == 200
    server.process.wait()
    server.start()
    assert server.query(None, minutes_ago(1), minutes_ago(-1))["samples"] == 7


def test_aged_buckets_widen_in_the_background(serve_on_store):
    server = serve_on_store("--tiers", "1m,1d,30d", "--compact-every", "50ms")
    at = minutes_ago(30, multiple_of=300)
    server.upload("a 1", start=at)
    server.upload("a 2", start=at + 200)
    wait_until(lambda: server.query(None, at, at + 10)["samples"] == 3, "a bucket of 5 minutes")


@pytest.mark.parametrize("options, cause", [
    # The last is no address of this machine, so a bind would fail with another message.
    *[(["--listen", address], "a token is required")
      for address in ("0.0.0.0:0", ":0", "[::]:0", "192.0.2.1:0")],
    (["--listen", "127.0.0.1:99999"], "HOST:PORT"),
    (["--tiers", "1h"], "three ages"),
    (["--max-body", "lots"], "not a size"),
    (["--db", "a", "--clickhouse", "http://127.0.0.1:1"], "give one"),
    (["--token-file", "/dev/null"], "holds no token"),
])
def test_bad_usage_is_refused_before_anything_is_opened(me, options, cause):
    assert cause in me.cst("serve", *options, status=2, timeout=20).stderr
    assert not list(me.dir.iterdir())


def test_a_port_in_use_is_named(serve, me):
    port = serve().port
    assert f"port {port}" in me.cst("serve", "--listen", port, status=125).stderr


def test_the_token_guards_every_route_but_health(serve):
    server = serve(token="s3cret")
    for wrong in (None, "Bearer", "Bearer s3cre", "Bearer s3crets3cret", "s3cret", "Basic !",
                  *(basic(pair)["Authorization"] for pair in ("a:b", ":", "s3cret:x"))):
        headers = {"Authorization": wrong}
        server.upload("a 1", headers=headers, status=401)
        for path in ("/", "/api/query", "/api/status"):
            assert "Basic" in server.get(path, 401, headers).headers["WWW-Authenticate"]
        server.get("/healthz", headers=headers)
    for right in ({}, {"Authorization": "bearer s3cret"}, basic("me:s3cret"), basic("s3cret:"),
                  {"Host": "profiles.example"}):
        server.upload("a 1", headers=right)
    server.upload("a 1", headers={"Origin": "http://other.example"}, status=403)
    assert server.query()["samples"] == 5
    result = server.stop()
    assert "s3cre" not in result.stdout + result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_token_file_is_read_as_editors_save_it(serve, me, encoding):
    (me.dir / "saved").write_bytes("# for the class\r\n s3cret \r\n\r\n".encode(encoding))
    serve("--token-file", "saved", token="s3cret").upload("a 1")


def test_a_web_page_cannot_reach_a_server_without_a_token(serve):
    server = serve()
    for foreign in ({"Host": "other.example"}, {"Host": "127.0.0.1.example:80"},
                    {"Host": "localhost.example"}, {"Origin": "null"},
                    {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "cross-site"}):
        server.upload("a 1", headers=foreign, status=403)
        server.get("/api/status", 403, foreign)
    for own in ({"Host": "localhost:9000"}, {"Host": "[::1]:9000"}, {"Origin": server.url},
                {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}):
        assert server.get("/api/status", headers=own).json["uploads"] == 0
    server.get("/nothing", 404)
    assert server.get("/ingest", 405).headers["Allow"] == "POST"


def test_tls(serve, me):
    me.run(need_program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
           "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem", "-out", "cert.pem",
           "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    server = serve("--tls-cert", "cert.pem", "--tls-key", "key.pem", "--max-body", "1K",
                   token="t", ca_file=me.dir / "cert.pem")
    assert server.url.startswith("https://")
    server.upload("a 1")
    server.upload(bytes(4 << 20), status=413)
    server.ca_file = None
    with pytest.raises(ssl.SSLCertVerificationError):
        server.status()
    assert "its own key" in me.cst("serve", "--listen", 0, "--tls-cert", "cert.pem",
                                   status=125).stderr


def test_each_limit_is_named(serve):
    server = serve("--max-series", 5, "--retention", "7d")
    labels = {f"k{index}": "v" for index in range(33)}
    many = [(["a"], (1, 1), {"id": str(index)}) for index in range(2001)]
    bomb = gzip.compress(bytes(1 << 20)) * 1000
    for status, limit, body, how in [
        (413, "16.0 MiB", bytes(17 << 20), {}),
        (413, "32.0 MiB", bomb, {}),
        (413, "32.0 MiB", bomb, {"format": "pprof"}),
        (413, "4096", "a;" * 4096 + "a 1", {}),
        (413, "4096", pprof([([1] * 4097, (1, 1))]), {"format": "pprof"}),
        (413, "2000000", gzip.compress(b"a 1\n" * 2_000_001, 1), {}),
        (413, "96.0 MiB", gzip.compress(b"\x12\x00" * (4 << 20), 1), {"format": "pprof"}),
        (413, "32", pprof([(["a"], (1, 1), labels)]), {"format": "pprof"}),
        (422, "32", "a 1", {"name": "app{%s}" % ",".join(f"{key}=v" for key in labels)}),
        (422, "1024", "a 1", {"name": "app{k=%s}" % ("v" * 1025)}),
        (422, "128", "a 1", {"name": "app{%s=v}" % ("k" * 129)}),
        (422, "2000", pprof(many), {"format": "pprof"}),
        (422, "5", pprof(many[:9]), {"format": "pprof"}),
        (422, "clock skew is 24.0 hours", "a 1", {"start": minutes_ago(-25 * 60)}),
        (422, "retention is 7.0 days", "a 1", {"start": minutes_ago(8 * 24 * 60)}),
    ]:
        assert limit in server.upload(body, status=status, **how).error
    server.upload("a 1")
    assert server.query()["samples"] == 1
    with open(f"/proc/{server.process.pid}/maps") as maps, \
            open(f"/proc/{server.process.pid}/status") as status:
        peak_kb = int(status.read().split("VmHWM:")[1].split()[0])
        assert peak_kb < 256 * 1024 or "asan" in maps.read()


def test_a_nul_does_not_end_a_path(serve):
    server = serve()
    assert "NUL" in server.get("/healthz%00x", status=400).error
    server.request("POST", "/ingest%00x", {"name": "app"}, b"main 1\n", status=400)
    assert server.status()["uploads"] == 0


def test_headers_up_to_the_limit_leave_room_for_the_answer(serve):
    server = serve()
    start, end = POST + b"Content-Length: 7\r\nPadding: ", b"\r\n\r\n"
    for size, status in (65536 - 600, 200), (65536, 200), (65536 + 1, 431):
        with raw(server, start.ljust(size - len(end), b"x") + end + b"main 1\n") as connection:
            assert reply_on(connection)[0] == status
    assert server.status()["uploads"] == 2


def test_a_body_is_judged_before_or_while_it_comes(serve):
    server = serve("--max-body", "1K")
    with raw(server, POST + b"Content-Length: 99999999999\r\n\r\n") as connection:
        assert reply_on(connection)[0] == 413
    assert "1.00 KiB" in server.upload(iter([b"a 1\n" * 200] * 3), status=413).error


def test_a_query_that_takes_too_long(serve_on_store):
    server = serve_on_store("--query-timeout", "1us")
    server.upload("a 1")
    assert "limit" in server.get("/api/query", 422).error


def test_slow_clients_are_cut_off(serve):
    server = serve("--client-timeout", "300ms")
    with raw(server, POST + b"Content-Length: 9\r\n\r\na 1") as body, \
            raw(server, POST + b"X: ") as trickle:
        def cut_off():
            with contextlib.suppress(ConnectionError):
                return not trickle.send(b"x")
            return True
        wait_until(cut_off)
        status, message = reply_on(body)
        assert status == 408 and "300.0 ms" in message


def test_connections_are_limited(serve):
    server = serve("--max-connections", 2)
    with raw(server), raw(server):
        reply = server.get("/healthz", 429)
        assert "2 connections" in reply.error and reply.headers["Retry-After"]
    wait_until(lambda: server.get("/healthz", None).status == 200)


def test_a_full_disk_is_a_503_and_passes(me):
    server = Server(me)
    server.upload("a 1")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    assert server.upload("b 2", key="k", status=503).headers["Retry-After"]
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    server.upload("b 2", key="k")
    assert server.query()["samples"] == 3
