import os
import shutil
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing

import pytest

from tests.capture.apps import said, say, user
from tests.support.workspace import FEW_COLLECTIONS
from touchstone_lang.capture.recorder import recorder
from touchstone_lang.errors import UserError
from touchstone_lang.store.episodes import episodes_path, read_episodes


def run_app(folder, source, provider=None):
    (folder / "app.py").write_text(textwrap.dedent(source))
    env = {k: v for k, v in os.environ.items() if not k.startswith("TOUCHSTONE_")}
    env |= {"OPENAI_BASE_URL": provider.url if provider else "", "OPENAI_API_KEY": "none"}
    env["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    done = subprocess.run([sys.executable, "app.py"], cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


def test_nothing_heavy_is_imported(tmp_path):
    source = """
        import sys
        before = set(sys.modules)
        import touchstone_lang
        print(*set(sys.modules) - before)
        touchstone_lang.trace()
        print(sys.modules.keys() & {"openai", "anthropic", "litellm", "httpx", "requests", "pydantic", "lark"})
    """
    assert run_app(tmp_path, source).stdout.splitlines() == ["touchstone_lang", "set()"]
    assert not (tmp_path / ".touchstone").exists()


def test_eight_forked_processes_lose_nothing_though_they_are_killed(tmp_path, provider):
    source = """
        import multiprocessing, os, signal
        import touchstone_lang
        touchstone_lang.trace()
        import openai

        @touchstone_lang.tool
        def work(name, turns):
            pass

        def talk(name, turns=25):
            client, history = openai.OpenAI(), []
            for turn in range(turns):
                history.append({"role": "user", "content": f"{name} {turn}"})
                history.append(client.chat.completions.create(model="m", messages=history).choices[0].message)
                work(name, turns)
            if name != "parent":
                os.kill(os.getpid(), signal.SIGKILL)

        talk("parent", 1)
        children = [multiprocessing.get_context("fork").Process(target=talk, args=(n,)) for n in range(8)]
        for child in children:
            child.start()
        talk("parent")
        for child in children:
            child.join()
        stall = [{"role": "user", "content": "stall"}]
        left = openai.OpenAI().chat.completions.create(model="m", messages=stall, stream=True)
        next(left)
    """
    assert run_app(tmp_path, source, provider).stderr == ""
    first, *talks, left = read_episodes(tmp_path / ".touchstone")
    expected = [[f"{name} {turn}" for turn in range(25)] for name in (*range(8), "parent")]
    assert sorted(said(found)[::2] for found in talks) == expected
    assert [len(found.tool_runs) for found in talks] == [25] * 9
    assert (first.tool_runs[0].function, said(left)) == ("app:work", ["stall", "You "])


def test_a_function_imported_before_trace_is_recorded(tmp_path, provider):
    source = """
        from litellm import completion
        import touchstone_lang
        touchstone_lang.trace()
        touchstone_lang.trace()
        completion("openai/small", [{"role": "user", "content": "hi"}])
    """
    run_app(tmp_path, FEW_COLLECTIONS + textwrap.dedent(source), provider)
    assert [(found.model, found.usage.calls) for found in read_episodes(tmp_path / ".touchstone")] == [
        ("openai/small", 1)
    ]


def test_a_full_disk_costs_the_app_nothing_and_calls_are_written_when_there_is_room(tmp_path):
    source = """
        import resource, touchstone_lang
        touchstone_lang.trace()
        double = touchstone_lang.tool(lambda n: 2 * n)
        soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        with touchstone_lang.episode():
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, hard))
            print([double(n) for n in range(3)])
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    """
    done = run_app(tmp_path, source)
    assert (done.stdout, done.stderr.count("calls wait in memory")) == ("[0, 2, 4]\n", 1)
    [found] = read_episodes(tmp_path / ".touchstone")
    assert [run.result for run in found.tool_runs] == [0, 2, 4]


def test_a_locked_store_is_not_waited_for(recorded, client, tmp_path):
    say(client, "before")
    with closing(sqlite3.connect(tmp_path / "episodes.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        say(client, "during")
        assert [said(found)[0] for found in recorded()] == ["before", "during"]
    say(client, "after")
    assert [said(found)[0] for found in recorded()] == ["before", "during", "after"]
    assert list((tmp_path / "episodes.db-pending").iterdir()) == []


def test_a_store_that_is_deleted_under_the_app_starts_again(recorded, client, tmp_path):
    history = [*user("one"), say(client, "one")]
    shutil.rmtree(tmp_path)
    say(client, history + user("two"))
    assert [said(found)[::2] for found in recorded()] == [["one", "two"]]


def test_a_newer_or_foreign_file_is_left_alone(recorded, client, tmp_path, caplog):
    with closing(sqlite3.connect(tmp_path / "episodes.db")) as db:
        db.execute("PRAGMA user_version = 99")
    assert say(client, "hi").content == "You said: hi"
    assert "format 99" in caplog.text
    with pytest.raises(UserError, match="format 99"):
        recorded()
    (tmp_path / "episodes.db").write_text("not a database, but somebody's notes")
    with pytest.raises(UserError, match="not a database"):
        recorded()
    (tmp_path / "episodes.db").unlink()
    recorder.close()
    assert len(recorded()) == 1
    caplog.clear()


def test_where_the_store_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TOUCHSTONE_HOME", raising=False)
    assert episodes_path() == episodes_path(".touchstone") == tmp_path / ".touchstone/episodes.db"
    monkeypatch.setenv("TOUCHSTONE_HOME", "home.v2")
    assert (episodes_path(), episodes_path("mine.db")) == (tmp_path / "home.v2/episodes.db", tmp_path / "mine.db")
    assert list(read_episodes()) == list(tmp_path.iterdir()) == []
