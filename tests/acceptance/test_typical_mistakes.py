"""The checkers of labs 13 to 15 catch typical mistakes, each in its stage, and explain them."""

import pytest
from support import REPO
from stages.counter import COUNTER
from stages.sampler import SAMPLER
from stages.stand_in import Tool
from stages.tracer import TRACER

ASSIGNMENTS = {each.name: each for each in (COUNTER, SAMPLER, TRACER)}

SCALED = "(double)count.value * (double)count.enabled_ns / (double)count.running_ns"
LOAD_HEAD = "__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE)"
STORE_TAIL = "__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);"
KEEP = "keep((const struct perf_event_header *)whole);"
IN_PLACE = "keep((const void *)(data + offset));"
# The tool, the mistake, the text of the solution and what replaces it, the stage, and its message.
MISTAKES = [
    ("counter", "root-only", "attr.exclude_kernel = 1;", "", "attr", "EACCES"),
    ("counter", "no-inherit", "attr.inherit = ", "", "enabling", "its threads"),
    ("counter", "never-enabled", "attr.enable_on_exec = ", "", "enabling", "nothing switches"),
    ("counter", "32-bits", '%" PRIu64 "\\n", event->name, count.value',
     '%u\\n", event->name, (unsigned)count.value', "reading", "64 bits"),
    ("counter", "no-scaling", SCALED, "(double)count.value", "scaling", "only what was counted"),
    ("counter", "overflow", SCALED, "(double)(count.value * count.enabled_ns / count.running_ns)",
     "scaling", "overflowed"),
    ("counter", "zero", '%s not counted', '%s 0', "never-ran", "Nothing is known"),
    ("sampler", "period", "= 1000000;", "= 1000;", "attr", "1,000,000 samples a second"),
    ("sampler", "kernel-chain", "attr.exclude_callchain_kernel = ", "", "attr", "ordinary user"),
    ("sampler", "no-tail", STORE_TAIL, "", "ring", "data_tail is still behind"),
    ("sampler", "no-wrap", KEEP, IN_PLACE, "wrap", "read on past the end"),
    ("sampler", "wrong-half", "first, data, size", "first, data + 8, size", "wrap",
     "first part is right"),
    ("sampler", "no-acquire", LOAD_HEAD, "ring->data_head", "barriers", "load of data_head"),
    ("sampler", "no-release", STORE_TAIL, "ring->data_tail = head;", "barriers", "store to"),
    ("sampler", "early-tail", "tail += size;", f"tail += size; {STORE_TAIL}", "barriers",
     "after you had moved"),
    ("sampler", "second-head", "data_tail, head,", f"data_tail, {LOAD_HEAD},", "barriers",
     "had not read"),
    ("sampler", "marker", "if (sample->chain[i] >= PERF_CONTEXT_MAX)", "if (0)", "folding",
     "not an address"),
    ("sampler", "return-address", " - !is_leaf", "", "folding", "last instruction"),
    ("sampler", "reports", "lost += ((const uint64_t *)(records[i] + 1))[1];", "lost++;", "lost",
     "number of reports"),
    ("tracer", "no-sample-id", "attr.sample_id_all = ", "", "attr", "bare header"),
    ("tracer", "one-wait", "left[id->tid]", "left[0]", "pairing", "same thread"),
    ("tracer", "state", "out->misc & PERF", "records[i]->misc & PERF", "pairing", "gone on"),
    ("tracer", "unsorted", "qsort(records, record_count,", "qsort(records, 0,", "order",
     "two CPUs"),
    ("tracer", "int-difference", "(a > b) - (a < b)", "a - b", "order", "fit in an int"),
    ("tracer", "across-loss", "gap < gap_count", "0", "gaps", "pair across a loss"),
    ("tracer", "late-report", "add_gap(latest_ns[id->cpu],", "add_gap(id->time_ns - 1,", "gaps",
     "only later"),
    ("tracer", "gap-too-wide", "add_gap(latest_ns[id->cpu],", "add_gap(0,", "gaps", "miss a wait"),
]


def solution(name):
    return (REPO / f"instructors/solutions/{name}.c").read_text()


@pytest.fixture(scope="module")
def first_failure(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stages")

    def find(name, text):
        source, assignment = directory / f"{name}.c", ASSIGNMENTS[name]
        source.write_text(text)
        outcomes = assignment.scripted_outcomes(Tool(source, directory, assignment.arguments))
        return next((each for each in outcomes if each.status != "passed"), None)
    return find


@pytest.mark.parametrize("name, old, new, stage, message",
                         [pytest.param(row[0], *row[2:], id="-".join(row[:2])) for row in MISTAKES])
def test_a_mistake_fails_its_own_stage(first_failure, name, old, new, stage, message):
    assert old in solution(name)
    failure = first_failure(name, solution(name).replace(old, new))
    assert failure and failure.name == stage and message in failure.message, failure


def test_fences_are_barriers_too(first_failure):
    text = solution("sampler").replace(
        LOAD_HEAD, "*(volatile uint64_t *)&ring->data_head; __sync_synchronize()").replace(
        STORE_TAIL, "__atomic_thread_fence(__ATOMIC_RELEASE); ring->data_tail = head;")
    assert first_failure("sampler", text) is None
