"""Pieces of specs, and what came of running them."""

import json

REPO = """
environment repo {
  files = dir("fixtures/parser")
  hidden = dir("fixtures/parser-tests")
  env = { PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1" }
}
"""
FIX = "sed -i s/text.split/text.rstrip\\(chr\\(44\\)\\).split/ parser_.py"
# The same tests as pytest would run, in a tenth of the time.
QUICK = "python3 -c 'import test_parser as t; t.test_plain(); t.test_trailing()'"


def quoted(text):
    return json.dumps(text).replace("{", "\\{").replace("}", "\\}")


def shell(name, script, *settings):
    return "\n".join([f"harness {name} {{", f'command = ["bash", "-c", {quoted(script)}]', *settings, "}\n"])


def model(server, name="local", *settings):
    lines = [f"model {name} {{", f'id = "{name}-id"', f'endpoint = "{server.url}"', "retries = 0", *settings, "}\n"]
    return "\n".join(lines)


def case(*lines, name="fix", prompt="Fix it."):
    return "\n".join([f"case {name} {{", *([f"prompt = {quoted(prompt)}"] if prompt else []), *lines, "}\n"])


def ran(workspace, spec=None, *arguments):
    """Each candidate's last trial."""
    if spec is not None:
        workspace.write(spec)
    result = workspace.run(*arguments)
    assert result.code in (0, 4), result.out + result.err
    return {trial["candidate"]: trial for trial in workspace.trials()}


def outcomes(trials):
    return {name: trial["grade"]["outcome"] for name, trial in trials.items()}
