"""The five objectives of section 4, one to a file, and IRM's optional swapped negatives."""
