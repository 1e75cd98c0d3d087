"""What an answer is made of: words, tables and charts, as plain data."""
