"""The spool and the shipper, against a server that fails in each way.

Uploads have 1, 2, 4, ... samples, so that a sum says exactly which of them it holds."""
import functools
import random
import stat
from contextlib import closing

import pytest

from support import need_program, wait_until
from support.shipping import Mock, Ship, body_of, ship_program

BLOCK = 4096


@pytest.fixture
def mock():
    with closing(Mock()) as started:
        yield started


@pytest.fixture
def ship(me, program, mock):
    return functools.partial(Ship, me, ship_program(program), url=mock.url)


def uploads_in(directory):
    return sorted(directory.glob("v1-0*"))


def leave_in_spool(ship, mock, *counts, **options):
    mock.always(503)
    run = ship(**options)
    run.put(*counts)
    run.stop()
    mock.always(200)


def test_uploads_arrive_in_order_with_their_name_times_and_token(me, ship, mock):
    name = 'shop.cpu{host=a,note=x&y=é "z"}'
    run = ship(url=mock.url + "/", env={"SHIP_NAME": name, "SHIP_TOKEN": "secret"})
    run.put(1, 2, 4)
    assert run.stop() == {"sent": 7, "dropped": 0, "waiting": 0, "refused": 0}
    assert [each.body for each in mock.tries] == [body_of(1), body_of(2), body_of(4)]
    first = mock.tries[0]
    assert (first.query["name"], first.query["format"]) == (name, "pprof")
    assert int(first.query["until"]) - int(first.query["from"]) == 1
    assert first.headers["Authorization"] == "Bearer secret"
    assert (mock.sum_of("Lost"), uploads_in(me.dir / "spool")) == (3, [])


def test_an_upload_is_never_dated_later_than_it_was(ship, mock):
    run = ship(env={"SHIP_END_NS": "1700000009900000000"})
    run.put(1)
    run.stop()
    [query] = [each.query for each in mock.tries]
    assert (query["from"], query["until"]) == ("1700000008", "1700000009")


@pytest.mark.parametrize("failure", ["cut", "swallow", 408, 429, 500, 503, 507])
def test_a_failure_is_tried_again_with_the_same_key(ship, mock, failure):
    mock.decide = lambda _: 200 if mock.tries else failure
    run = ship()
    run.put(1, 2)
    mock.wait_for_tries(1)
    assert run.stop()["sent"] == 3
    assert mock.stored == [1, 2] and mock.tries[0].key == mock.tries[1].key
    assert mock.tries[0].headers["X-Cst-Sent"] < mock.tries[1].headers["X-Cst-Sent"]
    assert "takes uploads again" in run.process.stdout


def test_retry_after_is_honoured_even_at_the_end(ship, mock):
    mock.decide = lambda _: (429, {"Retry-After": 600 if mock.tries else 1})
    run = ship()
    run.put(1)
    mock.wait_for_tries(2)
    run.put(2)
    assert run.stop()["waiting"] == 3
    assert len(mock.tries) == 2 and mock.tries[1].time - mock.tries[0].time >= 1


@pytest.mark.parametrize("status", [401, 404, (302, {"Location": "/elsewhere"})])
def test_a_wrong_token_or_url_keeps_the_data_and_is_said_once(ship, mock, status):
    mock.always(status)
    run = ship()
    run.put(1, 2)
    mock.wait_for_tries(1)
    assert run.stop() == {"sent": 0, "dropped": 0, "waiting": 3, "refused": 1}
    assert len(mock.tries) > 1 and run.process.stdout.count("the mock says no") == 1
    mock.always(200)
    ship(env={"SHIP_NAME": "renamed.cpu"}).stop()
    assert mock.stored == [1, 2] and mock.tries[-1].query["name"] == "shop.cpu{host=a}"


def test_an_unknown_certificate_keeps_the_data(me, ship):
    me.run(need_program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
           "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
           "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem")
    with closing(Mock((me.dir / "cert.pem", me.dir / "key.pem"))) as secure:
        run = ship(url=secure.url)
        run.put(1)
        assert run.stop() == {"sent": 0, "dropped": 0, "waiting": 1, "refused": 1}
        assert run.process.stdout.count("certificate are right") == 1
        assert ship(url=secure.url, env={"SHIP_CA": "cert.pem"}).stop()["sent"] == 1


def test_what_will_never_be_taken_is_counted_and_holds_nothing_up(ship, mock):
    mock.decide = lambda attempt: 413 if attempt.samples in (2, 4) else 200
    run = ship()
    run.put(1, 2, 4, 8)
    assert run.stop() == {"sent": 9, "dropped": 6, "waiting": 0, "refused": 0}
    assert (mock.stored, mock.sum_of("Dropped"), mock.sum_of("Lost")) == ([1, 8], 6, 4)
    assert run.process.stdout.count("413") == 1


def test_a_refused_upload_that_had_arrived_is_not_counted_as_dropped_too(ship, mock):
    mock.decide = lambda attempt: "swallow" if not mock.tries else 413 if attempt.body else 200
    run = ship()
    run.put(1)
    mock.wait_for_tries(1)
    run.stop()
    assert (len(mock.tries), mock.stored, mock.sum_of("Dropped")) == (3, [1], 0)


def test_a_count_that_is_refused_too_waits_for_better_times(ship, mock):
    mock.always(400)
    run = ship()
    run.put(1, 2)
    assert run.stop()["dropped"] == 3 and len(mock.tries) == 4
    mock.always(200)
    ship().stop()
    assert (mock.stored, mock.sum_of("Dropped"), mock.sum_of("Lost")) == ([], 3, 2)


