"""The five objectives of section 4, one to a file."""
