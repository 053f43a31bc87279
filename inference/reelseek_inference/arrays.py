"""The arrays that cross the models' boundary: their names, and the form of audio."""

import numpy as np
from numpy.typing import NDArray

RATE = 16_000
WINDOW = 30 * RATE
"""The most samples that Whisper takes at once."""

type Floats = NDArray[np.float32]
type Pixels = NDArray[np.uint8]
