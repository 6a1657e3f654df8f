"""A short, seeded run of each fuzzer. `make fuzz` runs them for long."""
import subprocess

import pytest
from support import REPO, need_program

FUZZERS = sorted(path.stem.removeprefix("fuzz_") for path in REPO.glob("tests/fuzz/fuzz_*.c"))
RUNS = 3000
FEWER_RUNS = {"recording": 300}  # each makes a database


@pytest.fixture(scope="module")
def built():
    probe = subprocess.run([need_program("clang"), "-fsanitize=fuzzer,address", "-xc", "-", "-o",
                            "/dev/null"], input=b"int LLVMFuzzerTestOneInput() { return 0; }",
                           capture_output=True)
    if probe.returncode:
        pytest.skip("clang has no libFuzzer here")
    subprocess.run(["make", "-C", REPO, "fuzzers", "FUZZ_BUILD=build/fuzz-quick",
                    "FUZZ_CFLAGS=-O0"], check=True)
    return REPO / "build/fuzz-quick"


@pytest.mark.parametrize("name", FUZZERS)
def test_a_parser_survives_made_up_input(me, built, name):
    runs = FEWER_RUNS.get(name, RUNS)
    result = me.run(built / f"fuzz_{name}", "-seed=1", f"-runs={runs}", "-reload=0", me.dir,
                    REPO / "tests/fuzz/seeds" / name, timeout=120, status=None)
    if "This fuzzer needs libtracefs" in result.stderr:
        pytest.skip("cst was built without libtracefs")
    assert result.returncode == 0 and f"Done {runs} runs" in result.stderr, str(result)
