from touchstone_lang.data.folders import files_in


def test_files_of_keys_are_left_out_and_their_examples_are_not(tmp_path):
    for name in (".env", ".env.local", ".env.production", ".env.example", ".env.ci", ".envoy"):
        (tmp_path / name).touch()
    assert files_in(tmp_path) == [".env.ci", ".env.example", ".envoy"]
