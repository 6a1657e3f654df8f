"""What `cst annotate --why` said of a function, and where the truth is marked in its source."""
from .formats import read_json


def ask_why(user, function, *command):
    """The verdict on the hottest loop, and the instructions, hottest first."""
    user.cst("annotate", "--why", "--simulate", "-F", 20000, "-o", "why.json", function,
             "--", *command, timeout=180)
    answer = read_json(user.dir / "why.json")
    return (answer["functions"][0]["verdicts"][0],
            sorted(answer["instructions"], key=lambda instruction: -instruction["samples"]))


def top_reason(holder):
    """The kind and the source line of a verdict's or an instruction's likeliest reason."""
    return next(((reason["kind"], reason["line"]) for reason in holder["reasons"]), None)


def kinds_named(instructions):
    return {reason["kind"] for instruction in instructions for reason in instruction["reasons"]}
