"""The public tables, by their files in the data folder, split for training and testing."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks.run import Run
from rbflow.data.tables import read_labelled

CLASSES = {
    "adult": ("as-published/adult.data", "Label"),
    "attrition": ("mixed/attrition.csv", "Attrition"),
    "cells": ("mixed/cells.csv", "class"),
    "credit_data": ("mixed/credit_data.csv", "Status"),
    "email": ("mixed/email.csv", "spam"),
    "hpc_data": ("mixed/hpc_data.csv", "class"),
    "mlc_churn": ("mixed/mlc_churn.csv", "churn"),
    "Telco": ("as-published/WA_Fn-UseC_-Telco-Customer-Churn.csv", "Churn"),
}
NUMBERS = {
    "ames": ("mixed/ames.csv", "Sale_Price"),
    "car_prices": ("mixed/car_prices.csv", "Price"),
    "concrete": ("mixed/concrete.csv", "compressive_strength"),
    "deliveries": ("mixed/deliveries.csv", "time_to_delivery"),
    "diamonds": ("mixed/diamonds.csv", "price"),
    "hotel_rates": ("mixed/hotel_rates.csv", "avg_price_per_room"),
}
BUILTIN = ("iris", "wine", "breast_cancer", "digits")
DENSE = {
    "satellite": ("tables/satellite.csv", "classes"),
    "letter": ("tables/letter.csv", "lettr"),
    "shuttle": ("tables/shuttle.csv", "Class"),
    "pendigits": ("as-published/pendigits.tra", None),
    "Dry Bean": ("as-published/Dry_Bean_Dataset.csv", "Class"),
    "bank": ("as-published/bank-additional.csv", "y"),
}
# Published splits: a count of leading rows to train on, or a test file.
TRAINING_ROWS = {"satellite": 4_435, "letter": 16_000, "shuttle": 43_500}
TEST_FILES = {"pendigits": "as-published/pendigits.tes"}


class Split(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    seed: int


def split(run: Run, name: str, seed: int = 0) -> Split:
    """The published split or, without one, 70/30: stratified for classes."""
    training = TRAINING_ROWS.get(name)
    if name in BUILTIN:
        loaded = getattr(datasets, f"load_{name}")(as_frame=True)
        X, y = loaded.data, loaded.target_names[loaded.target].astype(str).astype(object)
    else:
        file, column = (CLASSES | NUMBERS | DENSE)[name]
        frame, target = read_labelled(run.file(file), column)
        if name in TEST_FILES:
            more, _ = read_labelled(run.file(TEST_FILES[name]), target, like=frame)
            frame, training = pd.concat([frame, more], ignore_index=True), len(frame)
        X = frame.drop(columns=[target, "customerID"], errors="ignore")
        y = frame[target].to_numpy(float if name in NUMBERS else object)
    if training:
        test = np.arange(len(y)) >= training
    else:
        test = sample(np.zeros(len(y)) if name in NUMBERS else y, round(0.3 * len(y)), seed)
    return Split(X[~test], y[~test], X[test], y[test], seed)


def sample(labels: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """A mask of `count` rows, with the same share of each class.

    It uses nothing of rbflow's, so that every version is tested on the same rows.
    """
    codes = pd.factorize(labels)[0]
    order = np.random.default_rng(seed).permutation(len(codes))
    classes = pd.Series(codes[order])
    shares = (classes.groupby(classes).cumcount() + 0.5) / np.bincount(codes)[classes]
    ties = np.random.default_rng(seed).permutation(codes.max() + 1)[classes]
    return np.isin(np.arange(len(codes)), order[np.lexsort((ties, shares))[:count]])
