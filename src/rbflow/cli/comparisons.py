"""`rbflow compare`: from its arguments to two models and their rows, and on to the registry."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rbflow.cli import inputs
from rbflow.cli.arguments import naming_options, open_model, workspace_of
from rbflow.cli.image_inputs import listed_in_table
from rbflow.cli.outputs import output
from rbflow.cli.sources import Source
from rbflow.comparison.models import Entrant, check_comparable, compare
from rbflow.errors import RBFlowError
from rbflow.findings import collected, report
from rbflow.inspection.display.wording import printable
from rbflow.model.fitted import Model
from rbflow.pipeline.lineage import has_all_rows_model
from rbflow.pipeline.workspace import Workspace, shown
from rbflow.pipeline.workspace.params import Params, load_params
from rbflow.views import terminal
from rbflow.views.comparison import Verdict
from rbflow.views.report.render import write_page

_ADDRESSES = ("models:/", "runs:/")


class Request(NamedTuple):
    file: Path
    reading: list[str]
    target: str | None
    by: list[str]
    unseen: bool
    known_groups: bool
    out: Path
    force: bool


class Named(NamedTuple):
    """A model, as the user named it."""

    name: str
    folder: Path
    model: Model


@dataclass
class Store:
    """MLflow's store, which is opened, and MLflow imported, only if the command needs it.

    It is that of the current workspace or folder, and never of the one that holds a model, or else
    each month's folder would have a champion of its own.
    """

    stack: ExitStack

    @cached_property
    def workspace(self) -> Workspace:
        with suppress(RBFlowError):
            return Workspace.find()
        return Workspace(Path.cwd(), Path.cwd())

    @cached_property
    def client(self) -> Any:
        from rbflow.pipeline.mlflow.tracking import open_store

        return self.stack.enter_context(open_store(self.workspace))

    def experiment(self) -> str:
        from rbflow.pipeline.mlflow.tracking import open_experiment

        file = self.workspace.params_file
        name = (load_params(file) if file.is_file() else Params()).experiment
        return self.stack.enter_context(open_experiment(self.workspace, name))[1]

    def open(self, name: str) -> Named:
        folder = Path(name)
        if name.startswith(_ADDRESSES):
            from rbflow.pipeline.mlflow.registry import download

            scratch = self.stack.enter_context(TemporaryDirectory(prefix="rbflow-"))
            folder = download(self.client, name, Path(scratch))
        return Named(name, folder, open_model(folder))


def run(old: str, new: str, request: Request, register: str | None) -> bool:
    """Whether the new model won."""
    with ExitStack() as stack:
        store = Store(stack)
        if register is not None:
            return _register(store, register, old, store.open(new), request)
        return _show(store.open(old), store.open(new), request).found.wins


def _show(old: Named, new: Named, request: Request) -> Verdict:
    with (
        output(request.out, request.force, request.file, ".html") as out,
        collected() as notes,
    ):
        verdict = _compare(old, new, request)
        about = {"old": old.name, "new": new.name, "notes": notes}
        write_page("comparison", out, title=request.file.name, verdict=verdict, **about)
        print(terminal.text(verdict))
    report(*notes)
    return verdict


def _compare(old: Named, new: Named, request: Request) -> Verdict:
    check_comparable(old.model, new.model)
    target = request.target or new.model.target or old.model.target
    (first, _), (second, y) = (_read(one, request, target) for one in (old, new))
    options = {"unseen": request.unseen, "known_groups": request.known_groups}
    return Verdict(compare(first, second, y, by=request.by, **options), bool(request.by))


def _read(one: Named, request: Request, target: str | None) -> tuple[Entrant, pd.Series]:
    """Each model reads the file itself, as the two may use other columns."""
    model, source = one.model, Source(request.file, one.folder, request.reading, request.by)
    if model.encoder.kind == "image":
        source, y = _labelled_images(source, target)
        blocks = [model.encode(batch).features for batch, _ in inputs.batches(model, source)]
        return Entrant(one.name, model, None, np.concatenate(blocks)), y
    if group := model.structure.group:
        with suppress(RBFlowError), collected():  # The file need not have that column.
            next(inputs.batches(model, wider := replace(source, ids=[*source.ids, group])))
            source = wider
    X, y = inputs.labelled_rows(model, source, target)
    if y.name in request.by:
        X[y.name] = y
    return Entrant(one.name, model, X, model.encode(X).features), y


def _labelled_images(source: Source, target: str | None) -> tuple[Source, pd.Series]:
    """In a folder, an image's class is the folder right under it, or under its train or test."""
    from rbflow.data.images.decoding import find_images, is_image
    from rbflow.data.images.manifests import list_images

    if source.ids:
        raise RBFlowError("--by names columns, and images have none. Leave it out.")
    if is_image(source.path):
        raise RBFlowError(f"{source.path} has no label. Give a folder of class folders.")
    if not source.path.is_dir():
        paths, table = listed_in_table(replace(source, ids=[target := target or "label"]))
        return source, table[target].set_axis(paths)
    with TemporaryDirectory(prefix="rbflow-") as cache:
        listed = list_images(source.path, Path(cache))
    labels = dict(zip((Path(p).resolve() for p in listed["path"]), listed["label"], strict=True))
    found = find_images(source.path)
    return source, pd.Series({path.as_posix(): labels.get(path.resolve(), "") for path in found})


