"""Sampled shares against the workload's own record, over repeated live runs."""
from support import read_folded, read_json, share_of

RUNS = 5


def test_shares_are_within_3_points_at_5000_samples(user, figure):
    user.need_perf_event()
    errors, counts = [], []
    for seed in range(RUNS):
        user.cst("sample", "--", user.cyclelab, "service", "--duration=3.4", f"--seed={seed + 1}",
                 "--quiet", "--output=truth.json")
        stacks = read_folded(user.dir / "cst.folded")
        shares = read_json(user.dir / "truth.json")["cpu_share"]
        errors += [abs(share_of(stacks, name) - true)
                   for name, true in shares.items() if name != "other"]
        counts.append(sum(stacks.values()))
    figure(f"worst error of a share, {RUNS} runs of {min(counts)} to {max(counts)} samples",
           f"{100 * max(errors):.2f} points")
    assert max(errors) <= 0.03
