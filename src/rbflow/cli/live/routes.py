"""The server's addresses. Each reads its request, calls down, and answers in JSON."""

from collections.abc import AsyncIterator
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from rbflow.cli.live import forms, scoring
from rbflow.cli.live.cases import Cases
from rbflow.cli.live.decisions import Action
from rbflow.cli.live.review import Review, target_of
from rbflow.cli.live.session import Session
from rbflow.cli.live.uploads import MAX_UPLOAD, TABLES
from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.inspection.display.wording import printable
from rbflow.views.app import case, mistakes, overview, reasons, suspects
from rbflow.views.app.catalogue import Json

MATCHES = 8
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_TYPES[".svg"] = "image/svg+xml"

Position = Annotated[int, Query(ge=0, lt=2**53)]


class Case(BaseModel):
    name: str = ""
    values: dict[str, str]


class Goal(Case):
    to: str
    locked: list[str] = []


class Version(BaseModel):
    version: str


class Verdict(Version):
    index: int = Field(ge=0, lt=2**53)
    action: Action
    label: str = ""
    search: str = ""


class Files(BaseModel):
    keys: list[str] = Field(min_length=1)


def application(session: Session) -> FastAPI:
    app = FastAPI(openapi_url=None, dependencies=[Depends(_quietly)])
    for part in _about, _cases, _model, _review, _files:
        part(router := APIRouter(prefix="/api"), session)
        app.include_router(router)
    for kind in RBFlowError, OSError, MemoryError, RequestValidationError:
        app.add_exception_handler(kind, _refused)
    static = {file.name: file for file in files("rbflow.views.app").joinpath("static").iterdir()}

    @app.get("/")
    @app.get("/{name}")
    def page(name: str = "index.html") -> Response:
        if name not in static:
            raise HTTPException(404)
        return Response(static[name].read_bytes(), media_type=_TYPES[Path(name).suffix])

    return app


async def _quietly() -> AsyncIterator[None]:
    """What is odd about a case is said beside its control, and not on the terminal."""
    with collected():
        yield


def _refused(request: Request, error: Exception) -> Response:
    message = str(error)
    if isinstance(error, RequestValidationError):
        message = "The request is not one that the page makes. Reload the page."
    return JSONResponse(
        {"message": printable(message), "fields": getattr(error, "fields", {})}, 400
    )


def _about(api: APIRouter, session: Session) -> None:
    @api.get("/about")
    def about() -> Json:
        opened = session.opened
        catalogue, subject = opened.catalogue, opened.catalogue.subject
        return {
            "version": opened.digest,
            "target": subject.target,
            "noun": subject.noun,
            "classes": list(map(str, subject.classes)),
            "controls": [asdict(one) | {"positions": None} for one in catalogue.controls],
            "columns": catalogue.columns,
            "origin": " or ".join(one.origin for one in opened.listings),
            "folder": printable(session.folder.resolve()),
            "notices": session.notices(),
            "caution": session.caution(),
            "off": session.off(),
            "limits": {
                "bytes": MAX_UPLOAD,
                "rows": scoring.MAX_ROWS,
                "images": scoring.MAX_IMAGES,
                "tables": TABLES,
            },
        }

    @api.get("/job")
    def job() -> Any:
        return session.jobs.latest


