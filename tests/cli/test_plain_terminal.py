import os


def test_a_terminal_without_unicode_gets_the_whole_report(workspace):
    model = 'model m { answers = [{ prompt: "Go.", output: "Köln" }] }\n'
    workspace.write(model + 'case c {\nprompt = "Go."\nrequire output == "Bonn"\n}')
    with workspace.start(
        "run", env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ) as process:
        out, err = process.communicate()
    assert r"K\xf6ln" in out and "Traceback" not in err
