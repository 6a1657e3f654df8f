"""From a seed to an Incident: every choice that shapes a program, and the truth about it."""
from dataclasses import dataclass

from drills import catalog
from drills.dice import Dice


@dataclass(frozen=True)
class Stage:
    template: str
    function: str
    callers: tuple[str, ...]  # innermost first
    spare_names: tuple[str, ...]  # for the template's other functions and its variables
    size: int
    period_us: int
    work_us: int


@dataclass(frozen=True)
class Incident:
    seed: int
    kind: str
    variant: str
    function: str | None  # None when healthy
    symptom: str
    service: str
    stages: tuple[Stage, ...]
    workers: int
    idle_workers: int
    interval_us: int
    heartbeat_us: int
    intake: str
    thread_names: tuple[str, ...]
    flags: tuple[str, ...]


def variants_of(kind: str) -> tuple[str, ...]:
    if kind == catalog.HEALTHY:
        return catalog.SHAPES
    if kind not in catalog.KINDS:
        raise ValueError(f"no kind '{kind}': choose from {', '.join(catalog.KINDS)} or healthy")
    return tuple(catalog.MECHANISMS[kind])


def draw_stages(dice: Dice, sizes: list[tuple[str, int]], work_us: int) -> list[Stage]:
    names = iter(dice.shuffled([f"{verb}_{noun}" for verb in catalog.VERBS
                                for noun in catalog.NOUNS]))
    return [Stage(template=template, function=next(names),
                  callers=tuple(next(names) for _ in range(dice.between(0, 5))),
                  spare_names=tuple(next(names) for _ in range(6)), size=size,
                  period_us=dice.between(450_000, 800_000),
                  work_us=work_us * dice.between(60, 140) // (100 * len(sizes)))
            for template, size in sizes]


def draw(seed: int, kind: str | None = None, variant: str | None = None) -> Incident:
    """Unless told otherwise, seeds take the seven kinds in turn."""
    kind = kind or catalog.KINDS[seed % len(catalog.KINDS)]
    dice = Dice(f"{seed}/{kind}")
    drawn = dice.choice(variants_of(kind))
    variant = variant or drawn
    if variant not in variants_of(kind):
        raise ValueError(f"no variant '{variant}': choose from {', '.join(variants_of(kind))}")
    healthy = kind == catalog.HEALTHY

    # A burst can vanish in the aggregate only where there is other work to hide it.
    busy = kind == "spin" or variant == "busy_flat"
    interval_us = dice.between(3000, 6000)
    load_percent = dice.between(30, 45) if busy else dice.between(3, 10)
    work_us = interval_us * load_percent // 100
    # More busy workers than a small machine has CPUs would be a second fault.
    computes = busy or kind in ("hot-code", "syscalls", "page-faults")
    workers = dice.between(1, 2 if computes else 3)
    if variant == "many_threads":
        workers = dice.between(6, 10)
    elif kind == "cpu-starved":
        interval_us *= 3

    sizes = [] if healthy else [(variant, dice.between(*catalog.MECHANISMS[kind][variant]))]
    sizes += dice.shuffled(list(catalog.DECOYS.items()))[:dice.between(2, 5)]
    sizes += [("plain", 0)] * (dice.between(7, 11) if busy else dice.between(2, 5))
    stages = draw_stages(dice, sizes, work_us)
    intakes = ("PIPE", "POLL", "CONDITION")
    service = dice.choice(catalog.SERVICES)
    return Incident(
        seed=seed, kind=kind, variant=variant, function=None if healthy else stages[0].function,
        symptom=f"{service}: {dice.choice(catalog.SYMPTOMS[kind])}", service=service,
        stages=tuple(dice.shuffled(stages)), workers=workers, interval_us=interval_us,
        idle_workers=dice.between(6, 16) if variant == "idle_pools" else dice.between(0, 4),
        heartbeat_us=dice.choice((0, 50_000, 250_000, 500_000, 900_000)),
        intake="TIMER" if variant == "timers" else dice.choice(intakes),
        thread_names=tuple(dice.choice(catalog.THREADS) for _ in range(4)),
        flags=(dice.choice(("-O1", "-O2", "-O3", "-Os")),
               dice.choice(("-fomit-frame-pointer", "-fno-omit-frame-pointer"))))
