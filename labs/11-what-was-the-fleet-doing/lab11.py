"""Lab 11: a real server, fed by a simulated fleet and by a real agent."""

import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import claims  # noqa: E402
import picture  # noqa: E402
from fleetsim import cases  # noqa: E402
from labkit import CST, console, program  # noqa: E402
from labkit.commands import short_path, spell  # noqa: E402
from labkit.files import read_json  # noqa: E402
from labkit.lab import Comparison, Lab, main  # noqa: E402
from server import Json, Server, serving  # noqa: E402
from task import EXERCISE  # noqa: E402

QUESTIONS = {
    "light": "5,000 machines give a sample each in 10 s. After an hour, a share of 3% is known to "
             "within how many points?",
    "late": "The symbols of a stripped program arrive after it has ended. What share of its "
            "samples gains names?",
    "hour": "json_parse takes 20%, but 55% for five minutes. What does the hour show?",
    "split": "Those five minutes lie half in each of two 5-minute buckets. What do these show?",
}
BURST_AT = 1350  # the middle of a 5-minute bucket
INTERVAL = "{share:.3%} ({low:.3%} to {high:.3%})"
Rows = dict[str, tuple[str, str]]  # measured, and true


def introduce(lab: Lab) -> None:
    console.say("This lab starts a real server. In parts 1 and 3 the machines that feed it are "
                "simulated, so that an hour takes a moment and the truth is known. In part 2 a "
                "real agent samples a real program.")
    if lab.interactive:
        print("\nPredict first. (Enter skips.)")
    for name, question in QUESTIONS.items():
        lab.predict_number(name, question, "points" if name == "light" else "%")


def sample_lightly(lab: Lab, server: Server) -> Rows:
    answers, rows = [], []
    for service, machines, period_ms in (("light", 5000, 10_000), ("heavy", 5, 10),
                                         ("small", 50, 10_000)):
        sent = server.simulate("steady", service, "--machines", machines, "--period-ms", period_ms,
                               "--senders", 1, "--upload-seconds", 300)
        answers.append(answer := server.ask(service, sent["from"], sent["to"]))
        rows.append([f"{machines:,}", f"{period_ms:,} ms", f"{answer['samples']:,}",
                     INTERVAL.format(**claims.row(answer, "checksum"))])
    console.table(["simulated machines", "a sample in", "samples", "checksum, truly 3%"], rows, 40)
    console.say("These are 95% intervals: one in twenty misses the truth.", "  ")
    lab.conclude(claims.light_is_enough(answers[0], cases.STEADY))
    lab.conclude(claims.only_n_matters(*answers))
    return {"light": (f"±{100 * claims.half_width(answers[0], 'checksum'):.3f}",
                      "±0.025, by the formula")}


def show_top(answer: Json) -> None:
    console.table(["function", "self"], [[function["name"], f"{function['self']['share']:.1%}"]
                                         for function in answer["functions"][:3]], 60)


def name_late(lab: Lab, server: Server) -> Rows:
    truth_file = lab.directory / "indexer.truth.json"
    lab.run(CST, "agent", "--server", server.url, "--service", "indexer", "-F", 250,
            "--spool", server.symbols.parent / "spool",
            "--", program("indexer-stripped"), 1 if lab.quick else 4, truth_file)
    cpu_ns = read_json(truth_file)["cpu_ns"]
    true = {name: amount / sum(cpu_ns.values()) for name, amount in cpu_ns.items()}
    show_top(before := server.ask("indexer"))
    lab.conclude(claims.stripped_is_unnamed(before, true))
    print()
    console.say("The program has ended. First offer the wrong build under the right name.")
    lab.run("cp", program("indexer-rebuilt"), server.symbols / "lab-indexer-stripped")
    lab.conclude(claims.other_build_is_ignored(server.ask("indexer"), true))
    print()
    console.say("Now the right build, under any name.")
    lab.run("cp", program("indexer"), server.symbols / "from-the-archive")
    show_top(after := server.ask("indexer"))
    lab.conclude(claims.old_data_gains_names(before, after, true))
    return {"late": (f"{claims.named(after, true) / max(after['samples'], 1):.0%}",
                     "all that fell in its functions")}


def read_steps(server: Server, service: str, start: int, name: str,
               seconds: range) -> picture.Reading:
    """`seconds` are the edges of the steps. Outside them it reads to the ends of the hour."""
    edges = sorted({0, *seconds, 3600})
    answers = [server.ask(service, start + begin, start + end, shown=False)
               for begin, end in zip(edges, edges[1:])]
    shares = [claims.share(answer, "json_parse") for answer in answers]
    return picture.Reading(name, [edge / 60 for edge in edges], shares)


def hide_burst(lab: Lab, server: Server) -> tuple[Rows, list[picture.Reading]]:
    options = ("--burst-at", BURST_AT, "--senders", 1, "--machines", 1000 if lab.quick else 5000)
    start = server.simulate("burst", "fresh", *options)["from"]
    begin, end = start + BURST_AT, start + BURST_AT + 300
    hour = server.ask("fresh", start, start + 3600)
    lab.conclude(claims.hour_hides_burst(hour))
    lab.conclude(claims.server_finds_burst(hour, begin, end))
    print()
    console.say("After two hours, the server merges buckets into ones of 5 minutes. So as not to "
                "wait, send such an hour in pieces of that length.")
    server.simulate("burst", "aged", *options, "--upload-seconds", 300, "--start", start)
    lab.conclude(claims.bucket_dilutes_burst(coarse := server.ask("aged", begin, end)))
    fine = range(BURST_AT - 30, BURST_AT + 331, 10) if lab.quick else range(0, 3600, 10)
    readings = [read_steps(server, "fresh", start, "buckets of 10 s", fine),
                read_steps(server, "aged", start, "of 5 minutes", range(0, 3600, 300)),
                picture.Reading("of an hour", [0, 60], [claims.share(hour, "json_parse")])]
    return {"hour": (f"{claims.share(hour, 'json_parse'):.1%}", f"{claims.HOUR_SHARE:.1%}"),
            "split": (f"{claims.share(coarse, 'json_parse'):.1%}", "55% in the burst")}, readings


def lab11(lab: Lab) -> None:
    introduce(lab)
    console.heading("The server")
    with serving(lab) as server:
        console.heading("1. How lightly can a fleet be sampled? (simulated)")
        rows = sample_lightly(lab, server)
        console.heading("2. Symbols that come late (real)")
        rows |= name_late(lab, server)
        console.heading("3. A burst, and its bucket (simulated)")
        burst_rows, readings = hide_burst(lab, server)
    rows |= burst_rows
    lab.compare([Comparison(name, QUESTIONS[name], *row) for name, row in rows.items()])
    lab.picture("burst.png", "The burst at three widths",
                lambda pyplot: picture.draw(pyplot, readings), picture.as_text(readings))
    console.say(f"The server has ended. Its data is in {short_path(server.symbols.parent)}. To "
                "look around, start it again, open its URL, and ask for the last two hours:")
    print(f"  $ {spell(server.command)}")


if __name__ == "__main__":
    main(11, "what was the fleet doing", lab11, EXERCISE)
