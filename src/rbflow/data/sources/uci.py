"""Tables from the UCI repository, through ucimlrepo, which has no timeout, retry or cache."""

import json
import ssl
import time
from collections.abc import Sequence
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import urlretrieve

import pandas as pd

from rbflow.atomic import atomic_file
from rbflow.data.sources import socket_timeout
from rbflow.data.tables import names
from rbflow.data.tables.reading import ReadOptions, read_labelled
from rbflow.errors import RBFlowError

FIRST_PAUSE = 1.0
_AUTO = ReadOptions()


def fetch_uci(
    uci_id: int,
    cache: Path,
    target: str | None = None,
    *,
    timeout: float = 30,
    retries: int = 3,
    options: ReadOptions = _AUTO,
    group: str | None = None,
    keep: Sequence[str] = (),
) -> tuple[pd.DataFrame, str]:
    """(table, the target's name), as from `read_labelled`. Once cached, it needs no network.

    An attempt fails after `timeout` seconds of silence. Besides the target, `group` and `keep`,
    only the columns that UCI lists as features are kept: a second target often gives the first
    away.
    """
    source, file = f"uci:{uci_id}", cache / "uci" / f"uci-{uci_id}.csv"
    described = file.with_suffix(".columns.json")  # It is written last.
    if not (file.exists() and described.exists()):
        _download_patiently(uci_id, file, timeout, retries)
    columns = json.loads(described.read_bytes())
    roles = {column["name"]: column["role"] for column in columns}
    categories = [column["name"] for column in columns if column.get("type") == "Categorical"]
    groups = [] if group is None else [group]
    table, target = read_labelled(
        file,
        target or _only_target(roles, source),
        replace(options, separator=",", decimal=".", header=1, encoding="utf-8"),
        keep_text=[*categories, *groups],
    )
    for name in _columns(table, categories, but=[target]):
        table[name] = table[name].astype("category")
    listed = [name for name, role in roles.items() if role != "Feature"]
    if others := _columns(table, listed, but=[target, *_columns(table, [*groups, *keep])]):
        table = table.drop(columns=others)
        table.attrs["notes"].append(f"Left out {names.listing(others)}: not features, UCI says.")
    # UCI joins training and test files, and some test files end each row in a full stop.
    labels = set(table[target].unique())
    if stopped := {f"{label}.": label for label in sorted(labels) if f"{label}." in labels}:
        table[target] = table[target].replace(stopped)
        table.attrs["notes"].append(f"Took the full stop off {names.listing(list(stopped))}.")
    table.attrs["file"] = source
    table.attrs["spelling"]["target_position"] = list(table.columns).index(target)
    return table, target


def _columns(table: pd.DataFrame, wanted: Sequence[str], but: Sequence[str] = ()) -> list[str]:
    found = (table.columns[j] for j in names.locate(wanted, list(table.columns)).values())
    return [name for name in found if name not in but]


def _only_target(roles: dict[str, str], source: str) -> str:
    targets = [name for name, role in roles.items() if role == "Target"]
    if len(targets) != 1:
        raise RBFlowError(
            f"{source} has {len(targets) or 'no'} targets. "
            f"Set data.target to one of {names.listing(targets or list(roles), most=50)}."
        )
    return targets[0]


def _download_patiently(uci_id: int, file: Path, timeout: float, retries: int) -> None:
    from ucimlrepo.fetch import DatasetNotFoundError

    for attempt in range(retries + 1):
        time.sleep(min(FIRST_PAUSE * 2 ** (attempt - 1), 30) if attempt else 0)
        try:
            with socket_timeout(timeout):
                return _download(uci_id, file)
        except (DatasetNotFoundError, OSError, HTTPException, ValueError, KeyError, TypeError) as e:
            # ucimlrepo hides a network's failure behind its own words, even "not found".
            cause = e.__context__ if isinstance(e.__context__, URLError) else e
            if not _may_pass(cause):
                raise RBFlowError(
                    f"UCI gives no table for uci:{uci_id}: {str(cause).strip('<>. ')[:300]}. "
                    "Another attempt would fail too. Check data.source, or download the data and "
                    "give its path."
                ) from e
    garbled = f"the reply was cut short or malformed ({type(cause).__name__})"
    raise RBFlowError(
        f"uci:{uci_id} could not be fetched in {retries + 1} attempt(s): "
        f"{str(cause).strip('<>. ') if isinstance(cause, OSError) else garbled}. Try again later, "
        "raise data.timeout or data.retries, or download the file and set data.source to its path."
    ) from cause


def _may_pass(error: Exception) -> bool:
    """A busy or silent server and a garbled reply may. A refusal or a faulty table will not."""
    if isinstance(error, HTTPError):
        return error.code >= 500 or error.code in (408, 425, 429)
    if isinstance(error, URLError):
        return not isinstance(error.reason, ssl.SSLCertVerificationError)
    if isinstance(error, KeyError):
        return error.args[0] in ("status", "data")
    garbled = HTTPException, json.JSONDecodeError, ssl.SSLError
    return isinstance(error, (ConnectionError, TimeoutError, *garbled))


def _download(uci_id: int, file: Path) -> None:
    """Save the table at `file`, and what UCI says of its columns beside it."""
    from ucimlrepo import fetch_ucirepo

    found = fetch_ucirepo(id=uci_id)
    # ucimlrepo's own frame has lost the labels NA and 01, so the bytes are fetched as they are.
    with atomic_file(file) as scratch:
        urlretrieve(found.metadata.data_url, scratch)
    with atomic_file(file.with_suffix(".columns.json")) as scratch:
        found.variables.to_json(scratch, orient="records")
