"""The phantom: drawn films and written reports of invented patients, in MIMIC's layout."""
