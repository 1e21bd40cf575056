"""Simulated torso maps of a ventricle paced at several sites: an illustration, not a model of any patient.

A wavefront leaves the site and spreads through a cup-shaped wall. Each piece of wall is a dipole along the
front while the front passes it, and the electrodes lie on an elliptic cylinder in a uniform medium.
"""

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.recording import Lead, Recording
from ecgwin.explore.electrode_maps import Fiducials, Surface
from ecgwin.explore.sources import Source

RATE_HZ = 1000.0
BEAT_S, PACE_S, BEAT_COUNT = 0.3, 0.05, 4
SPEED_MM_PER_S = 700.0
SLOWNESS = np.array([[1.1, 0.15, 0.25], [0.15, 0.8, -0.2], [0.25, -0.2, 1.0]])
"""Anisotropic slowness tensor that models fiber orientation."""
FRONT_S = 0.006
NOISE_MV = 0.015
RING_COUNT, SPOKE_COUNT = 10, 20
REGIONS = {"Anterior": 0.0, "Lateral": 0.25, "Inferior": 0.5, "Septal": 0.75}
"""Azimuth of each wall around the long axis, in revolutions."""
SITES_PER_REGION = 4


def build_ventricle() -> Surface:
    """Return the simulated chamber, in millimeters."""
    height, azimuth = np.meshgrid(np.linspace(0.02, 1, RING_COUNT), np.arange(SPOKE_COUNT) / SPOKE_COUNT, indexing="ij")
    node = np.arange((RING_COUNT - 1) * SPOKE_COUNT)
    next_node = node - node % SPOKE_COUNT + (node + 1) % SPOKE_COUNT
    triangles = [(node, next_node, node + SPOKE_COUNT), (next_node, next_node + SPOKE_COUNT, node + SPOKE_COUNT)]
    return Surface(_compute_wall_points(height.ravel(), azimuth.ravel()), np.hstack(triangles).T)


def simulate_pacing_sites() -> list[tuple[str, Source]]:
    """Return 120-electrode recordings of four sites in each of four walls, each with its wall's name."""
    rng = np.random.default_rng(0)
    members = []
    for region, azimuth in REGIONS.items():
        heights = np.linspace(0.4, 0.8, SITES_PER_REGION)
        sites = _compute_wall_points(heights, azimuth + rng.uniform(-0.04, 0.04, SITES_PER_REGION))
        for number, site in enumerate(sites, 1):
            members.append((region, _simulate_paced_source(f"Simulated {region.lower()} site {number}", site, rng)))
    return members


def _simulate_paced_source(name: str, site: FloatArray, rng: np.random.Generator) -> Source:
    surface = build_ventricle()
    corners = surface.nodes[surface.triangles]
    centers = corners.mean(axis=1)
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    scaled_offsets = (centers - site) @ SLOWNESS
    paths_mm = np.linalg.norm(scaled_offsets, axis=1)
    dipoles = scaled_offsets @ SLOWNESS * (areas / paths_mm)[:, None]
    offsets = _compute_electrode_positions()[:, None] - centers
    transfer = (offsets * dipoles).sum(axis=2) / np.linalg.norm(offsets, axis=2) ** 3
    times_s = np.arange(round(BEAT_S * RATE_HZ)) / RATE_HZ
    beats, fiducials = [], []
    for beat in range(BEAT_COUNT):
        arrival_s = PACE_S + paths_mm / (SPEED_MM_PER_S * rng.normal(1, 0.01))
        beats.append(8 * transfer @ np.exp(-(((times_s - arrival_s[:, None]) / FRONT_S) ** 2)))
        fiducials.append(Fiducials(beat * BEAT_S + PACE_S, beat * BEAT_S + arrival_s.max() + 2 * FRONT_S))
    potentials = rng.normal(np.hstack(beats), NOISE_MV).astype(np.float32)
    leads = tuple(Lead(str(number), RATE_HZ, row) for number, row in enumerate(potentials, 1))
    return Source(
        name, Recording(leads), name, name, fiducials=tuple(fiducials), is_map=True, simulated=True, site=site
    )


def _compute_wall_points(height: FloatArray, azimuth: FloatArray) -> FloatArray:
    """Return points on the wall in mm. `height` runs from 0 at the apex to 1 at the base."""
    radius_mm, angle = 30 * np.sin(height * np.pi / 2), 2 * np.pi * azimuth
    depth_mm = 30 - 70 * np.cos(height * np.pi / 2)
    return np.column_stack([radius_mm * np.sin(angle), -radius_mm * np.cos(angle), depth_mm])


def _compute_electrode_positions() -> FloatArray:
    """Return 15 strips of 8 around a torso whose heart lies forward and to the left."""
    angle, z = np.meshgrid(np.arange(15) * 2 * np.pi / 15, np.linspace(-140, 140, 8))
    return np.column_stack([140 * np.sin(angle).ravel() - 8, 10 - 115 * np.cos(angle).ravel(), z.ravel()])
