"""Renders the report's page and sections, and holds its style sheet and script."""

import gzip
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import orjson
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from touchstone_lang.decide import wording as brief
from touchstone_lang.decide.decision import Decision
from touchstone_lang.report import columns, headline, wording
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.html import plots
from touchstone_lang.report.html.cases import Cases
from touchstone_lang.report.html.overview import overview
from touchstone_lang.results.run import Run

MARK = '<meta name="generator" content="Touchstone">'

_SCRIPTS = ("dom", "sources", "transcript", "viewer", "grid", "start")
_CHUNK_BYTES = 500_000  # of JSON; opening a case unpacks one chunk


def render(run: Run, decision: Decision, notices: Sequence[str] = ()) -> Iterator[str]:
    """The self-contained file, a piece at a time."""
    cases = Cases(run, decision)
    return (
        environment(Cleaner(run.plan))
        .get_template("report.html")
        .generate(
            view=overview(run, decision, notices),
            policy=policy(style(), script()),
            style=Markup(style()),
            script=Markup(script()),
            index=_packed(orjson.dumps(cases.index())),
            chunks=_chunks(cases),
        )
    )


def environment(clean: Cleaner, *packages: str) -> Environment:
    """With the templates of `packages` too. Whatever one prints is cleaned and escaped.

    Each template under `sections/` takes `view`, an `Overview`.
    """
    result = Environment(
        loader=ChoiceLoader([PackageLoader(each) for each in (*packages, __package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: clean(value) if type(value) is str else value,
    )
    result.filters |= {"percent": wording.percent, "counted": wording.counted, "span": columns.span}
    result.filters |= {"sides": headline.sides, "thousands": "{:,}".format, "share": brief.percent}
    result.filters |= {"clipped": clean, "coded": lambda text: _coded(clean(text))}
    result.globals["plots"] = plots
    return result


def _coded(text: str) -> Markup:
    """Our messages quote the spec between backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))


@cache
def style() -> str:
    return "\n".join(_static(f"{name}.css") for name in ("page", "plots", "cases"))


@cache
def script() -> str:
    """It defines `Touchstone`, and starts the grid if the page has one."""
    body = "".join(_static(f"{name}.js") for name in _SCRIPTS)
    return f'"use strict";\nconst Touchstone = (() => {{\n{body}\nreturn api;\n}})();\n'


def _static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def policy(style: str, script: str = "") -> Markup:
    """Only this style and script apply, nothing is fetched, and no text can be turned into markup."""
    styles, scripts = (
        f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'" if text else "'none'"
        for text in (style, script)
    )
    return Markup(
        f"default-src 'none'; script-src {scripts}; style-src {styles}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _chunks(cases: Cases) -> Iterator[dict[str, Any]]:
    """The cases' transcripts in the order of the index, with the position of each chunk's first."""
    held: list[bytes] = []
    size = 0
    for position, case in enumerate(cases.cases(cases.ids), 1):
        held.append(orjson.dumps(case))
        size += len(held[-1])
        if size >= _CHUNK_BYTES or position == len(cases.ids):
            yield {"first": position - len(held), "text": _packed(b"[%b]" % b",".join(held))}
            held, size = [], 0


def _packed(document: bytes) -> Markup:
    """Base64 cannot close the element that holds it, and a browser need not parse it until it is wanted."""
    return Markup(b64encode(gzip.compress(document, 4, mtime=0)).decode())
