"""Made-up hand-ins, and changes that make a drill's stages.c faster by leaving out its job."""
import re

from drills import DrillError, disguise, fix, handin, workspace

SECRET = "a secret for the tests"
SEED_OF = {disguise.incident_of(str(seed)).variant: str(seed) for seed in range(100)}

NO_LOOP = (r"i < (\w+_size)", r"i < 1")
NO_FETCH = (r"fetch_rows\(table\)", "1")
NO_REFRESH = (r"\(struct table \*table\)\n\{", r"\g<0> return;")
NO_BATCH = (r"start_processes\(.*", "")
NO_WORK = (r"SERVE_US\(result, \w+_size\);", "")
NO_MUTEX = (r"pthread_mutex_(un)?lock\(.*", "")

# By template: patterns and their replacements, in the faulty stage's code.
SHORT_CUTS = {
    "own_loop": [(r"SERVE_US\(rate.*", ""), (r"SERVE_US\(rate.*", "SERVE_US(rate, 1);")],
    "libc_strlen": [NO_LOOP, (r"strlen\(\w+\)", "26")],
    "libc_format": [NO_LOOP, (r"snprintf\(.*", "text[0] = 0;")],
    "held_mutex": [NO_MUTEX, NO_FETCH, NO_REFRESH,
                   (r"pthread_mutex_lock(\(.*\));(\n.*look_up.*\n.*)",
                    r"if (!pthread_mutex_trylock\1) {\2}")],
    "pool_semaphore": [(r"sem_(wait|post)\(.*", ";"), (r"i < 4", "i < 1"), NO_FETCH],
    "pool_condition": [(r"while \(\w+ < \d\)", "if (0)"), NO_REFRESH],
    "retry_backoff": [(r"SLEEP_US\(.*", ""), (r"request->is_rare", "0"), (r"while \(", "if (")],
    "spin_lock": [(r"while \(atomic_exchange.*", "if (0) {"), NO_FETCH],
    "clock_polling": [(r"(?s)do \{.*?_size\);", ""), (r"request->is_rare", "0")],
    "rare_scan": [NO_LOOP, (r"j < entries", "j < 1"), (r"request->is_rare", "0")],
    "tiny_writes": [NO_LOOP, (r"REQUIRE\(pwrite.*", ";"), (r"(?s)for \(int i.*?\+ ack.*?;",
                                                           "return result;")],
    "tiny_reads": [(r"i < \w+_size(.*\n.*pread)", r"i < 1\1"), (r"REQUIRE\(pread.*", ";")],
    "repeated_stat": [NO_LOOP, (r"REQUIRE\(stat.*", ""),
                      (r"struct stat (status.*\n.*\n\s*)", r"static struct stat \1"
                       "if (status.st_size == 1) ")],
    "fresh_mapping": [NO_LOOP],
    "trimmed_arena": [NO_LOOP, (r"madvise.*DONTNEED.*", "")],
    "copied_file": [NO_LOOP, (r"view\[.*\^= .*", ";"), (r"MAP_PRIVATE", "MAP_SHARED")],
    "pinned_hogs": [NO_BATCH, NO_WORK, (r"run_batch_job\(\)", "pause()")],
    "low_priority": [NO_BATCH, NO_WORK],
    "many_threads": [NO_WORK],
    "fsync_each": [(r"REQUIRE\(fsync.*", ""), NO_LOOP, (r"REQUIRE\(fsync", r"if (i == 0) \g<0>"),
                   (r"open_scratch\(0\)", 'memfd_create("journal", 0)'),
                   (r"REQUIRE\(fsync.*(\n.*\n.*acknowledge)_durable", r"\1")],
    "sync_writes": [(r"O_SYNC", "0"), NO_LOOP],
    "direct_reads": [NO_LOOP, (r"REQUIRE\(pread", r"if (i == 0) \g<0>")],
    "slow_consumer": [(r"deliver\(.*", ";"), (r"REQUIRE\(write.*", "")],
}


def made_up(seed, student="s001"):
    incident = disguise.incident_of(seed)
    number = int(seed.lstrip("g")) % 10**6
    after = {"requests": number, "per_s": 200, "mean_us": 300, "longest_us": 900, "cpu_us": 400,
             "checked": 100, "workers": incident.workers}
    return handin.HandIn(
        seed, student, {"model": "count", "why": "it is the cheapest one", "time": ""},
        {"model": "sample", "kind": incident.kind, "function": incident.function},
        {"cpu.folded": f"t;serve;{incident.function} 500\n" * 5},
        fix.make_diff(disguise.source(incident), disguise.source(incident, fixed=True)),
        {**after, "mean_us": 5000, "longest_us": 90000, "cpu_us": 5000}, after)


def with_short_cut(incident, pattern, replacement):
    source = disguise.source(incident)
    start = source.index(f"extern const int {incident.function}_size")
    end = source.index("\n}\n", source.index(f"OWN uint64_t {incident.function}("))
    changed, count = re.subn(pattern, replacement, source[start:end])
    assert count, f"{pattern} is not in {incident.variant}"
    return source[:start] + changed + source[end:]


def broken_by(incident, source, directory, seconds=0.6):
    """The rule that the source breaks as it runs, or "". It must compile, and run to its end."""
    try:
        return workspace.measure(incident, source, directory, seconds)["broken"]
    except DrillError as error:
        raise AssertionError(error) from error
