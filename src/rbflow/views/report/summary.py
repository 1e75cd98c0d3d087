"""The report's first screen, in plain sentences."""

from typing import Any

import numpy as np

from rbflow.comparison.scores import mcnemar, paired_t_test
from rbflow.inspection.display.wording import count, fact, listed, percent, shorten
from rbflow.views.report.results import Results
from rbflow.views.report.sections import comparison
from rbflow.views.report.sections.confusion import commonest_mistakes
from rbflow.views.report.sections.thresholds import saving
from rbflow.views.report.wording import than

_PHRASES = {"win": "better than", "loss": "worse than", "tie": "about as well as"}


def title(results: Results) -> str:
    """How good the model is, beside a guess."""
    own, noun, y = results.metrics["rbf"], results.noun, results.y
    if not results.labels:
        return (
            f"The model predicts {results.target} to within {results.amount(own['mae'])} on "
            f"average. Always guessing the middle value is off by "
            f"{results.amount(np.abs(y - np.median(y)).mean())}."
        )
    if "cost" in own and (costs := results.model.costs):
        saved = saving(results, costs, results.predictions["rbf"])
        return (
            f"The model predicts {results.target}, and its mistakes cost "
            f"{than(saved.cost, saved.constant)} always answering "
            f"{results.named(saved.constant_code)}."
        )
    return (
        f"The model gets {results.target} right for {percent(own['accuracy'], 0)} of {noun}s. "
        f"Always answering {results.named(int(np.bincount(y).argmax()))} would be right for "
        f"{percent(results.largest_share, 0)}."
    )


def questions(results: Results, drives: str, weak: str) -> dict[str, str]:
    """Each question that has an answer. `drives` and `weak` are sentences, or empty."""
    found = {"What does it predict?": _task(results)}
    if results.labels:
        found["How often is it right?"] = _accuracy(results)
        found["Which mistakes does it make?"] = f"{_confusions(results)} {weak}".strip()
        found[f"What do your {results.stakes} save?"] = _saved(results)
    else:
        found["How close is it?"] = _closeness(results)
        found["Which mistakes does it make?"] = f"{_misses(results)} {weak}".strip()
    found["Would another model do better?"] = _alternatives(results)
    found["What drives it?"] = drives or (
        f"How much each {results.noun} resembles each of "
        f"{count(len(results.model.summary.support), 'prototype')}, which stand for groups of "
        f"similar training {results.noun}s."
    )
    return {question: answer for question, answer in found.items() if answer}


def _task(results: Results) -> str:
    model, n = results.model, len(results.subject.classes)
    kind = "is a number" if not results.labels else f"has {n:,} possible values"
    if 1 < n <= 4:
        kind = "is " + listed([f"“{shorten(label, 40)}”" for label in results.labels[:n]], " or ")
    columns = len(model.encoder.groups)
    inputs = count(columns, "column") if columns else "an image"
    return (
        f"It predicts {results.target}, which {kind}, from {inputs}. It learned from "
        f"{count(int(model.summary.support.sum()), results.noun)}, and was tested on "
        f"{count(len(results.y), 'other')}."
    )


def _accuracy(results: Results) -> str:
    own, y, answers = results.metrics["rbf"], results.y, results.predictions["rbf"]
    code, guessed = int(np.bincount(y).argmax()), results.largest_share
    text = (
        f"On {percent(own['accuracy'])} of the test {results.noun}s. On new ones like them, expect "
        f"{percent(own['accuracy_low'], 0)} to {percent(own['accuracy_high'], 0)}. "
    )
    guess = f"always answering {results.named(code)}"
    if results.model.costs:
        return (
            f"{text}It decides by your {results.stakes}, not for accuracy: its likeliest class is "
            f"right on {percent(np.mean(results.likeliest == y))}, and {guess} on "
            f"{percent(guessed)}."
        )
    p_value = mcnemar(y, answers, np.full(len(y), code), results.units)
    if own["accuracy"] <= guessed or p_value >= 0.05:
        return f"{text}That is not clearly better than {guess}."
    fewer = percent((own["accuracy"] - guessed) / (1 - guessed), 0)
    return f"{text}That is {fewer} fewer mistakes than {guess}."


