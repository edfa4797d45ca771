"""Touchstone: a typed, declarative language for evaluating models and agents."""

TYPE_CHECKING = False  # every command imports this module, so it does not even load `typing`
if TYPE_CHECKING:
    from touchstone_lang.api import GateFailed, Results, Spec, load, load_results
    from touchstone_lang.capture.scope import episode, paused
    from touchstone_lang.capture.start import trace
    from touchstone_lang.capture.tools import tool
    from touchstone_lang.errors import UserError
    from touchstone_lang.project import SpecError

__all__ = [
    "GateFailed",
    "Results",
    "Spec",
    "SpecError",
    "UserError",
    "episode",
    "load",
    "load_results",
    "paused",
    "tool",
    "trace",
]

_HOMES = {
    **dict.fromkeys(("GateFailed", "Results", "Spec", "load", "load_results"), "api"),
    "SpecError": "project",
    "UserError": "errors",
    "episode": "capture.scope",
    "paused": "capture.scope",
    "tool": "capture.tools",
    "trace": "capture.start",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return sorted({*globals(), *__all__})
