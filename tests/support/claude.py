"""A stand-in for Claude Code, which does a case's work with no model and leaves the transcript that Harbor reads."""

_PROGRAM = """#!/usr/bin/env python3
import json, os, subprocess, sys
if "--version" in sys.argv:
    sys.exit(print("2.1.0 (Claude Code)"))
messages = [("user", sys.stdin.read())]
for n, (name, arguments) in enumerate(%r):
    result = subprocess.getoutput(arguments["command"]) if name == "Bash" else "ok"
    messages.append(("assistant", [{"type": "tool_use", "id": str(n), "name": name, "input": arguments}]))
    messages.append(("user", [{"type": "tool_result", "tool_use_id": str(n), "content": result}]))
with open(os.environ["CLAUDE_CONFIG_DIR"] + "/projects/-app/session.jsonl", "w") as file:
    for role, content in [*messages, ("assistant", "Done.")]:
        print(json.dumps({"type": role, "message": {"role": role, "content": content}}), file=file)
"""
# Harbor downloads no Claude Code where it finds one.
INSTALL = "install -D claude ~/.local/bin/claude"


def claude(*calls):
    """The text of a program that makes these calls, each a name and its arguments."""
    return _PROGRAM % (calls,)
