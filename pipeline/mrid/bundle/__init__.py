"""A trained model on disk: its schema, saving and loading, its card, and migrations from older formats."""
