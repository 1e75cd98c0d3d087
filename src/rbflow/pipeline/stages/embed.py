"""Stage 3: run the CNN over the images. A table that has none keeps its features."""

from dataclasses import replace
from functools import partial

import numpy as np

from rbflow.pipeline.dataset import (
    Dataset,
    ImageDataset,
    features_file,
    read_cells,
    read_encoder,
    write_encoded,
)
from rbflow.pipeline.workspace import Record, Workspace, is_first_worker
from rbflow.pipeline.workspace.params import Params


def run(workspace: Workspace, params: Params) -> Record | None:
    if workspace.kind == "image":
        return _embed_images(workspace, params)
    if (data := Dataset.of(workspace)).waits_for_images:
        return _embed_columns([data, *Dataset.resamples(workspace)], params)
    with workspace.writing("embed") as folder:
        (folder / "none").write_bytes(b"The features of a table are in ../prepare.\n")
    return Record()


def _embed_columns(tables: list[Dataset], params: Params) -> Record | None:
    """The columns of images learn as the others did in `prepare`, on the same folds."""
    from rbflow.data.images.embedding import frozen_cnn

    workspace, device = tables[0].workspace, params.compute.device
    settings = params.located_embed(workspace.locate)
    embedder = partial(frozen_cnn, settings=settings, cache=workspace.cache, device=device)
    found = []
    for data in (replace(data, as_prepared=True) for data in tables):
        encoder, cells = read_encoder(data.folder, params), read_cells(data.folder)
        for name in data.about["images"]:
            cells[name] = [path and workspace.locate(path).as_posix() for path in cells[name]]
        features, lesson = data.features("train"), data.targets.lesson
        encoder, cells, features = encoder.learn(cells, features, **lesson, embedder=embedder)
        test = data.test_rows()
        assert test is not None
        test.attrs["cache"] = workspace.cache
        found.append((encoder, cells, features, encoder.transform(test)))
    if not is_first_worker():
        return None
    with workspace.writing("embed") as folder:
        for data, (encoder, cells, train, test) in zip(tables, found, strict=True):
            (own := folder / data.embedded.name).mkdir()
            write_encoded(own, encoder, cells, train=train, test=test)
    for column in (column for column in found[0][0].used if column.names_files):
        print(f"{column.name} is {column.detail}")
    return Record()


def _embed_images(workspace: Workspace, params: Params) -> Record | None:
    from rbflow.data.images.embedding import encode_images, fit_encoder

    data = ImageDataset(workspace.output_of("prepare"), workspace)
    settings = params.located_embed(workspace.locate)
    encoder, train = fit_encoder(
        data.images("train"),
        settings,
        seed=params.seed,
        device=params.compute.device,
        high_rate=params.finetune.high_rate,
    )
    test = encode_images(encoder, data.images("test"))
    if not is_first_worker():
        return None
    with workspace.writing("embed") as folder:
        encoder.save(folder)
        np.save(features_file(folder, "train"), train)
        np.save(features_file(folder, "test"), test)
    plan = encoder.blueprint
    print(f"{plan.name} at {plan.size} pixels gives {encoder.n_features:,} features an image")
    return Record(choices=encoder.choices)
