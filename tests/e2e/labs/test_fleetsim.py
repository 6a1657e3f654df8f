"""The simulated fleet's reference cases, with a tenth of the machines, through a real server."""
import socket

import pytest
from support.simulated import check_burst, check_steady, fleetsim, near, own, simulate

SMALL = ("--machines", 500, "--senders", 1)


def test_shares_lie_in_their_intervals_and_sending_again_adds_nothing(server):
    options = ("--machines", 500, "--senders", 2, "--upload-seconds", 300)
    sent, answer = simulate(server, "steady", *options)
    assert (sent["samples"], sent["uploads"]) == (180_000, 24)
    check_steady(answer)
    assert simulate(server, "steady", *options, "--start", sent["from"])[1]["samples"] == 180_000


def test_a_burst_that_fits_no_bucket_is_pointed_out(server):
    sent, hour = simulate(server, "burst", *SMALL, "--burst-at", 1355)
    check_burst(server, sent, hour, 1355)


def test_coarse_buckets_keep_an_aligned_burst_and_dilute_a_split_one(server):
    for at, share, samples in ((1200, 0.55, 15_000), (1350, 0.375, 30_000)):
        sent, hour = simulate(server, "burst", *SMALL, "--burst-at", at, "--upload-seconds", 300,
                              "--service", f"at{at}")
        assert own(hour)["json_parse"]["share"] == near(0.2292, 180_000)
        [regime] = hour["regimes"]
        assert regime["function"] == "json_parse" and regime["diluted"]
        assert regime["share_inside"] == near(share, samples)


def test_a_refusal_is_reported(me, serve):
    result = fleetsim(me, serve("--max-series", 1).url, "steady", "--machines", 50, status=1)
    assert "the server answered 4" in result.stderr and not result.stdout


def test_a_server_that_is_down_is_reported(me):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        result = fleetsim(me, f"http://127.0.0.1:{silent.getsockname()[1]}", "steady", status=1)
    assert "Is `cst serve` running?" in result.stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["steady"], 1, "is not a server on loopback"),
    (["steady", "--machines", "0"], 2, "a whole number from 1"),
    (["steady", "--burst-at", "5"], 2, "is for the case `burst`"),
    (["burst", "--service", "a{b}"], 2, "takes letters")])
def test_bad_input_is_named(me, arguments, status, message):
    assert message in fleetsim(me, "no-url", *arguments, status=status).stderr
