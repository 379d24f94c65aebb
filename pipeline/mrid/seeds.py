"""Randomness as a function of what it is for, so that neither a resume nor the number of processes changes it."""

import hashlib

import numpy as np


def stable_hash(*parts: object) -> int:
    """A non-negative 63-bit number that is the same in every process."""
    digest = hashlib.blake2b("\x1f".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def random_for(*purpose: object) -> np.random.Generator:
    return np.random.default_rng(stable_hash(*purpose))
