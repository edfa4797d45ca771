"""An experiment as one HTML file, in the style of a run's report. It has no script."""

from importlib.resources import files

from markupsafe import Markup

from touchstone_lang.improve import columns, export, plots
from touchstone_lang.improve.outcome import TONES, Outcome
from touchstone_lang.improve.records import Point
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.html import page

NAME = "report.html"
_LONGEST_DIFF = 6000


def render(outcome: Outcome) -> str:
    clean = Cleaner(outcome.project.plan)
    style = page.style() + files(__package__).joinpath("templates", "experiment.css").read_text(encoding="utf-8")

    def diff(point: Point) -> list[str]:
        file = outcome.folder / "diffs" / f"{point.parent}-{point.tree}.diff"
        text = file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""
        # Cleaned whole, since a key may span lines or the cut.
        text = clean(text).replace(f"{point.parent}/", "").replace(f"{point.tree}/", "")
        rest = f"\n… the rest is in diffs/{file.name}" if len(text) > _LONGEST_DIFF else ""
        return [line for line in (text[:_LONGEST_DIFF] + rest).splitlines() if not line.startswith(("diff ", "index "))]

    template = page.environment(clean, __package__).get_template("experiment.html")
    return template.render(
        outcome=outcome,
        style=Markup(style),
        policy=page.policy(style),
        tones=TONES,
        columns=columns,
        curves=plots,
        diff=diff,
        lines_to_paste=export.lines_to_paste,
    )
