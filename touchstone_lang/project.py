"""Finds a spec and compiles it. Every command starts here."""

import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from touchstone_lang.errors import UserError
from touchstone_lang.spelling import closest
from touchstone_lang.syntax.diagnostic import Diagnostic

if TYPE_CHECKING:
    from touchstone_lang.plan.plan import Plan
    from touchstone_lang.semantics.compiler import Compilation
    from touchstone_lang.semantics.files import Files
    from touchstone_lang.semantics.session import Options

SUFFIX = ".tstone"
_IMPORT = "`touchstone import promptfoo {}` turns a promptfoo config into a spec"


class SpecError(UserError):
    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        errors = [each for each in diagnostics if each.level == "error"]
        super().__init__("\n".join(f"{each.span}: {each.message}" for each in errors))
        self.diagnostics = diagnostics


@dataclass(frozen=True)
class Project:
    spec: Path
    plan: "Plan"
    warnings: list[Diagnostic]

    @property
    def root(self) -> Path:
        """The folder that the plan's paths are relative to, and that holds `.touchstone/`."""
        return self.spec.parent


def find_spec(given: str | os.PathLike[str] | None = None, by: str = "") -> Path:
    """A file; or in a folder, by default the current one, the only spec that no other there imports.

    `by` is the option that names it, where it is not an argument.
    """
    path = Path(os.path.abspath(given or "."))  # noqa: PTH100  (links are kept: state lives beside the name given)
    if path.is_file():
        if path.suffix in (".yaml", ".yml"):
            raise UserError(f"{given} is YAML, and a spec is not", _IMPORT.format(given))
        return path
    if not path.is_dir():
        near = closest(path.name, [each.name for each in path.parent.glob(f"?*{SUFFIX}")])
        hint = (
            f"did you mean `{Path(given or '').with_name(near)}`?" if near else "`touchstone init` writes a first spec"
        )
        raise UserError(f"there is no spec at {given}", hint)
    specs = sorted(path.glob(f"*{SUFFIX}"))
    if len(specs) > 1:
        texts = b"".join(spec.read_bytes() for spec in specs)
        specs = [spec for spec in specs if os.fsencode(f'import "{spec.name}"') not in texts] or specs
    if len(specs) == 1:
        return specs[0]
    if specs:
        hint = f"name one{by and f' with {by}'}: {', '.join(spec.name for spec in specs)}"
        raise UserError(f"{given or 'this folder'} has several specs", hint)
    config = next(path.glob("promptfooconfig.*"), None)
    hint = _IMPORT.format(Path(given or "", config.name)) if config else "name one, or run `touchstone init`"
    raise UserError(f"there is no {SUFFIX} file in {given or 'this folder'}", hint)


def compile_file(spec: Path, options: "Options | None" = None, files: "Files | None" = None) -> "Compilation":
    """The plan or the diagnostics, with the checks that need to know about providers."""
    from touchstone_lang.models.providers import problem_with
    from touchstone_lang.plan.plan import Reading
    from touchstone_lang.semantics.compiler import compile_spec
    from touchstone_lang.semantics.session import Options

    began = time.time()
    compilation = compile_spec(spec, replace(options or Options(), check_model=problem_with), files)
    reading = Reading(frozenset(compilation.session.read), began)
    return replace(compilation, plan=compilation.plan and compilation.plan.model_copy(update={"reading": reading}))


def load_project(spec: Path, options: "Options | None" = None, files: "Files | None" = None) -> Project:
    """Raises `SpecError` if the spec has errors."""
    compilation = compile_file(spec, options, files)
    if compilation.plan is None:
        raise SpecError(compilation.diagnostics)
    return Project(spec, compilation.plan, compilation.diagnostics)
