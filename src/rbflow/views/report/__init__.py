"""The pictures and the HTML page that describe an experiment."""
