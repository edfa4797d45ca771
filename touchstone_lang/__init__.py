"""Touchstone: a typed, declarative language for evaluating models and agents."""

TYPE_CHECKING = False  # every command imports this module, so it does not even load `typing`
if TYPE_CHECKING:
    from touchstone_lang.capture.scope import episode, paused
    from touchstone_lang.capture.start import trace
    from touchstone_lang.capture.tools import tool

__all__ = ["episode", "paused", "tool", "trace"]

_HOMES = {"episode": "scope", "paused": "scope", "tool": "tools", "trace": "start"}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        value = globals()[name] = getattr(import_module(f"{__name__}.capture.{_HOMES[name]}"), name)
        return value
