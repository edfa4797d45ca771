"""The pages that show runs. They are the report's own sections, one or a few to a page."""

from concurrent.futures import wait
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, cast
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.responses import HTMLResponse, Response
from jinja2 import Environment

from touchstone_lang.errors import UserError
from touchstone_lang.plan.plan import Plan
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.html import page
from touchstone_lang.review.checks import FORMS
from touchstone_lang.review.commands import EXAMPLES
from touchstone_lang.store.case_list import Filters, View
from touchstone_lang.web.history import history
from touchstone_lang.web.shelf import Shelf, Shown

PAGES = {
    "overview": ("/", "Overview"),
    "runs": ("/runs", "Runs"),
    "cases": ("/cases", "Cases"),
    "judges": ("/judges", "Judges"),
    "training": ("/training", "Training data"),
    "review": ("/review", "Review"),
}
_TYPES = {"js": "text/javascript", "css": "text/css"}
_TRAINING_WAIT = 0.2
_MOST = 10**9


def _filters(
    view: View = "all",
    suite: str = "",
    tag: str = "",
    candidate: Annotated[int, Query(ge=-1, le=_MOST)] = -1,
    words: str = "",
) -> Filters:
    return Filters(view, suite, tag, candidate, words)


Chosen = Annotated[Filters, Depends(_filters)]
Limit = Annotated[int, Query(ge=1, le=200)]


_CLEANER: ContextVar[Cleaner] = ContextVar("cleaner")


def render(
    spec: Path, name: str, shown: Shown | None = None, run: str = "", status: int = 200, **values: Any
) -> Response:
    _CLEANER.set(shown.clean if shown else Cleaner(Plan(name="", variations={}, candidates=[], gradings={})))
    query = f"?{urlencode({'run': run})}" if run else ""
    values = {"page": name, "pulse": "", "waiting": False, **values}
    template = _templates().get_template(f"{name}_page.html")
    return HTMLResponse(template.render(pages=PAGES, spec=spec, shown=shown, query=query, **values), status)


@cache
def _templates() -> Environment:
    """Compiled once, and cleaning with whichever run is being shown."""
    return page.environment(cast(Cleaner, lambda *given: _CLEANER.get()(*given)), __package__)


def pages(shelf: Shelf) -> APIRouter:
    router = APIRouter()

    def of_run(name: str, run: str, **values: Any) -> Response:
        pulse, shown = shelf.pulse(), shelf.shown(run)
        if shown is None:
            return render(shelf.spec, "empty", page=name, pulse=pulse)
        return render(shelf.spec, name, shown, run, pulse=pulse, view=shown.view, **values)

    def found(run: str) -> Shown:
        if (shown := shelf.shown(run)) is None:
            raise UserError("nothing has been run yet")
        return shown

    @router.get("/")
    def overview(run: str = "") -> Response:
        return of_run("overview", run)

    @router.get("/runs")
    def runs() -> Response:
        pulse, entries = shelf.pulse(), shelf.entries()
        return render(shelf.spec, "runs" if entries else "empty", page="runs", pulse=pulse, history=history(entries))

    @router.get("/cases")
    def cases(run: str = "") -> Response:
        shelf.prepare(run)
        return of_run("cases", run, source=f"/api/cases?{urlencode({'run': run})}")

    @router.get("/judges")
    def judges(run: str = "") -> Response:
        return of_run("judges", run)

    @router.get("/training")
    def training(run: str = "") -> Response:
        shown = shelf.shown(run)
        if shown is None or shown.run.status == "running":
            return of_run("training", run, preview=None)
        done, _ = wait([shown.training], _TRAINING_WAIT)
        return of_run("training", run, preview=shown.training.result() if done else None, waiting=not done)

    @router.get("/review")
    def review() -> Response:
        return render(shelf.spec, "review", forms=FORMS, examples=EXAMPLES)

    @router.get("/api/pulse")
    def pulse() -> dict[str, str]:
        return {"pulse": shelf.pulse()}

    @router.get("/api/cases/facets")
    def facets(run: str = "") -> dict[str, list[str]]:
        return found(run).listing().facets()

    @router.get("/api/cases/page")
    def page_of_cases(
        filters: Chosen, offset: Annotated[int, Query(ge=0, le=_MOST)] = 0, limit: Limit = 25, run: str = ""
    ) -> dict[str, Any]:
        return found(run).listing().page(filters, offset, limit)

    @router.get("/api/cases/place")
    def place(filters: Chosen, id: str, run: str = "") -> int | None:
        return found(run).listing().place(filters, id)

    @router.get("/api/cases/case")
    def case(id: str, run: str = "") -> dict[str, Any]:
        if (document := found(run).listing().cases.case(id)) is None:
            raise HTTPException(404, "there is no such case in this run")
        return document

    @router.get("/static/{name}")
    def static(name: str) -> Response:
        if name not in _static():
            raise HTTPException(404)
        return Response(_static()[name], media_type=_TYPES[name.rpartition(".")[2]])

    return router


@cache
def _static() -> dict[str, str]:
    own = {each.name: each.read_text(encoding="utf-8") for each in (files(__package__) / "static").iterdir()}
    return own | {"report.js": page.script(), "report.css": page.style()}
