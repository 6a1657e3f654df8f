"""Lab 8's exercise. The checker runs the depot, and follows the chain in its ledger."""

import json
import re

from labkit import commands, program
from labkit.lab import Exercise, Lab, Mark

TASK = """The thread `orders` of another program, the depot, keeps stalling. Find the thread at the
far end of its chain, and the function in which that thread waits while `orders` is held up. The
depot's number is a seed, which deals the parts anew: use the one that you were given, or any from
1 to 1000000. Begin with:

$ {bin}/cst sample --off-cpu -o {directory}/depot.folded -- {bin}/lab-depot 1"""

Ledger = dict[str, dict[str, str]]


def behind_orders(threads: Ledger) -> list[str]:
    line = ["orders"]
    while ahead := threads[line[-1]]["waited_for"]:
        line.append(ahead)
    return line


def mark(threads: Ledger, thread: str, function: str) -> Mark:
    line = behind_orders(threads)
    if thread not in threads:
        return Mark(False, f"The depot's workers are {', '.join(sorted(threads))}.")
    if thread == line[0]:
        return Mark(False, "orders is the victim. Who has the lock that it waits for?")
    if thread not in line:
        return Mark(False, f"{thread} does wait, but orders never waits for it. Start from a "
                           "stall of orders, not from the longest wait.")
    if thread != line[-1]:
        return Mark(False, f"{thread} holds the lock that orders wants, but it is a victim too. "
                           "What is it waiting for meanwhile?")
    if function == threads[thread]["rested_in"]:
        return Mark(False, f"That is the thread, but it holds no lock in {function}. Where is it "
                           "while orders waits?")
    if function != threads[thread]["worked_in"]:
        return Mark(False, "That is the thread. Now name the function that only this wait has on "
                           "its stack: the one that `work` calls.")
    return Mark(True, f"{' waits for '.join(line)}, which sleeps in {function} with a lock held.")


def check(_: Lab, answer: list[str]) -> Mark:
    if len(answer) != 3 or not re.fullmatch(r"[1-9][0-9]{0,5}|1000000", answer[0]):
        return Mark(False, "Give three words: a seed from 1 to 1000000, a thread's name and a "
                           "function.")
    ledger = json.loads(commands.run([program("depot"), answer[0], "--ledger"]))
    return mark(ledger["threads"], answer[1], answer[2])


EXERCISE = Exercise(TASK, "SEED THREAD FUNCTION", check)