def _confusions(results: Results) -> str:
    y, answers, name, noun = results.y, results.predictions["rbf"], results.named, results.noun
    if (y == answers).all():
        return f"None on the test {noun}s."
    own, flagged = y == results.positive, answers == results.positive
    if results.binary and 0 < own.mean() < 1:
        return (
            f"Of {count(int(own.sum()), f'{name(results.positive)} {noun}')}, it misses "
            f"{np.sum(own & ~flagged):,} ({percent(np.mean(~flagged[own]), 0)}). Of the other "
            f"{np.sum(~own):,}, it wrongly flags {np.sum(~own & flagged):,} "
            f"({percent(np.mean(flagged[~own]), 0)})."
        )
    pairs = [
        f"{name(truth)} for {name(taken)} ({n:,} of {np.sum(y == truth):,})"
        for truth, taken, n in commonest_mistakes(results, 3)
    ]
    return f"Most often it takes {listed(pairs)}."


def _saved(results: Results) -> str:
    if not (costs := results.model.costs):
        return ""
    saved = saving(results, costs, results.predictions["rbf"])
    return (
        f"Its mistakes cost {fact(saved.cost)} for each {results.noun}. That is "
        f"{than(saved.cost, saved.likeliest)} taking the likeliest class "
        f"({fact(saved.likeliest)}), and {than(saved.cost, saved.constant)} always answering "
        f"{results.named(saved.constant_code)} ({fact(saved.constant)})."
    )


def _closeness(results: Results) -> str:
    y, amount = results.y, results.amount
    errors, guessed = np.abs(results.predictions["rbf"] - y), np.abs(y - np.median(y))
    half, most = np.quantile(errors, [0.5, 0.9])
    text = (
        f"Half of its predictions are within {amount(half)} of the truth, and nine in ten within "
        f"{amount(most)}. The middle value of {results.target} is {amount(np.median(y))}."
    )
    if (own := results.metrics["rbf"]).get("rmse_low"):
        text += (
            f" On new {results.noun}s like them, expect an error (RMSE) of "
            f"{amount(own['rmse_low'])} to {amount(own['rmse_high'])}."
        )
    better = errors.mean() < guessed.mean() and paired_t_test(errors, guessed, results.units) < 0.05
    return (
        text
        if better
        else f"{text} It is not clearly better than always guessing the middle value."
    )


def _misses(results: Results) -> str:
    predicted, amount = results.predictions["rbf"], results.amount
    errors = predicted - results.y
    text = f"It is too high for {percent(np.mean(errors > 0), 0)} of the test {results.noun}s."
    if len(errors) < 50:
        return text
    low, *_, high = np.array_split(np.abs(errors)[np.argsort(predicted)], 5)
    return (
        f"{text} On average it is off by {amount(low.mean())} in the lowest fifth of its "
        f"predictions, and by {amount(high.mean())} in the highest."
    )


def _alternatives(results: Results) -> str:
    if not (duels := comparison.duels(results)):
        return ""
    measure, own = duels[0].measure, results.metrics["rbf"]
    written: Any = {"accuracy": percent, "cost": fact}.get(measure, results.amount)
    outcomes = [duel.outcome if duel.outcome in _PHRASES else "tie" for duel in duels]
    scored = [
        (f"{d.name} ({written(d.score)})", kind) for d, kind in zip(duels, outcomes, strict=True)
    ]
    clauses = [
        f"{phrase} {listed(names)}"
        for outcome, phrase in _PHRASES.items()
        if (names := [name for name, kind in scored if kind == outcome])
    ]
    answer = "Yes." if "loss" in outcomes else "Not clearly." if "tie" in outcomes else ""
    if behind := comparison.behind_guess(results):
        answer = f"{answer} This one {behind}.".strip()
    words = {"RMSE": "an error (RMSE)", "cost": "a cost", "accuracy": "an accuracy"}[measure]
    rows = results.model.summary.support.sum()
    sampled = [
        f" {d.name[0].upper()}{d.name[1:]} was trained on a sample of "
        f"{count(d.training_rows, results.noun)}."
        for d in duels
        if d.training_rows and d.training_rows < rows
    ]
    return (
        f"{answer or 'None that was tried.'} With {words} of "
        f"{written(own[measure.lower()])}, it does {listed(clauses, ', and ')}.{''.join(sampled)}"
    )
