"""The whole matrix of tests/support/faults.py. Choose with `-k 'sigkill and fallback'`."""
import pytest

from support.faults import ALL_CASES, run_case


@pytest.mark.parametrize("case", ALL_CASES, ids=str)
def test_a_fault_harms_nothing_and_leaves_nothing(user, program, case):
    run_case(user, program, case)
