"""The table of rows: its labels, how its rows are related, and every split of it."""
