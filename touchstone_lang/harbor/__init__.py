"""Plans to Harbor tasks and jobs, and jobs to trials. Importing this package does not import Harbor."""

from importlib import import_module
from typing import Any

# The names that job files and `harbor run` use, such as `-e touchstone_lang.harbor:Sandbox`.
_LAZY = {
    "Sandbox": "environment",
    "ChatAgent": "chat_agent",
    "LoopAgent": "loop_agent",
    "SolutionAgent": "loop_agent",
    "GuardedVerifier": "guarded_verifier",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
