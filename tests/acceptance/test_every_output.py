"""The faults of tests/e2e/cli/test_output_faults.py, for every format of every tool."""
import pytest

from support import outputs

pytestmark = pytest.mark.parametrize("tool, ending", outputs.ALL)


def test_a_full_disk(root, small_recording, tool, ending):
    outputs.check_full_disk(root, small_recording, tool, ending)


def test_an_unwritable_directory(ordinary, small_recording, tool, ending):
    outputs.check_unwritable(ordinary, small_recording, tool, ending)


def test_a_limit_on_file_size(me, small_recording, tool, ending):
    outputs.check_size_limit(me, small_recording, tool, ending)
