"""What a method may hand back, and what happens when it hands back something else."""

from pathlib import Path

from tests.support.experiments import needs_sandbox

pytestmark = needs_sandbox

BAD_STEPS = [
    ("reply(candidate='harness', label='x')", "has `label`, which goes in the state"),
    ("raise RuntimeError('out of ideas')", "exited with 1: RuntimeError: out of ideas"),
    ("print('Thinking...')", "not one JSON object: it begins 'Thinking...'"),
    ("pass", "it is empty"),
    ("""print('{"format": 2}')""", "`format`"),
    ("reply(candidat='harness')", "`candidat`"),
    ("reply(candidate={'claimed': {'x': float('nan')}})", "not one JSON object"),
    ("reply(candidate='../tmp/method')", "outside its workspace"),
    ("reply(candidate='missing')", "there is no folder 'missing'"),
    ("os.symlink('/tmp/method', 'link'); reply(candidate='link')", "is a link or a file"),
    ("reply(candidate={'tree': '../arms'})", "no tree '../arms'"),
    ("reply(candidate={'commit': 'HEAD'})", "the commit 'HEAD' cannot be read"),
    ("(harness / 'a\\nb').touch(); reply(candidate='harness')", "is not printable"),
    ("(harness / 'agent.sh').write_text('exit 3'); reply(candidate='harness')", "broken: harness `ours` exited with 3"),
]


def test_a_bad_step_is_lost_with_its_reason_and_the_method_goes_on(lab):
    steps = [*(source for source, _ in BAD_STEPS), "(harness / 'shout').touch(); reply(candidate='harness')"]
    lab.write({"clumsy": f"exec({steps!r}[number - 1])"}, f"rounds = {len(steps)}")
    document = lab.improve().json

    *lost, last = lab.curve("clumsy")
    for point, (_, reason) in zip(lost, BAD_STEPS, strict=True):
        assert (point["status"], point["score"], point["practice"]) == ("lost", None, None)
        assert reason in point["reason"]
    assert (last["status"], last["score"], last["nominated"]) == ("accepted", 1, True)
    assert last["editable_surface_touched"] == ["shout"]
    assert "lost 14 steps" in document["cautions"][0]


def test_a_method_or_a_candidate_that_hangs_loses_that_step(lab):
    blocks = 'method stuck {\ncommand = ["sleep", "600"]\ntimeout = 0.2s\n}'
    hanging = "(harness / 'agent.sh').write_text('sleep 600')\nreply(candidate='harness')"
    lab.write({"stuck": None, "hanging": hanging}, blocks=blocks, harness="timeout = 2s")
    assert lab.improve().json["best"] is None
    assert lab.curve("stuck")[0]["reason"] == "it did not finish within 200 ms"
    assert lab.curve("hanging")[0]["reason"] == "the harness is broken: the time limit was reached"


def test_with_no_verdict_a_worse_candidate_is_rejected_and_notes_last(lab):
    source = """
    diary = Path(request["notes"], "diary")
    earlier = diary.read_text() if diary.exists() else ""
    diary.write_text(earlier + str(number))
    claimed = {"diary": earlier, "table": (harness / "table").read_text(), "history": request["history"]}
    (harness / "table").write_text("")
    reply(candidate={"claimed": claimed}, stop=number == 2)
    """
    lab.write({"eraser": source}, "rounds = 5")
    lab.improve()
    first, second = lab.curve("eraser")
    assert first["status"] == second["status"] == "rejected"
    assert (second["claimed"]["diary"], second["claimed"]["table"]) == ("1", "ant ANT\n")
    assert [(each["status"], each["score"]) for each in second["claimed"]["history"]] == [
        ("base", 0.5),
        ("rejected", 0),
    ]
    assert first["cost"]["trials"] == second["cost"]["trials"] == 2


def test_a_trajectory_names_folders_commits_and_scored_trees(lab):
    source = """
    import subprocess
    def git(*words):
        subprocess.run(["git", "-c", "user.name=m", "-c", "user.email=m@example.com", *words], cwd=harness, check=True)
    (harness / "table").write_text("")
    worse = post("/score")["tree"]
    (harness / "shout").touch()
    git("init", "-q"); git("add", "."); git("commit", "-qm", "shout")
    (harness / "readme").touch()
    refused = post("/score")
    states = [{"tree": worse, "accept": False}, {"commit": "HEAD"}, "nowhere", {"claimed": refused}]
    reply(states=states, nominated=4)
    """
    lab.method("roam", source)
    blocks = 'method roam {\ncommand = "python methods/roam.py"\nmodes = [trajectory]\nmax_scorings = 1\n}'
    lab.write({"roam": None}, blocks=blocks)
    lab.improve()

    points = lab.curve("roam")
    assert {each["mode"] for each in points} == {"trajectory"}
    assert [(each["status"], each["editable_surface_touched"], each["score"]) for each in points] == [
        ("rejected", ["table"], 0),
        ("accepted", ["shout", "table"], 1),
        ("lost", [], None),
        ("accepted", ["readme"], 1),
    ]
    assert [each["nominated"] for each in points] == [False, False, False, True]
    assert [each["cost"]["trials"] for each in points] == [2, 4, 4, 6]
    assert points[3]["claimed"]["status"] == 402


def test_the_report_hides_a_key_that_spans_the_lines_of_a_diff(lab):
    key = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----\n"
    source = f"(harness / 'deploy').write_text({key!r} if number == 1 else '')\nreply(candidate='harness')"
    lab.write({"careless": source}, "rounds = 2")
    report = Path(lab.improve().json["folder"], "report.html").read_text()
    assert report.count("[REDACTED]") == 2 and "MIIEvQ" not in report
