"""Findings as an output, which the paper lacks: heads on the image encoder, and the states that they predict."""
