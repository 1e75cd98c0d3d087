"""All use of MLflow."""