def test_a_full_spool_keeps_the_newest_and_the_one_in_doubt(me, ship, mock):
    mock.always("swallow")
    run = ship(limit=3 * BLOCK)
    run.put(1)
    mock.wait_for_tries(1)
    run.put(2, 4, 8, 16, 32)
    run.kill()
    assert len(uploads_in(me.dir / "spool")) == 3
    assert run.process.stdout.count("at its limit of 12.0 KiB") == 1
    mock.always(200)
    ship().stop()
    ship().stop()
    assert (mock.stored, mock.sum_of("Dropped"), mock.sum_of("Lost")) == ([1, 16, 32], 14, 6)


def test_a_file_that_outlived_its_dropping_is_not_sent(me, ship, mock):
    leave_in_spool(ship, mock, 1, 2)
    second = uploads_in(me.dir / "spool")[1]
    content = second.read_bytes()
    leave_in_spool(ship, mock, 4, limit=2 * BLOCK)
    assert not second.exists()
    second.write_bytes(content)
    ship().stop()
    assert (mock.stored, mock.sum_of("Dropped")) == ([1, 4], 2)


@pytest.mark.parametrize("failure, stored", [("swallow", [1, 2]), ("cut", [1])])
def test_a_full_disk_still_ships_and_still_counts(ship, mock, failure, stored):
    run = ship(prefix=[need_program("prlimit"), "--fsize=8192"])
    run.put(1, size=20000)
    mock.wait_for_tries(1)
    wait_until(lambda: run.put(0, size=100) or len(mock.tries) > 1, "the first to be settled")
    mock.decide = lambda attempt: failure if attempt.samples == 2 else 200
    run.put(2, size=20000)
    wait_until(lambda: mock.tries[-1].samples == 2, "the second to be tried")
    run.put(4, 8, size=20000)
    run.kill()
    assert "File too large" in run.process.stdout
    mock.always(200)
    ship().stop()
    assert [each for each in mock.stored if each] == stored
    assert mock.sum_of("Dropped") == 15 - sum(stored)


@pytest.mark.parametrize("seed", range(2))
def test_every_sample_counts_once_through_kills_and_failures(ship, mock, seed):
    chance, failures, sampled = random.Random(seed), random.Random(-seed), []
    mock.decide = lambda attempt: failures.choice(
        [200] * 6 + ["swallow", "cut", 503, 413 if attempt.body else 200])
    for _ in range(12):
        run = ship(limit=3 * BLOCK)
        for _ in range(chance.randint(1, 3)):
            counts = [1000 + len(sampled) + i for i in range(chance.randint(1, 4))]
            run.put(*counts, size=chance.choice([100, 100, 5000, 20000]))
            sampled += counts
        run.kill()
    mock.always(200)
    ship().stop()
    assert mock.stored and mock.sum_of("Dropped") and len(set(mock.stored)) == len(mock.stored)
    assert sum(mock.stored) + mock.sum_of("Dropped") == sum(sampled)
    assert mock.sum_of("Lost") == len(sampled)


def test_damaged_files_are_counted_and_foreign_ones_left_alone(me, ship, mock):
    leave_in_spool(ship, mock, 1, 2, 4, 8)
    spool = me.dir / "spool"
    files = uploads_in(spool)
    files[0].write_bytes(b"")
    files[2].write_bytes(files[2].read_bytes().replace(b"xxx", b"xyx", 1))
    foreign = [spool / "notes.txt", spool / "v2-0001", spool / (files[1].name + "~")]
    for path in foreign:
        path.write_text("mine")
    (spool / files[1].name.replace("02-", "09-", 1)).mkdir()
    (spool / "v1-ledger").write_bytes(random.Random(1).randbytes(999))
    run = ship()
    assert run.stop()["dropped"] == 5 and "was damaged: 4 samples" in run.process.stdout
    assert (mock.stored, mock.sum_of("Dropped")) == ([2, 8], 5)
    assert b"xyx" in (spool / "damaged").read_bytes()
    assert all(path.read_text() == "mine" for path in foreign)


def test_a_server_that_hangs_holds_up_neither_sampling_nor_the_end(ship, mock):
    mock.always("hang")
    run = ship(patience_ms=0)
    run.put(1)
    mock.wait_for_tries(1)
    run.put(2)
    assert run.stop()["waiting"] == 3 and "no answer" not in run.process.stdout


def test_a_spool_is_private_and_has_one_owner(me, ship, mock):
    mock.always(503)
    ship(spool="a/b").put(1)
    assert "another agent is using" in ship(spool="a/b").process.wait(1).stdout
    made = [me.dir / "a", *(me.dir / "a").rglob("*")]
    assert len(made) == 4 and not any(stat.S_IMODE(path.stat().st_mode) & 0o77 for path in made)
    (me.dir / "open").mkdir()
    (me.dir / "open").chmod(0o777)
    assert "anyone may write" in ship(spool="open").process.wait(1).stdout
    assert "needs a URL" in ship(url="ftp://127.0.0.1").process.wait(1).stdout


def test_the_default_directory_is_found_again_and_goes_when_empty(user, program, mock):
    ship = functools.partial(Ship, user, ship_program(program), mock.url, spool="")
    mock.always(503)
    runs = []
    for samples in 1, 2:
        runs.append(ship())
        runs[-1].put(samples)
    for run in runs:
        run.kill()
    state = user.dir / ".local/state/cst/spool"
    assert len(list(state.iterdir())) == 2
    mock.always(200)
    runs = [ship(), ship()]
    for run in runs:
        run.process.wait_for_output("started")
    assert sum(run.stop()["sent"] for run in runs) == 3 and not list(state.iterdir())
