"""From a drill's seed to an incident whose source does not show where the fault is.

Every service has a faulty stage of each of the seven kinds. Six handle so little data that they
do no harm. How much each handles is compiled apart, into traffic.o: as in production, the code
says what could be slow, and only a measurement says what is.
"""
import dataclasses
import re

from drills import catalog
from drills.dice import Dice
from drills.incident import Incident, Stage, draw, draw_stages
from drills.program import read_template, render

STAGES = 12
STARVERS = catalog.MECHANISMS["cpu-starved"]
# A SIZE at which a fault costs next to nothing. For the mechanisms not listed, 20 microseconds.
HARMLESS = {"libc_strlen": 3, "libc_format": 7, "tiny_writes": 4, "tiny_reads": 4,
            "repeated_stat": 2, "fresh_mapping": 1, "trimmed_arena": 1, "copied_file": 1,
            "fsync_each": 0, "sync_writes": 0, "direct_reads": 0}


def incident_of(seed: str) -> Incident:
    """The generator's seeds take the kinds in turn, so a drill's goes through a hash first."""
    dice = Dice(f"drill/{seed}")
    incident = draw(dice.between(0, 2**48))
    sizes = [(stage.template, stage.size) for stage in incident.stages
             if stage.function == incident.function]
    decoys = [dice.choice(tuple(catalog.MECHANISMS[kind])) for kind in catalog.KINDS
              if kind != incident.kind]
    sizes += [(decoy, HARMLESS.get(decoy, 20)) for decoy in decoys]
    sizes += [("plain", 0)] * (STAGES - len(sizes))
    stages = draw_stages(dice, sizes, sum(stage.work_us for stage in incident.stages))
    return dataclasses.replace(incident, function=stages[0].function,
                               stages=tuple(dice.shuffled(stages)))


def _disguised(stage: Stage, faulty: bool) -> str:
    text = read_template(stage, faulty).replace("COMPUTE_US(WORK_US)", "SERVE_US(WORK_US)")
    if stage.template in STARVERS:
        text = text.replace("COMPUTE_US(SIZE)", "SERVE_US(SIZE)")
        text = text.replace("    confine_to", "    if (SIZE < 1000)\n        return;\n"
                            "    confine_to")
    text = text.replace("line[SIZE]", "line[1 << 15]")  # a static array needs a constant
    if stage.template == "plain":
        return text
    size = f"{stage.function}_size"
    return f"\nextern const int {size};\n" + re.sub(r"\bSIZE\b", size, text)


def source(incident: Incident, fixed: bool = False) -> str:
    """stages.c. With `fixed`, the one stage that does harm is mended."""
    return render(incident, fixed,
                  lambda stage, harms: _disguised(stage, stage.function != incident.function
                                                  or harms))


def traffic(incident: Incident) -> str:
    return "".join(f"const int {stage.function}_size = {stage.size};\n"
                   for stage in incident.stages)


def owed_us(incident: Incident) -> int:
    """What SERVE_US adds up to in one request."""
    return sum(stage.work_us + (stage.size if stage.template in STARVERS else 0)
               for stage in incident.stages)


def owed_bytes(incident: Incident) -> int:
    """What the stages write in one request."""
    return sum({"tiny_writes": stage.size, "fsync_each": 256 * stage.size,
                "sync_writes": 512 * stage.size, "slow_consumer": 4096}.get(stage.template, 0)
               for stage in incident.stages)


def own_names(incident: Incident) -> set[str]:
    """The functions that stages.c defines."""
    return set(re.findall(r"^OWN void \*?(\w+)", source(incident), re.M))