def _cases(api: APIRouter, session: Session) -> None:
    one_at_a_time = Lock()

    def one_of(cases: Cases, at: int, pictures: dict[str, Path]) -> Json:
        catalogue = session.opened.catalogue
        cells = None if cases.cells is None else cases.cells.iloc[[at]]
        target = None if cases.targets is None else cases.targets[at]
        return forms.filled(catalogue, cells, pictures, session.uploads) | {
            "name": cases.names[at],
            "recorded": None if pd.isna(target) else catalogue.tag(target),
        }

    @api.get("/cases")
    def search(text: str = "") -> Json:
        opened, shown = session.opened, []
        found = opened.search(text)
        for listing, at in found[:MATCHES].tolist():
            cases = opened.listings[listing]
            pictures = (forms.preview(path, 96) for path in cases.files_of(at).values())
            shown.append(
                {
                    "listing": listing,
                    "at": at,
                    "name": cases.names[at],
                    "origin": cases.origin if len(opened.listings) > 1 else None,
                    "tag": None
                    if cases.answers is None
                    else opened.catalogue.tag(cases.answers[at]),
                    "picture": next(pictures, None),
                }
            )
        return {"count": len(found), "cases": shown}

    @api.get("/case")
    def listed_case(at: Position, listing: Position = 0) -> Json:
        listings = session.opened.listings
        if listing >= len(listings) or at >= len((cases := listings[listing]).names):
            raise RBFlowError("There is no such case. Reload the page.")
        return one_of(cases, at, cases.files_of(at))

    @api.get("/example")
    def example(index: Position) -> Json:
        if index >= (opened := session.opened).model.examples.next_index:
            [row] = (reviewed := opened.reviewed).model.examples.kept([index])
            return one_of(reviewed.cases, row, reviewed.files_of(index))
        [row] = opened.model.examples.kept([index])
        return one_of(opened.examples, row, opened.example_files(row))

    @api.post("/answer")
    def answer(given: Case) -> Json:
        catalogue = session.opened.catalogue
        X = forms.model_input(catalogue, given.values, session.uploads)
        return case.answer(catalogue, X, given.values)

    @api.post("/reasons")
    def explanation(given: Case) -> Json:
        catalogue = session.opened.catalogue
        with one_at_a_time:  # A heat map hooks into the CNN.
            X = forms.model_input(catalogue, given.values, session.uploads)
            return reasons.explanation(catalogue, X, given.name)

    @api.post("/changes")
    def changes(goal: Goal) -> Json:
        catalogue = session.opened.catalogue
        X = forms.model_input(catalogue, goal.values, session.uploads)
        to = target_of(catalogue.model, goal.to, "")
        return case.changes(catalogue, X, goal.name, to, goal.locked)


def _model(api: APIRouter, session: Session) -> None:
    @api.get("/map")
    def chart() -> Json:
        return overview.chart(session.opened.catalogue)

    @api.get("/prototype")
    def prototype(center: Position) -> Json:
        return overview.prototype(session.opened.catalogue, center)

    @api.get("/mistakes")
    def curves(code: int | None = None) -> Json:
        opened = session.opened
        return mistakes.curves(opened.catalogue, opened.own_unseen, code)


def _review(api: APIRouter, session: Session) -> None:
    review = Review(session)

    @api.get("/review")
    def state(search: str = "") -> Json:
        return review.state(search)

    @api.get("/review/evidence")
    def evidence(index: Position, suggested: str) -> Json:
        return suspects.evidence(session.opened.reviewed.catalogue, index, suggested)

    @api.post("/review/decide")
    def decide(given: Verdict) -> Json:
        review.decide(given.version, given.index, given.action, given.label)
        return review.state(given.search)

    @api.post("/review/undo")
    def undo(given: Version) -> Json:
        return {"undone": review.undo(given.version)} | review.state()

    @api.post("/review/apply")
    def apply(given: Version) -> Any:
        return session.jobs.start("apply", lambda tell: review.apply(given.version, tell))

    @api.post("/review/restore")
    def restore(given: Version) -> Json:
        review.restore(given.version)
        return review.state()


def _files(api: APIRouter, session: Session) -> None:
    @api.post("/uploads")
    async def upload(request: Request, name: str, preview: bool = False) -> Json:
        key = await session.uploads.receive(request.stream(), printable(name)[-200:])
        path = session.uploads[key].path
        shown = await run_in_threadpool(forms.preview, path) if preview else None
        if preview and not shown:
            raise RBFlowError(f"{name} cannot be read as an image. Give a JPEG or PNG file.")
        return {"key": key, "preview": shown}

    @api.post("/score")
    def score(given: Files) -> Any:
        return session.jobs.start("score", lambda tell: scoring.score(session, given.keys, tell))

    @api.get("/download")
    def download(key: str) -> Response:
        if (file := session.uploads.downloads.get(key)) is None:
            raise HTTPException(404)
        return FileResponse(file.path, media_type="text/csv", filename=file.name)
