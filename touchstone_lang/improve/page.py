"""An experiment as one HTML file, in the style of a run's report. It has no script."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup

from touchstone_lang.improve import columns, export, plots
from touchstone_lang.improve.outcome import TONES, Outcome
from touchstone_lang.improve.records import Point
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.html import page

NAME = "report.html"
_LONGEST_DIFF = 6000


def render(outcome: Outcome) -> str:
    environment = page.environment(Cleaner(outcome.project.plan))
    assert environment.loader is not None
    environment.loader = ChoiceLoader([PackageLoader(__package__), environment.loader])
    style = page.style() + files(__package__).joinpath("templates", "experiment.css").read_text(encoding="utf-8")
    allowed = b64encode(sha256(style.encode()).digest()).decode()

    def diff(point: Point) -> list[str]:
        file = outcome.folder / "diffs" / f"{point.parent}-{point.tree}.diff"
        text = file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""
        text = text.replace(f"{point.parent}/", "").replace(f"{point.tree}/", "")
        rest = f"\n… the rest is in diffs/{file.name}" if len(text) > _LONGEST_DIFF else ""
        return [line for line in (text[:_LONGEST_DIFF] + rest).splitlines() if not line.startswith(("diff ", "index "))]

    return environment.get_template("experiment.html").render(
        outcome=outcome,
        style=Markup(style),
        policy=Markup(f"default-src 'none'; style-src 'sha256-{allowed}'; img-src data:; base-uri 'none'"),
        tones=TONES,
        columns=columns,
        curves=plots,
        diff=diff,
        lines_to_paste=export.lines_to_paste,
    )
