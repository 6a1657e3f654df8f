"""The exercise: whom to blame in another program. The checker profiles it to find out."""

from collections import Counter

from labkit import CST, LabError, commands, files, margins, program
from labkit.files import Folded
from labkit.lab import Exercise, Lab, Mark
from night import share_under

LEAF = "copy_pixels"
TOLERANCE = 0.08  # the student's profile has its own error
SAMPLES_NEEDED = 50

TASK = f"""lab-gallery puts photographs through four jobs, each called from main. Its hottest
function is {LEAF}. Which job causes most of the time in {LEAF}, and what percentage of the whole
run is that job's copying? Do not read its source. Start with this, and open the page:

$ {{bin}}/cst sample -o {{directory}}/gallery.html -- {{bin}}/lab-gallery"""


def copying_by_job(profile: Folded) -> Counter[str]:
    """The samples in LEAF under each function that main calls, by whatever path."""
    tally: Counter[str] = Counter()
    for stack, weight in profile.stacks.items():
        if "main" in stack and LEAF in stack:
            tally[stack[stack.index("main") + 1]] += weight
    return tally


def hint_for_job(profile: Folded, job: str) -> str:
    jobs = copying_by_job(profile)
    if job not in jobs:
        return f"'{job}' is not one of the jobs that main calls: {', '.join(sorted(jobs))}."
    if job == max(jobs, key=lambda name: share_under(profile, "main", name)):
        return (f"{job} is the widest job, but how much of it is {LEAF}? One function can be many "
                f"boxes: search for it, and add them up under each job.")
    return f"{job} does call {LEAF}, but another job spends more there. Search the graph for it."


def mark(profile: Folded, job: str, share: float) -> Mark:
    jobs = copying_by_job(profile)
    if jobs.total() < SAMPLES_NEEDED:
        raise LabError(f"only {jobs.total()} samples fell in {LEAF}, too few to judge an answer")
    culprit, samples = jobs.most_common(1)[0]
    if job != culprit:
        return Mark(False, hint_for_job(profile, job))

    def close_to(measured: float) -> bool:
        return margins.share_agrees(share, measured, profile.total, TOLERANCE)

    if close_to(samples / profile.total):
        return Mark(True, f"Measured just now, copying for {job} is {samples / profile.total:.0%} "
                          f"of the run. Its boxes are narrow, but they add up.")
    if close_to(samples / jobs.total()):
        return Mark(False, f"That is the job, but the figure looks like its share of {LEAF}. Give "
                           f"its share of the whole run.")
    return Mark(False, f"That is the job, but not its figure. Add up every {LEAF} box under it, at "
                       f"any depth, and no others.")


def read_percentage(text: str) -> float | None:
    try:
        percent = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return None
    return percent / 100 if 0 <= percent <= 100 else None


def check(lab: Lab, answer: list[str]) -> Mark:
    share = read_percentage(" ".join(answer[1:]))
    if share is None:
        return Mark(False, "Give a job's name and then a percentage from 0 to 100.")
    folded = lab.directory / "check.folded"
    commands.capture([CST, "sample", "-F", "1000", "-o", folded, "--", program("gallery")])
    profile = files.read_folded(folded)
    folded.unlink()
    return mark(profile, answer[0].rstrip(","), share)


EXERCISE = Exercise(TASK, "JOB PERCENT", check)
