"""Users' tables and dates, read as they were saved, and CSV files that are safe in a spreadsheet."""
