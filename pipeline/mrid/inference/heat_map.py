import numpy as np
from mrid.inference.attention import as_grid
from mrid.inference.prediction import Reading

METHOD = "provisional"


def heat_map(reading: Reading) -> np.ndarray:
    same = reading.predictor.see([reading.features[0]], [reading.features[0]])
    return as_grid(reading, (reading.visual - same)[0].norm(dim=-1))
