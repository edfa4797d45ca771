from touchstone_lang.sandbox.masks import Masks
from touchstone_lang.sandbox.snapshots import Snapshots

MASKS = Masks({"SHARED": "planted-shared", "OWN": "planted-shared-and-more"}, ["SHARED"])
WRITTEN = b"\0planted-shared planted-shared-and-more planted-shared"


def test_a_snapshot_holds_no_secret_and_commands_get_back_only_their_own(tmp_path):
    (left := tmp_path / "left").mkdir()
    (left / "empty").write_bytes(b"")
    (left / "file").write_bytes(WRITTEN)
    snapshots = Snapshots(tmp_path / "kept", MASKS)
    masked = (snapshots.lay_out(snapshots.keep(left), tmp_path / "read") / "file").read_bytes()
    (left / "forged").write_bytes(masked)
    given = snapshots.lay_out(snapshots.keep(left), tmp_path / "run", for_commands=True)
    assert len(masked) == len(WRITTEN) and (left / "file").read_bytes() == WRITTEN
    assert (given / "file").read_bytes().split() == [b"\0planted-shared", masked.split()[1], b"planted-shared"]
    assert (given / "forged").read_bytes() == masked
    assert not any(b"planted" in file.read_bytes() for file in tmp_path.glob("kept/**/*") if file.is_file())


def test_masking_a_folder_follows_no_link(tmp_path):
    (trial := tmp_path / "trial").mkdir()
    for file in (tmp_path / ".env", trial / "file"):
        file.write_bytes(WRITTEN)
    (trial / "link").symlink_to(tmp_path / ".env")
    (trial / "folder").symlink_to(tmp_path)
    MASKS.hide_under(trial)
    assert (tmp_path / ".env").read_bytes() == WRITTEN and b"planted" not in (trial / "file").read_bytes()
