"""What an incident is drawn from: mechanisms, healthy shapes, symptoms and names."""

HEALTHY = "healthy"

# By kind: each mechanism's template, and the range of its SIZE in the template's own unit.
MECHANISMS = {
    "hot-code": {"own_loop": (3000, 7000), "libc_strlen": (6000, 12000),
                 "libc_format": (9000, 18000)},
    "stall": {"held_mutex": (220_000, 450_000), "pool_semaphore": (220_000, 450_000),
              "pool_condition": (220_000, 450_000), "retry_backoff": (150_000, 260_000)},
    "spin": {"spin_lock": (100_000, 200_000), "clock_polling": (100_000, 200_000),
             "rare_scan": (100_000, 170_000)},
    "syscalls": {"tiny_writes": (8000, 20000), "tiny_reads": (5000, 12000),
                 "repeated_stat": (2500, 6000)},
    "page-faults": {"fresh_mapping": (1000, 3000), "trimmed_arena": (1000, 3000),
                    "copied_file": (800, 2000)},
    "cpu-starved": {"pinned_hogs": (6000, 9000), "low_priority": (6000, 9000),
                    "many_threads": (20000, 30000)},
    "io": {"fsync_each": (12, 30), "sync_writes": (12, 30), "direct_reads": (80, 200),
           "slow_consumer": (12_000, 40_000)},
}
KINDS = tuple(MECHANISMS)
SHAPES = ("light", "idle_pools", "timers", "busy_flat")

# Mechanisms whose mended form makes a decoy, with a harmless SIZE.
DECOYS = {"libc_strlen": 1, "libc_format": 7, "held_mutex": 250_000, "pool_semaphore": 250_000,
          "pool_condition": 250_000, "retry_backoff": 1, "clock_polling": 1, "rare_scan": 1,
          "tiny_writes": 200, "tiny_reads": 200, "repeated_stat": 1, "fresh_mapping": 1,
          "trimmed_arena": 64, "fsync_each": 1, "slow_consumer": 1}

# Several kinds share each symptom, so that it narrows the search and does not end it.
SPIKES = ("The slowest requests take 100 ms or more, though the median has not moved.",
          "A few clients time out every second. The dashboards of averages look normal.")
SLOW = ("Median latency is several times what it was yesterday.",
        "Every request is slow, and the service is falling behind at its usual load.")
SYMPTOMS = {**{kind: SLOW for kind in KINDS}, "stall": SPIKES, "spin": SPIKES,
            HEALTHY: SPIKES + SLOW}

SERVICES = ("billing", "catalog", "checkout", "gateway", "inbox", "ledger", "pricing", "search")
THREADS = ("worker", "runner", "task", "exec", "svc", "handler", "pool", "agent")
VERBS = ("apply", "build", "check", "collect", "decode", "emit", "encode", "fetch", "filter",
         "load", "match", "merge", "parse", "prepare", "rank", "refresh", "render", "resolve",
         "route", "select", "store", "update", "verify", "visit")
NOUNS = ("account", "batch", "cart", "claim", "cursor", "digest", "entry", "header", "invoice",
         "item", "label", "offer", "order", "policy", "quota", "record", "reply", "rule",
         "schema", "shard", "tenant", "ticket", "token", "user")
