# fetch -> prepare -> embed -> cluster -> train -> evaluate -> report
#                       \----> baselines ------------/
#
# A stage's stamp holds a hash of its code, so an upgrade of rbflow makes the right stages stale.
# Its record holds durations for MLflow, which is why no stage depends on one.
# `persist` keeps the last good model and reports when a stage fails.

stages:
  fetch:
    desc: Find or download the data, and note its hash.
    cmd: rbflow fetch
    always_changed: true
    outs:
      - data/stages/fetch
      - data/stages/stamps

  prepare:
    desc: Split the rows, then encode the columns.
    cmd: rbflow prepare
    deps:
      - data/stages/stamps/prepare.json
      - data/stages/fetch
    params: [seed, data, prepare, cross_validation]
    outs:
      - data/stages/prepare
      - data/stages/resamples
      - data/stages/records/prepare.json

  embed:
    desc: Run the CNN over the images.
    cmd: rbflow embed
    deps:
      - data/stages/stamps/embed.json
      - data/stages/prepare
    params: [seed, embed, compute]
    outs:
      - data/stages/embed
      - data/stages/records/embed.json

  cluster:
    desc: Place candidate centers with k-means.
    cmd: rbflow cluster
    deps:
      - data/stages/stamps/cluster.json
      - data/stages/prepare
      - data/stages/embed
    params: [seed, cluster, compute]
    outs:
      - data/stages/cluster
      - data/stages/records/cluster.json

  train:
    desc: Choose a recipe, and fit the RBF network.
    cmd: rbflow train
    deps:
      - data/stages/stamps/train.json
      - data/stages/prepare
      - data/stages/embed
      - data/stages/cluster
    params: [seed, cluster, train, finetune, compute]
    outs:
      - models/rbf: {persist: true}
      - data/stages/records/train.json

  baselines:
    desc: Tune SVM, KNN, MLP, gradient boosting and a linear model.
    cmd: rbflow baselines
    deps:
      - data/stages/stamps/baselines.json
      - data/stages/prepare
      - data/stages/resamples
      - data/stages/embed
    params: [seed, baselines, finetune]
    outs:
      - data/stages/baselines
      - data/stages/records/baselines.json

  evaluate:
    desc: Score every model on the test rows.
    cmd: rbflow evaluate
    deps:
      - data/stages/stamps/evaluate.json
      - data/stages/prepare
      - data/stages/resamples
      - data/stages/embed
      - data/stages/baselines
      - models/rbf
    params: [seed, cluster, train, cross_validation]
    outs:
      - data/stages/evaluate
      - data/stages/records/evaluate.json
      - reports/metrics.json: {cache: false, persist: true}
      - reports/plots: {persist: true}
    metrics:
      - reports/summary.json: {cache: false, persist: true}

  report:
    desc: Write the page, and log the experiment to MLflow.
    cmd: rbflow report
    deps:
      - data/stages/stamps/report.json
      - data/stages/fetch
      - data/stages/prepare
      - data/stages/baselines
      - data/stages/evaluate
      - models/rbf
    params:
      - params.yaml:
    outs:
      - reports/index.html: {persist: true}
      - reports/figures: {persist: true}

plots:
  - Main score:
      template: bar_horizontal
      x: score
      y: {reports/plots/comparison.json: model}
  - Confusion:
      template: confusion
      x: predicted
      y: {reports/plots/confusion.json: actual}
  - Loss:
      x: epoch
      y: {reports/plots/loss.json: [loss, validation_loss]}
      y_label: loss
  - reports/figures
