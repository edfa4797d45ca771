import asyncio

import pytest

from tests.support.needs import program
from touchstone_lang.sandbox.session import Session

pytestmark = program("bwrap")


@pytest.fixture
def session():
    session = Session()
    asyncio.run(session.start())
    yield session
    asyncio.run(session.close())


@pytest.fixture
def private(tmp_path):
    folder = tmp_path / "private"
    folder.mkdir()
    (folder / "note").write_text("host only")
    return folder


def shell(session, command):
    done = asyncio.run(session.run(command))
    assert done.ok, done.stderr
    return done.stdout


def test_a_folder_goes_in_and_comes_out_whole(session, tmp_path):
    (tmp_path / "in/deep/empty").mkdir(parents=True)
    (tmp_path / "in/run.sh").write_text("#!/bin/sh\necho ran")
    (tmp_path / "in/run.sh").chmod(0o755)
    (tmp_path / "in/deep/link").symlink_to("../run.sh")
    session.files.put_folder(tmp_path / "in", "/new/place")
    assert shell(session, "/new/place/deep/link; chmod u+s /new/place/run.sh") == "ran\n"
    session.files.get_folder("/new/place", tmp_path / "out")
    assert (tmp_path / "out/deep/empty").is_dir()
    assert str((tmp_path / "out/deep/link").readlink()) == "../run.sh"
    assert (tmp_path / "out/run.sh").stat().st_mode & 0o4100 == 0o100


def test_links_out_of_a_folder_and_pipes_are_left_behind(session, private, tmp_path):
    shell(
        session,
        f"ln -s {private}/note absolute; ln -s {private} folder; ln -s ../private/note relative; mkfifo pipe;"
        "mkdir a; ln -s .. a/up; ln -s a/up/../private/note through; echo fine >plain",
    )
    session.files.get_folder("/app", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a", "plain"]


@pytest.mark.parametrize("path", ["/app/file", "/app/folder/note", "/app/pipe"])
def test_reading_never_follows_a_link(session, private, tmp_path, path):
    shell(session, f"ln -s {private}/note file; ln -s {private} folder; mkfifo pipe")
    with pytest.raises(OSError):
        session.files.get_file(path, tmp_path / "copy")
    with pytest.raises(OSError):
        session.files.read(path)
    with pytest.raises(OSError):
        session.files.get_folder("/app/folder", tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


def test_writing_replaces_a_link(session, private):
    shell(session, f"ln -s {private}/note file; ln -s {private} folder")
    session.files.write("/app/file", b"one ")
    session.files.write("/app/folder/note", b"two")
    assert shell(session, "cat file folder/note") == "one two"
    assert (private / "note").read_text() == "host only"


def test_a_huge_sparse_file_is_refused(session, tmp_path):
    shell(session, "truncate -s 100G huge")
    with pytest.raises(OSError, match="limited to"):
        session.files.get_folder("/app", tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())
