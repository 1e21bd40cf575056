"""Type aliases for the arrays that cross module boundaries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
