import pytest

from touchstone_lang.data import folders
from touchstone_lang.data.folders import files_in
from touchstone_lang.errors import UserError


def test_files_of_keys_are_left_out_and_their_examples_are_not(tmp_path):
    for name in (".env", ".env.local", ".env.production", ".env.example", ".env.ci", ".envoy"):
        (tmp_path / name).touch()
    assert files_in(tmp_path) == [".env.ci", ".env.example", ".envoy"]


def made(folder, files, links):
    for name in (*files, *links):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(links[name]) if name in links else (folder / name).touch()
    return folder


def test_a_link_to_a_folder_inside_is_a_copy_of_it(tmp_path):
    made(tmp_path, ["v2/a.py", "v2/deep/b.py", "v2/.env", "c"], {"latest": "v2", "v2/c": "../c", "new": "latest/deep"})
    expected = ["c", "latest/a.py", "latest/c", "latest/deep/b.py", "new/b.py", "v2/a.py", "v2/c", "v2/deep/b.py"]
    assert files_in(tmp_path) == expected


def test_no_folder_holds_a_copy_of_itself(tmp_path):
    made(tmp_path, ["a/x", "b/y"], {"here": ".", "a/up": "..", "a/b": "../b", "b/a": "../a"})
    assert files_in(tmp_path) == ["a/b/y", "a/x", "b/a/x", "b/y"]


def test_a_link_does_not_bring_in_what_is_left_out(tmp_path):
    made(tmp_path, [".env", ".git/objects/fix", "a"], {"keys": ".env", "history": ".git/objects"})
    assert files_in(tmp_path) == ["a"]


@pytest.mark.parametrize("target", ["../../outside", "../../outside/x", "../..", "missing", "link"])
def test_a_link_that_leads_outside_or_nowhere_is_refused(tmp_path, target):
    made(tmp_path, ["outside/x"], {"source/sub/link": target})
    with pytest.raises(UserError, match="source/sub/link is a link"):
        files_in(tmp_path / "source")


def test_links_that_multiply_are_refused_though_they_hold_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "MAX_FILES", 100)
    made(tmp_path, [], {f"{n}/{name}": f"../{n + 1}" for n in range(30) for name in "ab"})
    (tmp_path / "30").mkdir()
    with pytest.raises(UserError, match="more than 100 files"):
        files_in(tmp_path)
