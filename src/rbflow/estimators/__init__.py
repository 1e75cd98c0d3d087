"""The scikit-learn estimators: they take arguments and call the layers below."""
