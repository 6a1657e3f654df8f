"""The two reference cases in full: 5,000 simulated machines for an hour, on each store.

Five senders each add up 1,000 machines, so an hour is 1,800 uploads of 1,000 samples.
"""
import pytest
from support.simulated import check_burst, check_steady, own, simulate


def test_shares_fall_within_their_intervals(server, figure):
    sent, answer = simulate(server, "steady")
    assert (answer["samples"], sent["uploads"]) == (1_800_000, 1800)
    inside, smallest = check_steady(answer), own(answer)["checksum"]
    figure(f"simulated fleet, {server.store}",
           f"{inside} of 9 shares in their intervals; 0.03 reads {smallest['share']:.5f} "
           f"({smallest['low']:.5f} to {smallest['high']:.5f}); sent in {sent['elapsed_s']:.1f} s")


@pytest.mark.parametrize("at", [1200, 1355], ids=["aligned", "unaligned"])
def test_the_burst_is_pointed_out(server, figure, at):
    sent, hour = simulate(server, "burst", "--burst-at", at)
    assert hour["samples"] == 1_800_000
    regime = check_burst(server, sent, hour, at)
    figure(f"simulated burst at {at} s, {server.store}",
           f"hour {own(hour)['json_parse']['share']:.4f}, burst {regime['share_inside']:.4f} "
           f"for {(regime['to_ns'] - regime['from_ns']) / 1e9:.0f} s")
