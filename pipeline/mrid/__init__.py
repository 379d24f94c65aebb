"""MRID: compare a chest X-ray with the previous one and report what changed."""
