import numpy as np
import pytest
from scipy.io import savemat


@pytest.fixture
def write_map(tmp_path):
    """Write a `ts` file. `marks` are pairs of a fiducial's type and its frame, counted from one."""

    def write_ts_file(name, potentials, marks=(), **fields):
        ts = {"potvals": potentials, "samplefrequency": 1000, **fields}
        if marks:
            ts["fids"] = np.array(list(marks), dtype=[("type", object), ("value", object)])
        savemat(tmp_path / name, {"ts": {key: value for key, value in ts.items() if value is not None}})
        return tmp_path / name

    return write_ts_file


@pytest.fixture(scope="session")
def exact_eigenmaps():
    """Return a direct implementation of the paper's three steps."""
    from scipy.spatial.distance import pdist, squareform

    def compute_coordinates(points, count=3, sigma=None):
        distances = pdist(np.asarray(points, np.float64))
        weights = np.exp(-(squareform(distances) ** 2) / (sigma or distances.mean()) ** 2)
        return np.linalg.svd(weights / weights.sum(axis=0)[:, None])[2][1 : count + 1].T

    return compute_coordinates
