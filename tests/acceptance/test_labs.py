"""Every lab at full length: as root, as an ordinary user, and with perf_event denied."""
import sys

import pytest
from support import REPO, read_json
from support.chapters import claims_of

LABS = sorted(REPO.glob("labs/[0-9][0-9]-*"))


@pytest.mark.parametrize("way", ["root", "ordinary", "denied"])
@pytest.mark.parametrize("lab", LABS, ids=lambda directory: f"lab-{directory.name[:2]}")
def test_a_lab_agrees_with_its_chapter(request, program, figure, lab, way):
    user = request.getfixturevalue("root" if way == "root" else "ordinary")
    number = int(lab.name[:2])
    process = user.start(*([program("no_perf")] if way == "denied" else []), sys.executable,
                         user.tree / "labs" / lab.name / f"lab{number}.py", "--out", "results")
    result = process.wait(timeout=90)
    results = read_json(user.dir / "results/results.json")
    held, unmeasured = results["conclusions"], results["not_measured"]
    assert held and all(held.values())
    assert {*held, *unmeasured} == claims_of(REPO / "chapters" / f"{lab.name}.md")
    assert not process.members(), "the lab left something running"
    figure(f"lab {number}, {way}",
           f"{result.elapsed_s:.0f} s, {len(held)} claims held, {len(unmeasured)} not measured")
