"""Sources, table and image reading, encoding and splits."""
