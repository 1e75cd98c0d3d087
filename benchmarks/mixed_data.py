"""Tables of numbers, categories and missing values together, and their 70/30 splits."""

from pathlib import Path

import numpy as np
from tables_data import Split

from rbflow.data.splits import split_rows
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
SEEDS = (0, 1, 2)


def split(name: str, data: Path, seed: int) -> Split:
    """Stratified for classes, and at random for numbers."""
    file, column = (CLASSES | NUMBERS)[name]
    frame, target = read_labelled(data / file, column)
    X = frame.drop(columns=[target, "customerID"], errors="ignore")
    y = frame[target].to_numpy(float if name in NUMBERS else object)
    train, test = split_rows(np.zeros(len(y)) if name in NUMBERS else y, seed=seed)
    return Split(X.iloc[train], y[train], X.iloc[test], y[test], seed)
