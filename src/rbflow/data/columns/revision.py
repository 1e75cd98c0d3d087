"""A table's encoder follows the rows that are added to a model or removed from it.

Categories and flags for missing values come and go. Roles and scales stay, since the old rows'
cells are known only through them.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.columns.categories import MAX_OWN_CATEGORIES, POOLED, CategoryColumn
from rbflow.data.columns.numbers import NumberColumn
from rbflow.data.encoder import TableEncoder
from rbflow.data.features import Matrix
from rbflow.data.tables import cells
from rbflow.findings import report

Used = NumberColumn | CategoryColumn


def extended(encoder: TableEncoder, features: Matrix, X: Any) -> tuple[TableEncoder, Matrix]:
    """An encoder that also knows what is new in the rows X, and the old `features` under it."""
    encoded, raw = encoder.encode(X), encoder.select(X)
    least = 3 if len(features) + len(encoded.features) >= 100 else 1  # As in `CategoryColumn.fit`.
    columns: list[Used] = []
    for column in encoder.used:
        missing = encoded.missing.get(column.name, np.zeros(len(encoded.features), bool))
        if isinstance(column, NumberColumn):
            columns.append(replace(column, gaps=column.gaps + int(missing.sum())))
            continue
        new = ~encoded.features[:, encoder.groups[column.name]].any(1)
        pairs = zip(raw[column.name][new], missing[new], strict=True)
        counts = Counter("" if blank else cells.as_text(value) for value, blank in pairs)
        room = max(MAX_OWN_CATEGORIES - len(column.categories), 0)
        own = [text for text, count in counts.most_common(room) if count >= least]
        rare = column.rare + sorted(counts.keys() - own)
        if len(rare) == 1 and not column.rare:
            own, rare = own + rare, []
        columns.append(replace(column, categories=column.categories + own, rare=rare))
    return _with_columns(encoder, columns, features)


def pruned(
    encoder: TableEncoder, features: Matrix, pooled: pd.DataFrame, kept: NDArray[np.bool_]
) -> tuple[TableEncoder, Matrix]:
    """An encoder without the categories that no `kept` row has, and those rows' features."""
    columns: list[Used] = []
    for column in encoder.used:
        own = features[:, encoder.groups[column.name]] != 0
        if isinstance(column, NumberColumn):
            columns.append(replace(column, gaps=int(own[kept, 1:].sum())))
            continue
        used = zip(column.categories, own[kept].any(0), strict=False)
        column = replace(column, categories=[text for text, some in used if some])
        if column.rare and (own[:, -1] & ~kept).any():
            texts = pooled.reindex(columns=[column.name])[column.name]
            rare = _still_rare(column, texts[own[:, -1] & kept], texts[own[:, -1] & ~kept])
            column = replace(column, rare=rare)
        columns.append(column)
    return _with_columns(encoder, columns, features[kept])


def _still_rare(column: CategoryColumn, kept: pd.Series, gone: pd.Series) -> list[str]:
    """A model from before format 4 does not know which rare category each row has."""
    doubted = set(column.rare if gone.isna().any() or kept.empty else gone) - set(kept)
    if kept.isna().any() and doubted:
        report(
            f"This model was stored without each row's rare category in column {column.name!r}. "
            f"To forget the removed ones, it forgets {len(doubted):,} names, which now count as "
            "unseen. Train it again to bring back the others."
        )
    return [text for text in column.rare if text not in doubted] or [POOLED] * (not kept.empty)


def _with_columns(
    encoder: TableEncoder, used: list[Used], features: Matrix
) -> tuple[TableEncoder, Matrix]:
    if used == encoder.used:
        return encoder, features
    named = {column.name: column for column in used}
    revised = replace(encoder, columns=[named.get(c.name, c) for c in encoder.columns])
    places = {key: place for place, key in enumerate(_feature_keys(encoder))}
    sources = np.array([places.get(key, -1) for key in _feature_keys(revised)])
    moved = features.take(sources, axis=1)
    moved[:, sources < 0] = 0
    return revised, moved


def _feature_keys(encoder: TableEncoder) -> list[tuple[str, object]]:
    """A feature is known by its column and its category, or else its place."""
    return [
        (column.name, key)
        for column in encoder.used
        for key in [*getattr(column, "categories", []), 0, 1][: column.width]
    ]
