"""The report's first screen, in plain sentences."""

from typing import Any

import numpy as np

from rbflow.comparison.scorers import MEASURES, SIGNIFICANCE, Predictions
from rbflow.comparison.scores import mcnemar
from rbflow.inspection.display.wording import count, fact, listed, percent, shorten
from rbflow.views.report.results import Results
from rbflow.views.report.sections import comparison, record, timeline
from rbflow.views.report.sections.confusion import commonest_mistakes
from rbflow.views.report.sections.thresholds import saving
from rbflow.views.report.wording import glossary, than

_PHRASES = {"win": "better than", "loss": "worse than", "tie": "about as well as"}


def title(results: Results) -> str:
    """How good the model is, beside a guess."""
    own, noun, y = results.metrics["rbf"], results.noun, results.y
    if not results.labels:
        return _title_of_numbers(results)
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


def _title_of_numbers(results: Results) -> str:
    own, (name, guessed) = results.metrics["rbf"], results.plain_guess
    error, plain = own[results.measure], results.scorer.error(guessed)
    if results.level:
        return (
            f"The model predicts a value that {results.target} should stay under for "
            f"{100 * results.level:g}% of {results.noun}s. In the test, it did for "
            f"{percent(own['coverage'], 0)}."
        )
    if results.measure == "rmse":
        return (
            f"The model predicts {results.target} with a typical error (RMSE) of "
            f"{results.error(error)}. Always guessing {name} gives {results.error(plain)}."
        )
    return (
        f"The model predicts {results.target}, and its error ({MEASURES[results.measure]}) is "
        f"{than(error, plain)} that of always guessing {name}."
    )


def questions(results: Results, drives: str, weak: str) -> dict[str, str]:
    """Each question that has an answer. `drives` and `weak` are sentences, or empty."""
    found = {"What does it predict?": _task(results), "How was it tested?": record.tested(results)}
    if results.labels:
        found["How often is it right?"] = _accuracy(results)
        found["Which mistakes does it make?"] = f"{_confusions(results)} {weak}".strip()
        found[f"What do your {results.stakes} save?"] = _saved(results)
    else:
        found["How close is it?"] = _closeness(results)
        found["Which mistakes does it make?"] = f"{_misses(results)} {weak}".strip()
    found[f"Does it beat a {results.guess_name}?"] = timeline.verdict(results)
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
    y, own, key = results.y, results.metrics["rbf"], results.measure
    predicted, (name, guessed) = results.predictions["rbf"], results.plain_guess
    plain, written = results.scorer.error(guessed), results.error
    text = (
        f"Its error ({MEASURES[key]}) is {written(own[key])}, against {written(plain)} for {name}."
    )
    if own.get(f"{key}_low"):
        ends = f"{written(own[f'{key}_low'])} to {written(own[f'{key}_high'])}"
        text += f" On new {results.noun}s like these, expect {ends}."
    test = results.scorer.leads(Predictions(predicted), Predictions(guessed))
    if test["rbf_lead"] <= 0 or test["p_value"] >= SIGNIFICANCE:
        text += f" It is not clearly better than always guessing {name}."
    if key == "rmse":
        half, most = map(results.amount, np.quantile(np.abs(predicted - y), [0.5, 0.9]))
        text += f" Half of its predictions are within {half}, and nine in ten within {most}."
    return text


def _misses(results: Results) -> str:
    y, predicted, amount = results.y, results.predictions["rbf"], results.amount
    own, errors = results.metrics["rbf"], predicted - y
    if results.level:
        return (
            f"The truth lies above the prediction for {percent(1 - own['coverage'])} of the test "
            f"{results.noun}s (likely {percent(1 - own['coverage_high'], 0)} to "
            f"{percent(1 - own['coverage_low'], 0)}), and should for "
            f"{100 - 100 * results.level:g}%."
        )
    if results.measure != "rmse":
        return (
            f"It expects a total of {fact(predicted.sum())}, and there was {fact(1.0 * y.sum())}."
        )
    text = f"It is too high for {percent(np.mean(errors > 0), 0)} of the test {results.noun}s."
    if len(errors) < 50:
        return text
    low, *_, high = np.array_split(np.square(errors)[np.argsort(predicted)], 5)
    return (
        f"{text} Its error is {amount(low.mean() ** 0.5)} in the lowest fifth of its "
        f"predictions, and {amount(high.mean() ** 0.5)} in the highest."
    )


def _alternatives(results: Results) -> str:
    if not (duels := comparison.duels(results)):
        return ""
    measure, own = duels[0].measure, results.metrics["rbf"]
    written: Any = {"accuracy": percent, "cost": fact}.get(measure, results.error)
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
    words = {"cost": "a cost", "accuracy": "an accuracy"}.get(measure, f"an error ({measure})")
    score = own["cost" if measure == "cost" else results.measure]
    rows = results.model.summary.support.sum()
    sampled = [
        f" {d.name[0].upper()}{d.name[1:]} was trained on a sample of "
        f"{count(d.training_rows, results.noun)}."
        for d in duels
        if d.training_rows and d.training_rows < rows
    ]
    return (
        f"{answer or 'None that was tried.'} With {words} of "
        f"{written(score)}, it does {listed(clauses, ', and ')}.{''.join(sampled)} "
        f"{glossary(results.metrics, bool(results.labels))}"
    ).strip()
