"""An experiment's folder: resuming it, and what it refuses."""

import json
import subprocess

from tests.support.browser import PHONE, chromium, needs_chromium, visit
from tests.support.experiments import SHOUT, needs_sandbox
from touchstone_lang.improve.folder import open_folder

pytestmark = needs_sandbox

GROW = "(harness / f'file-{number}').touch()\nreply(candidate={'label': os.urandom(4).hex()})"


def test_it_continues_after_being_killed(lab):
    lab.write({"grow": GROW}, "rounds = 4")
    with lab.workspace.start("improve", "spec.tstone", "-o", lab.folder) as process:
        said = next(line for line in process.stderr if "grow" in line and "round 2" in line)
        process.kill()
    with lab.workspace.start("improve", "spec.tstone", "-o", lab.folder) as process:
        while not (lab.folder / "curve.jsonl").exists():
            assert process.poll() is None
        process.kill()
    kept = lab.curve()
    lab.improve()

    assert kept and lab.curve()[: len(kept)] == kept
    assert [each["round"] for each in lab.curve("grow")] == [1, 2, 3, 4]
    assert lab.curve("grow")[1]["label"] in said
    assert {each["format"] for each in lab.curve()} == {1}


def test_the_patch_applies_where_the_harness_is_one_folder_of_a_repository(lab):
    root = lab.workspace.root
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    lab.write({"learn": f"(harness / 'table').write_text('new')\n{SHOUT}"})
    lab.improve()
    subprocess.run(["git", "apply", lab.folder / "best.diff"], cwd=root / "ours", check=True)
    assert (root / "ours/shout").exists() and (root / "ours/table").read_text() == "new"
    subprocess.run(["git", "apply", "--reverse", lab.folder / "best.diff"], cwd=root, check=True)
    assert not (root / "ours/shout").exists()


def test_what_the_points_rest_on_is_fixed_and_more_can_be_added(lab):
    lab.write({"grow": GROW})
    lab.improve()
    first = lab.curve()

    lab.write({"grow": GROW}, holdout=["other"])
    assert "a change to the cases" in lab.improve(code=2).json["error"]
    lab.write({"grow": SHOUT})
    assert "a change to the method `grow`" in lab.improve(code=2).json["error"]
    spec = lab.write({"grow": GROW})
    spec.write_text(spec.read_text().replace("output == row.loud", "output != row.loud"))
    assert "a change to how `ours` is graded" in lab.improve(code=2).json["error"]
    assert lab.curve() == first

    lab.write({"grow": GROW, "learn": SHOUT}, "rounds = 2")
    assert lab.improve().json["best"]["method"] == "learn"
    assert lab.curve()[: len(first)] == first and len(lab.curve("grow")) == 2
    assert not (lab.workspace.root / ".touchstone").exists()
    subprocess.run(["git", "apply", lab.folder / "best.diff"], cwd=lab.workspace.root / "ours", check=True)
    assert (lab.workspace.root / "ours/shout").exists()

    lab.write({"grow": GROW})
    (lab.workspace.root / "ours/shout").unlink()
    (lab.folder / "curve.jsonl").write_text(json.dumps({"format": 2}))
    assert "has format 2" in lab.improve(code=2).json["error"]


def test_folders_that_will_not_do(lab):
    lab.write({"grow": GROW})
    root = lab.workspace.root
    for path, problem in (("methods", "holds no experiment"), ("exam.jsonl", "is a file"), ("ours/out", "is inside")):
        lab.folder = root / path
        assert problem in lab.improve(code=2).json["error"]
    lab.folder = root / "out"
    with open_folder(lab.folder, {}):
        assert "another experiment is running" in lab.improve(code=2).json["error"]
    assert "did you mean `tuning`" in lab.improve("--experiment", "tunning", code=2).json["hint"]
    (root / "ours/agent.sh").write_text("exit 9")
    assert "no trial of the base `ours` could be scored" in lab.improve(code=2).json["error"]


@needs_chromium
def test_the_report_plots_the_methods_and_keeps_their_text_as_text(lab):
    markup = "<img src=x onerror=alert(1)>"
    source = f"(harness / 'shout').write_text({markup!r})\nreply(candidate={{'label': {markup!r}}})"
    lab.write({"learn": source})
    lab.improve()
    with chromium() as browser, visit(browser, (lab.folder / "report.html").as_uri(), PHONE) as page:
        assert page.inner_text("h1") == "The method learn is not shown to improve ours"
        assert page.locator("figure .ring").count() == 2
        assert page.text_content("#rounds").count(markup) == 2 and page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_the_exported_harness_keeps_every_setting_of_its_base(lab):
    lab.workspace.write("---\ndescription: Be loud.\n---\nShout.\n", "skills/loud/SKILL.md")
    settings = 'options = { note: "{" + "{ x }}" }\nenv = { A: "b" }\ntimeout = 90s\nskills = dir("skills")\n'
    settings += 'commands = { "hi.md": "Hello" }\ntool_kinds = { "db_*": read }\nneeds_model = false'
    spec = lab.write({"learn": SHOUT}, harness=settings)
    spec.write_text(spec.read_text().replace("practice = [drills]\nholdout = [exam]", "holdout = 50%"))
    tree = lab.improve().json["best"]["tree"]

    plan = lab.workspace.plan(spec.read_text() + (lab.folder / "best.tstone").read_text())
    base, best = (each.harness for each in plan.candidates)
    assert best.folder.digest == tree
    assert best.model_copy(update={"name": base.name, "folder": base.folder}) == base
    assert plan.gates["ours_learn_holds"].holdout == 0.5
