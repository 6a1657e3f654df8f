"""False alarms of `cst diff` on real runs of one program.

The pairs come from a pool, so each run is in several and they are not independent trials.
"""
import itertools
import json
import os
import random

POOL = int(os.environ.get("CST_DIFF_POOL", 40))
PAIRS = 100
RUNS_A_SIDE = 5


def is_different(user, before, after):
    return json.loads(user.cst("diff", before, after, "--json").stdout)["verdict"] == "different"


def directory_of(user, name, files):
    (user.dir / name).mkdir()
    for file in files:
        (user.dir / name / file).symlink_to(user.dir / file)
    return name


def test_identical_runs_are_seldom_different(me, figure):
    me.need_perf_event()
    for run in range(POOL):
        me.cst("sample", "-o", f"{run}.cst", "-o", f"{run}.folded", "--", me.cyclelab, "service",
               "--requests=800", "--stall=none", "--quiet", "--output=truth.json")
    draw = random.Random(7)
    pairs = list(itertools.combinations(range(POOL), 2))
    pairs = draw.sample(pairs, min(PAIRS, len(pairs)))
    alarms = {}
    for kind in ("cst", "folded"):
        alarms[f"single .{kind}"] = sum(is_different(me, f"{a}.{kind}", f"{b}.{kind}")
                                        for a, b in pairs)
        alarms[f"directories of .{kind}"] = 0
        for trial in range(len(pairs)):
            files = [f"{run}.{kind}" for run in draw.sample(range(POOL), 2 * RUNS_A_SIDE)]
            alarms[f"directories of .{kind}"] += is_different(
                me, directory_of(me, f"{kind}-{trial}-a", files[:RUNS_A_SIDE]),
                directory_of(me, f"{kind}-{trial}-b", files[RUNS_A_SIDE:]))
    for what, count in alarms.items():
        figure(f"identical runs called different, {what}", f"{count} of {len(pairs)}")
    assert max(alarms.values()) <= 0.05 * len(pairs)
