"""Temporal reversal (paper section 5.3): decomposition, inversion and verification."""
