"""What the runner was asked for, and the results that it keeps."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from time import process_time
from typing import Any

import pandas as pd

import rbflow
from benchmarks.pages import DOCS

Result = dict[str, Any]


@dataclass(eq=False)
class Run:
    data: Path | None
    cache: Path
    tables: list[str]
    seeds: list[int]
    peers: list[str] | None
    out: Path | None
    docs: bool
    results: dict[Path, Result] = field(default_factory=dict)

    def file(self, name: str) -> Path:
        if self.data is None or not (self.data / name).exists():
            sys.exit(f"This needs {name}. Set --data or RBFLOW_DATA to the folder that holds it.")
        return (self.data / name).resolve()

    def picture(self, name: str) -> Path:
        """Where to save a picture: in the manual if it is being written, and else in the cache."""
        folder = DOCS if self.docs else self.cache
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        print(f"Writing {file}", file=sys.stderr)
        return file

    def chosen(self, tables: Iterable[str]) -> list[str]:
        known = list(tables)
        if not (names := [name for name in known if name in (self.tables or known)]):
            sys.exit(f"--tables must name some of {', '.join(known)}.")
        return names

    @cached_property
    def own_cache(self) -> Path:
        """A folder named after rbflow's source, so that no result outlives a change of it."""
        files = sorted(Path(rbflow.__file__).parent.rglob("*.py"))
        return self.cache / hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]

    def result(self, model: str, table: str, seed: int, measure: Callable[[], Result]) -> Result:
        """Of one model on one split. It is measured once, and goes into `out` at once."""
        folder = self.own_cache if model.startswith("rbflow") else self.cache / "peers"
        file = folder / f"{model}.{table}.{seed}.json"
        if not file.exists():
            folder.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(measure()))
        found = {"model": model, "table": table, "seed": seed, **json.loads(file.read_text())}
        print(*list(found.values())[:5], sep="\t", file=sys.stderr)
        self.results[file] = found
        if self.out:
            pd.DataFrame(self.results.values()).to_csv(self.out, index=False)
        return found

    def by_table(
        self, model: str, tables: Iterable[str], measure: Callable[[str, int], Result]
    ) -> Any:
        """One model's results for each seed of the chosen tables, grouped by table."""
        return pd.DataFrame(
            self.result(model, table, seed, partial(measure, table, seed))
            for table in self.chosen(tables)
            for seed in self.seeds
        ).groupby("table", sort=False)


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The function's result, and its process time."""
    start = process_time()
    return function(*arguments, **options), process_time() - start