def _register(store: Store, name: str, old_name: str, new: Named, request: Request) -> bool:
    from rbflow.pipeline.mlflow import registry

    registry.check_name(name)
    address, held = f"models:/{name}@{registry.ALIAS}", registry.champion(store.client, name)
    holder = held and f"models:/{name}/{held.version}"  # The alias may move meanwhile.
    verdict, winner = None, new if held is None else None
    if old_name == address and held is None:
        with naming_options("data."):  # A wrong FILE should not wait for next month.
            _read(new, request, request.target or new.model.target)
        print(printable(f"There is no {address} yet, so there is nothing to compare with."))
    else:
        old = store.open(holder if holder and old_name == address else old_name)
        verdict = _show(old, new, request)
        winner = new if verdict.found.wins else old if held is None else None
    won = winner is new
    if held and holder and winner:
        if registry.stands_for(held, new.folder):
            winner = None
        elif old.name != holder and not registry.stands_for(held, old.folder):
            with naming_options("data."):
                second = _compare(store.open(holder), new, request)
            print(
                "", printable(f"OLD is not the champion, so NEW must also beat {holder}."), sep="\n"
            )
            print(second.headline, second.summary)
            winner = new if (won := second.found.wins) else None
    promoted = winner and _for_use(store, winner)
    given = {"old": old_name, "new": new.name, "file": request.file.name, "champion": holder}
    with registry.comparison_run(
        store.client, store.experiment(), f"compare: {name}", given
    ) as run:
        if verdict:
            run.log_params({"measure": verdict.found.measure.name})
            run.log_metrics(verdict.found.metrics())
            run.describe(f"{verdict.headline} {verdict.summary} {verdict.method}")
            run.log_files([request.out])
        if winner and promoted:
            version = registry.promote(run, name, promoted.folder, winner.folder, held)
            which = f", the all-rows version of {winner.name}" * (promoted is not winner)
            outcome = f"is now version {version}: {promoted.name}{which}"
        else:
            outcome = f"stays version {held and held.version}"
    print("", printable(f"{address} {outcome}."), sep="\n")
    print(printable(f"MLflow has the run {run.id}, in {registry.store_name(store.client)}"))
    return won


def _for_use(store: Store, tested: Named) -> Named:
    """Its all-rows version if it has one, and otherwise the model itself."""
    from rbflow.pipeline.mlflow.registry import all_rows_version

    name = None
    if root := workspace_of(tested.folder):
        final = (workspace := Workspace(root, root)).final
        if has_all_rows_model(workspace):
            name = shown(final)
        elif final.exists():
            report(
                f"{shown(final)} is not promoted. It or {tested.name} was edited, or the two were "
                "not fitted on the same data and settings."
            )
    if name := name or all_rows_version(store.client, tested.folder):
        found = store.open(name)
        # `rbflow report`, run by itself, cannot know that params.yaml has changed since `train`.
        if found.model.provenance.parameters == tested.model.provenance.parameters:
            return found
    return tested
