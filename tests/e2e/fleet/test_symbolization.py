"""The server names addresses by build id, whenever the symbols come."""
import shutil
import socket
import sys
import urllib.request

import pytest
from support import need_program, wait_until
from support.fleet import OFFLINE


def stripped_copy(me, built):
    me.run(need_program("strip"), "-o", "app", built)
    return me.dir / "app"


def upload_profile(me, server, built):
    me.cst("sample", "-o", "app.pb.gz", "--", stripped_copy(me, built))
    server.upload((me.dir / "app.pb.gz").read_bytes(), "app.cpu", format="pprof")


def share_of_inlined_work(server):
    stacks = server.folded()
    named = sum(weight for stack, weight in stacks.items() if "outer_work;inlined_work" in stack)
    return named / sum(stacks.values())


@pytest.fixture
def symbols(me):
    (me.dir / "symbols/deep").mkdir(parents=True)
    return me.dir / "symbols"


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",)], ids=["pie", "exec", "lld"])
def test_old_samples_gain_names_from_a_debug_file(me, serve, program, symbols, flags):
    if "-fuse-ld=lld" in flags:
        need_program("ld.lld")
    built, server = program("pprof_subject", *flags), serve("--symbols", symbols)
    upload_profile(me, server, built)
    shutil.copy(program("pprof_subject", "-O1"), symbols / "app")  # another build, of the same name
    (symbols / "notes.txt").write_text("not ELF")
    before = server.query()
    assert share_of_inlined_work(server) == 0
    assert any("function names in app (build" in note for note in before["notes"])

    me.run("objcopy", "--only-keep-debug", built, symbols / "deep/anything")
    assert wait_until(lambda: share_of_inlined_work(server), "the names") > 0.5
    after = server.query()
    assert after["weight"] == before["weight"]
    assert not any("function names in app" in note for note in after["notes"])


def test_a_hash_of_the_code_stands_in_for_a_build_id(me, serve_on_store, program, symbols):
    built = program("pprof_subject", "-Wl,--build-id=none")
    server = serve_on_store("--symbols", symbols)
    me.cst("agent", "--server", server.url, "--spool", "spool", "-F", 500, "--",
           stripped_copy(me, built), env=OFFLINE)
    assert share_of_inlined_work(server) == 0
    shutil.copy(built, symbols)
    assert wait_until(lambda: share_of_inlined_work(server), "the names") > 0.5


def test_names_come_from_a_real_debuginfod(me, serve, program, symbols):
    """It cannot be told to listen on loopback alone, so it runs only in a private network."""
    need_program("debuginfod")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        rerun_in_a_private_network(me, "test_names_come_from_a_real_debuginfod")
        return
    built = program("pprof_subject")
    me.run("objcopy", "--only-keep-debug", built, symbols / "app.debug")
    me.start("debuginfod", "-F", "-p", 8002, "-d", ":memory:", symbols, env=OFFLINE)
    wait_until(lambda: has_indexed("http://127.0.0.1:8002"), "debuginfod to index its directory")
    server = serve("--debuginfod", "http://127.0.0.1:8002")
    upload_profile(me, server, built)
    assert wait_until(lambda: share_of_inlined_work(server), "the names") > 0.5


def has_indexed(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"{url}/metrics") as answer:
            metrics = answer.read().decode()
    except OSError:
        return False
    return ('found_debuginfo_total{source="files"} 1' in metrics
            and 'thread_busy{role="scan"} 0' in metrics)


def rerun_in_a_private_network(me, test):
    inside = [need_program("unshare"), "--net", *([] if me.is_root else ["--map-root-user"]),
              "sh", "-c", f'{need_program("ip")} link set lo up && exec "$@"', "sh"]
    if me.run(*inside, "true", status=None).returncode:
        pytest.skip("no network namespace can be made here")
    result = me.run(*inside, sys.executable, "-m", "pytest", "-q", f"{__file__}::{test}")
    assert "1 passed" in result.stdout
