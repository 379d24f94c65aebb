"""One reader for every image format, the packed store, and transforms."""
