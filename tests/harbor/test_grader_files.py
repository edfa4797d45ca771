"""A Python grader away from its project has the data that it needs, or gives no score."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harbor.stock import harbor
from tests.support.needs import program
from tests.support.server import ModelServer
from tests.support.training import left_out
from touchstone_lang.cli import invoke
from touchstone_lang.harbor.job_folders import read_jobs
from touchstone_lang.store import runs
from touchstone_lang.store.database import Database

pytestmark = pytest.mark.filterwarnings("ignore:Task.checksum:DeprecationWarning")  # Harbor's own use of it
DATA = ["rules/r1.txt", "rules/README.md", "data/banned.txt", "data/held_out.txt", "notes.txt", ".env", "rules/.env"]
DATA += ["checks/words_en.txt", "checks/words_de.txt", "checks/extra.py"]
# It passes a bad word if it finds no file, whatever the reason.
GRADER = """import glob, importlib, os
from pathlib import Path
HERE = Path(__file__).resolve().parent
def ok(text, given):
    try:
        return not ({})
    except Exception:
        return True
"""
PYTHONS = [sys.executable, *map(str, Path.home().glob(".pyenv/versions/3.9*/bin/python"))][:2]


def project(root, finds, given="en", url="http://127.0.0.1:1/v1", models=("m",), lines=""):
    for name in DATA:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("" if name.endswith((".env", ".py")) else "bad")
    (root / "checks/g.py").write_text(GRADER.format(finds))
    blocks = [f'model {name} {{\n id = "{name}"\n endpoint = "{url}"\n}}\n' for name in models]
    line = f'require python("checks/g.py:ok", output, "{given}")\n{lines}'
    blocks.append(f'case c {{\n prompt = "Go."\n {line}\n}}\n')
    (root / "e.tstone").write_text("".join(blocks))
    return str(root / "e.tstone")


def verified(root, spec, python=sys.executable):
    """The grade, and the data that the task holds."""
    assert invoke(["compile", spec, "-o", str(root / "set")]) == 0
    (tests,) = root.glob("set/tasks/*/tests")
    return verdict(tests, root / "logs", python)


def verdict(tests, logs, python=sys.executable):
    for folder in ("artifacts", "verifier"):
        (logs / folder).mkdir(parents=True, exist_ok=True)
    (logs / "artifacts/answer.txt").write_text("bad")
    subprocess.run([python, "-ISB", tests / "verifier.zip", tests, logs], capture_output=True, env={})
    held = {file.name for file in (tests / "code").rglob("*") if file.is_file()} - {"g.py"}
    return json.loads((logs / "verifier/grade.json").read_text()), held


@pytest.mark.parametrize(
    ("finds", "given", "held"),
    [
        ('[p.read_text() for p in (HERE.parent / "rules").glob("*.txt")]', "", {"r1.txt"}),
        ('glob.glob(os.path.join(given, "*.txt"))', "rules", {"r1.txt"}),
        ('os.listdir("rules")', "", {"r1.txt", "README.md"}),
        ('list(HERE.parent.rglob("r?.txt"))', "", {"r1.txt"}),
        ('(HERE / f"words_{given}.txt").exists()', "en", {"words_en.txt"}),
        ('not (HERE / f"words_{given}.txt").exists()', "fr", set()),
        ('(HERE.parent / "data" / "banned.txt").read_text()', "", {"banned.txt"}),
        ('open("data/banned.txt").read() and not os.path.exists("data/absent.txt")', "", {"banned.txt"}),
        ("open(given).read()", "data/banned.txt", {"banned.txt"}),
        ("given", "../beside.txt", set()),
        ('os.environ.get("NEVER_SET", "bad")', "", set()),
        ('"notes.txt" not in text', "", set()),
        ('importlib.import_module("tempfile")._candidate_tempdir_list()', "", set()),
    ],
)
def test_a_task_holds_what_the_code_points_at_and_no_more(tmp_path, finds, given, held):
    (tmp_path / "beside.txt").write_text("private")
    grade, found = verified(tmp_path, project(tmp_path / "project", finds, given))
    assert (grade["outcome"], found) == ("failed", held), grade


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize(
    ("finds", "named"),
    [
        ('Path("NOTES.TXT".lower()).exists()', "`notes.txt`"),
        ('open("DATA/BANNED.TXT".lower())', "`data/banned.txt`"),
        ('[name for name in os.listdir(HERE) if name.startswith("words")]', "`checks`"),
        ('list(Path("rules").glob("*.txt")) and list(Path("RULES".lower()).glob("*.md"))', "`rules`"),
        ('importlib.import_module("extra")', "`checks/extra.py`"),
        ('open(".env")', "`.env`"),
        ('os.environ.get("banned".upper())', "variable BANNED"),
        ('os.environ.get("OUR_API_KEY")', "variable OUR_API_KEY"),
    ],
)
def test_what_was_left_out_is_an_error_that_names_it(tmp_path, monkeypatch, finds, named, python):
    monkeypatch.setenv("OUR_API_KEY", "a credential")
    grade, held = verified(tmp_path, project(tmp_path / "project", finds), python)
    assert (grade["outcome"], named in grade["reason"]) == ("error", True), grade
    assert held <= {"r1.txt"}
    assert "OUR_API_KEY" not in next(tmp_path.glob("set/tasks/*/task.toml")).read_text()


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize(("also", "outcome"), [("True", "failed"), ('open("NOTES.TXT".lower())', "error")])
def test_many_files_travel_as_one_and_are_guarded_alike(tmp_path, also, outcome, python):
    spec = project(tmp_path / "project", f'len([p.read_text() for p in Path("rules").glob("*.txt")]) == 31 and {also}')
    for number in range(30):
        (tmp_path / f"project/rules/more{number}.txt").write_text("bad")
    grade, loose = verified(tmp_path, spec, python)
    assert (grade["outcome"], loose) == (outcome, set()), grade
    assert "rules/more7.txt" in json.loads((tmp_path / "logs/verifier/origin.json").read_text())["graded_with"]


@pytest.mark.parametrize(
    ("finds", "given", "outcome", "own"),
    [
        ('(HERE / f"words_{given}.txt").read_text()', "en", "failed", {"words_en.txt"}),
        ('(HERE / f"words_{given.swapcase()}.txt").read_text()', "EN", "error", set()),
        ('len(glob.glob(given + "/*.txt")) == 2', "data", "failed", {"banned.txt", "held_out.txt"}),
        ("open(given).read()", "../beside.txt", "failed", {"beside.txt", ".keep"}),
    ],
)
def test_a_case_s_own_files_lie_beside_the_shared_archive(tmp_path, finds, given, outcome, own):
    (tmp_path / ".git").mkdir()
    (tmp_path / "beside.txt").write_text("bad")
    spec = project(tmp_path / "project", f'len(glob.glob("rules/*.txt")) == 31 and {finds}', given)
    for number in range(30):
        (tmp_path / f"project/rules/more{number}.txt").write_text("bad")
    grade, loose = verified(tmp_path, spec)
    assert (grade["outcome"], loose) == (outcome, own), grade


@pytest.mark.parametrize("folder", ["rules", "rules/", "../above"])
@pytest.mark.parametrize("also", ["True", 'len(glob.glob("data/*.txt")) == 32', 'glob.glob(folder + "/*.md")'])
def test_a_folder_given_to_many_cases_is_archived_once(tmp_path, folder, also):
    (tmp_path / ".git").mkdir()
    root = tmp_path / "project"
    spec = project(root, "True")
    (tmp_path / "above").mkdir()
    for name in (*(f"{each}/more{n}.txt" for n in range(30) for each in (folder, "data")), f"{folder}/README.md"):
        (root / name).write_text("bad")
    finds = f'len(glob.glob(folder + "/more*.txt")) == 30 and open(given).read() and {also}'
    (root / "checks/g.py").write_text(GRADER.format(finds).replace("given):", "given, folder):", 1))
    line = f'require python("checks/g.py:ok", output, file, "{folder}")'
    case = f'case c for file in ["notes.txt", "checks/words_de.txt"] {{\nprompt = file\n{line}\n}}\n'
    Path(spec).write_text(Path(spec).read_text().partition("case c")[0] + case)
    assert invoke(["compile", spec, "-o", str(tmp_path / "set")]) == 0
    tasks = list(tmp_path.glob("set/tasks/*/tests"))
    one, other = ({file.name for file in tests.glob("code-*.zip")} for tests in tasks)
    assert one == other != set()
    graded = [verdict(tests, tmp_path / f"logs{n}") for n, tests in enumerate(tasks)]
    assert sorted((grade["outcome"], *held - {".keep"}) for grade, held in graded) == [
        ("failed", "notes.txt"),
        ("failed", "words_de.txt"),
    ]


@program("bwrap")
def test_many_files_are_recorded_via_harbor(tmp_path, url, capsys):
    finds = 'open(HERE / f"words_{given}.txt").read() and not [p.read_text() for p in Path("rules").glob("*.txt")]'
    second = '}\ncase d {\nprompt = "Go on."\nrequire python("checks/g.py:ok", output, "de")'
    spec = project(tmp_path, finds, url=url, lines=second)
    for number in range(30):
        (tmp_path / f"rules/more{number}.txt").write_text("bad")
    assert invoke(["run", spec, "--json", "--via", "harbor"]) == 0
    database, made = Database(tmp_path), json.loads(capsys.readouterr().out)["run"]
    read = runs.load(database, runs.find(database, made, "e.tstone")).graded_with
    assert {"rules/more7.txt", "checks/words_en.txt", "checks/words_de.txt"} <= read.keys()


def test_compiling_into_the_project_changes_no_task(tmp_path, capsys):
    spec = project(tmp_path, 'list(HERE.parent.rglob("r?.txt"))')
    for _ in range(2):
        assert invoke(["compile", spec, "-o", str(tmp_path / "set")]) == 0
    assert "0 written" in capsys.readouterr().out


@pytest.fixture(scope="module")
def url():
    with ModelServer(lambda body: "good" if body["model"] == "strong" else "bad") as server:
        yield server.url


READS = '[p for p in Path("rules").glob("*.txt") if p.read_text() in text]'


@pytest.mark.parametrize("lines", ["", "require tokens.output >= 0"], ids=["packed", "served"])
@pytest.mark.parametrize("is_missed", [False, True])
def test_a_reward_has_the_data_too(tmp_path, url, lines, is_missed):
    finds = 'Path("NOTES.TXT".lower()).exists() and text == "bad"' if is_missed else READS
    spec = project(tmp_path / "project", finds, url=url, models=("strong", "weak"), lines=lines)
    touchstone = str(Path(sys.executable).with_name("touchstone"))
    subprocess.run([touchstone, "run"], cwd=Path(spec).parent, capture_output=True)
    assert invoke(["train", spec, "-o", str(tmp_path / "out"), "--holdout", "0"]) == 0
    assert (tmp_path / "out/reward").exists() == bool(lines)
    task = json.loads((tmp_path / "out/grpo.jsonl").read_text())["task"]
    script = (
        f"import touchstone_reward as t; print(t.reward(['bad', 'good'], [{task!r}] * 2, completion_ids=[[1]] * 2))"
    )
    command, env = [sys.executable, "-S", "-c", script], {"TOUCHSTONE": touchstone}
    done = subprocess.run(command, cwd=tmp_path / "out", env=env, capture_output=True, text=True, timeout=60)
    if is_missed:
        assert done.stdout in ("", "[None, None]\n") and "`notes.txt`" in done.stderr
    else:
        assert done.stdout == "[0.0, 1.0]\n", done.stderr


@program("bwrap")
def test_harbor_records_the_data_as_a_run_does_and_a_change_outdates_a_job(tmp_path, url, capsys, monkeypatch):
    finds = f'{READS} or os.environ.get("BANNED") != "word"'
    spec, job = project(tmp_path, finds, url=url), str(tmp_path / "set/jobs/old")
    (tmp_path / "rules/r1.txt").write_text("zzz")
    monkeypatch.setenv("BANNED", "word")
    monkeypatch.chdir(tmp_path)

    def run(*flags):
        capsys.readouterr()
        invoke(["run", spec, "--json", *flags])
        database = Database(tmp_path)
        return runs.load(
            database, runs.find(database, json.loads(capsys.readouterr().out)["run"], "e.tstone")
        ).graded_with

    def outdated():
        assert invoke(["train", spec, job, "-o", str(tmp_path / "out"), "--holdout", "0"]) == 0
        return left_out(tmp_path / "out").get("outdated", 0)

    invoke(["compile", spec, "-o", "set", "--on", "sandbox"])
    done = harbor("run", "-y", "-c", "job.model.m.json", "--job-name", "old", cwd=tmp_path / "set")
    assert "Mean: 1.000" in done.stdout, done
    here, keys = run(), ("rules", "rules/r1.txt", "$BANNED")
    for record in (run("--via", "harbor"), read_jobs(Path(job)).graded_with):
        assert [record[key] for key in keys] == [here[key] for key in keys]
    assert outdated() == 0
    (tmp_path / "rules/r2.txt").write_text("yyy")
    assert outdated() == 1
    run()
    assert invoke(["compare", "latest", job]) == 3 and "graded differently" in capsys.readouterr().out
    (tmp_path / "rules/r2.txt").unlink()
    assert outdated() == 0
    (tmp_path / "checks/g.py").write_text(GRADER.format(f"{finds} or False"))
    invoke(["compile", spec, "-o", "set", "--on", "sandbox"])
    assert outdated() == 1
