"""Tables from the UCI repository, through ucimlrepo, which has no timeout, retry or cache."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlretrieve

import pandas as pd

from rbflow.atomic import atomic_file
from rbflow.data.tables import names
from rbflow.data.tables.reading import ReadOptions, read_labelled
from rbflow.errors import RBFlowError

FIRST_PAUSE = 1.0


def fetch_uci(
    uci_id: int, cache: Path, target: str | None = None, *, timeout: float = 30, retries: int = 3
) -> tuple[pd.DataFrame, str]:
    """(table, the target's name), as from `read_labelled`. Once cached, it needs no network.

    An attempt fails after `timeout` seconds of silence. Of the columns, only the target and
    those that UCI lists as features are kept: a second target often gives the first away.
    """
    source = f"uci:{uci_id}"
    file = cache / "uci" / f"uci-{uci_id}.csv"
    record = file.with_suffix(".json")
    if not (file.exists() and record.exists()):
        roles = _download_patiently(uci_id, file, timeout, retries)
        with atomic_file(record) as scratch:
            scratch.write_text(json.dumps(roles), encoding="utf-8")
    roles = json.loads(record.read_text(encoding="utf-8"))
    options = ReadOptions(separator=",", decimal=".", header=1)
    table, target = read_labelled(file, target or _only_target(roles, source), options)
    listed = [name for name, role in roles.items() if role != "Feature"]
    others = [table.columns[j] for j in names.locate(listed, list(table.columns)).values()]
    if others := [name for name in others if name != target]:
        table = table.drop(columns=others)
        table.attrs["notes"].append(f"Left out {names.listing(others)}: not features, UCI says.")
    # UCI joins training and test files, and some test files end each row in a full stop.
    labels = set(table[target].unique())
    if stopped := {label: label[:-1] for label in sorted(labels) if _stopped(label, labels)}:
        table[target] = table[target].replace(stopped)
        table.attrs["notes"].append(f"Took the full stop off {names.listing(list(stopped))}.")
    table.attrs["file"] = source
    table.attrs["spelling"]["target_position"] = list(table.columns).index(target)
    return table, target


def _stopped(label: str, labels: set[str]) -> bool:
    return label.endswith(".") and label[:-1] in labels


def _only_target(roles: dict[str, str], source: str) -> str:
    targets = [name for name, role in roles.items() if role == "Target"]
    if len(targets) != 1:
        raise RBFlowError(
            f"{source} has {len(targets) or 'no'} targets. "
            f"Set data.target to one of {names.listing(targets or list(roles), most=50)}."
        )
    return targets[0]


def _download_patiently(uci_id: int, file: Path, timeout: float, retries: int) -> dict[str, str]:
    from ucimlrepo.fetch import DatasetNotFoundError

    for attempt in range(retries + 1):
        time.sleep(min(FIRST_PAUSE * 2 ** (attempt - 1), 30) if attempt else 0)
        try:
            with _socket_timeout(timeout):
                return _download(uci_id, file)
        except (DatasetNotFoundError, OSError, HTTPException, ValueError, KeyError, TypeError) as e:
            # ucimlrepo hides a network's failure behind its own words, even "not found".
            cause = e.__context__ if isinstance(e.__context__, URLError) else e
            if isinstance(cause, DatasetNotFoundError):
                raise RBFlowError(
                    f"UCI has no table for uci:{uci_id}: {str(e).rstrip('.')}. "
                    "Check data.source, or download the data and give its path."
                ) from e
    raise RBFlowError(
        f"uci:{uci_id} could not be fetched in {retries + 1} attempt(s): {_describe(cause)}. "
        "Try again later, raise data.timeout or data.retries, or download the file and set "
        "data.source to its path."
    ) from cause


def _download(uci_id: int, file: Path) -> dict[str, str]:
    """Save the table at `file`, and return each column's role."""
    from ucimlrepo import fetch_ucirepo

    found = fetch_ucirepo(id=uci_id)
    # ucimlrepo's own frame has lost the labels NA and 01, so the bytes are fetched as they are.
    with atomic_file(file) as scratch:
        urlretrieve(found.metadata.data_url, scratch)
    return dict(zip(found.variables["name"], found.variables["role"], strict=True))


@contextmanager
def _socket_timeout(seconds: float) -> Iterator[None]:
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(seconds)
    try:
        yield
    finally:
        socket.setdefaulttimeout(before)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return str(error).strip("<>").removeprefix("urlopen error ").rstrip(".")
    return f"the reply was cut short or malformed ({type(error).__name__})"
