"""3D projection and lasso hit testing."""

import numpy as np

from ecgwin.core.array_types import FloatArray, Mask

DEFAULT_VIEW_ANGLES, DEFAULT_HEART_ANGLES = (0.6, 0.4), (0.0, 0.2)
RADIANS_PER_PX = 0.008


def rotate_angles(angles: tuple[float, float], right_px: float, down_px: float) -> tuple[float, float]:
    """Return the azimuth and elevation after a drag."""
    return angles[0] + right_px * RADIANS_PER_PX, angles[1] + down_px * RADIANS_PER_PX


def compute_screen_axes(azimuth: float, elevation: float) -> FloatArray:
    """Return the screen's right, up and toward-viewer vectors as rows. z is up at zero `elevation`."""
    right = np.array([np.cos(azimuth), -np.sin(azimuth), 0])
    away = np.array([np.sin(azimuth), np.cos(azimuth), 0])
    z = np.array([0, 0, 1])
    return np.array(
        [right, np.cos(elevation) * z + np.sin(elevation) * away, np.sin(elevation) * z - np.cos(elevation) * away]
    )


def find_points_in_polygon(positions: FloatArray, polygon: FloatArray) -> Mask:
    """Return a mask of the `positions`, of shape (2, n), that lie inside `polygon`."""
    in_bounds = ((positions >= polygon.min(axis=0)[:, None]) & (positions <= polygon.max(axis=0)[:, None])).all(axis=0)
    x, y = positions[:, in_bounds]
    odd = np.zeros(len(x), bool)
    for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, 1, axis=0), strict=True):
        crossing = np.flatnonzero((y0 > y) != (y1 > y))
        odd[crossing] ^= (x[crossing] - x0) < (x1 - x0) * (y[crossing] - y0) / (y1 - y0)
    in_bounds[in_bounds] = odd
    within: Mask = in_bounds
    return within
