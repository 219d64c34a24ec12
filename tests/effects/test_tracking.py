"""Growth rates, the mode-coupling threshold and the bunch length, against macroparticle tracking in Xsuite.

Xsuite applies the wake once a turn, whereas impxde spreads it around the ring. At these synchrotron tunes
and growth rates, that and the slicing make a difference of 1 to 2%. The seed changes it by under 0.5%.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

pytest.importorskip("xtrack")
pytest.importorskip("xwakes")

from benchmarks.tracking import (
    Ring,
    compute_effects,
    create_particles,
    track_turns,
    track_vertical_growth_rate,
)

SEED = 1
BROADBAND = Ring(component="dipolar_y", shunt_impedance=1e7, frequency=2e8, quality=1, intensity=4e11)
SLOW_BEAM = replace(BROADBAND, gamma=1.2, slip_factor=-0.6, shunt_impedance=1.5e5, frequency=1.1e8)


@pytest.mark.parametrize(
    ("ring", "azimuthal_number", "turn_count"),
    [
        pytest.param(replace(BROADBAND, chromaticity=-3), 0, 600, id="above transition"),
        pytest.param(replace(SLOW_BEAM, chromaticity=90), 0, 800, id="below transition"),
        pytest.param(
            replace(BROADBAND, chromaticity=4, frequency=1e8, intensity=1e12), -1, 1500, id="mode -1"
        ),
    ],
)
def test_head_tail_growth_rate_matches_tracking(ring, azimuthal_number, turn_count):
    effects = compute_effects(ring)
    tracked = track_vertical_growth_rate(ring, turn_count, particle_count=4096, slice_count=100, seed=SEED)
    assert effects["fastest_mode_y_azimuthal_number"] == azimuthal_number
    assert effects["growth_rate_y_per_s"] == pytest.approx(tracked, rel=0.02)


def test_tracked_bunch_becomes_unstable_at_mode_coupling_threshold():
    threshold = compute_effects(BROADBAND)["mode_coupling_intensity_y"]
    below, above = (
        track_vertical_growth_rate(
            replace(BROADBAND, intensity=factor * threshold),
            1200,
            particle_count=4096,
            slice_count=100,
            seed=SEED,
        )
        for factor in (0.97, 1.03)
    )
    threshold_growth_rate = 0.01 * 2 * np.pi * BROADBAND.revolution_frequency * BROADBAND.synchrotron_tune
    assert below < threshold_growth_rate < above


def test_growth_rate_of_unequal_train_matches_tracking():
    """The wake decays by exp(-2.5) in a turn, so the growth rate depends on the pattern."""
    train = Ring(
        component="dipolar_y",
        shunt_impedance=1e8,
        frequency=40.3e6,
        quality=100,
        intensity=1.5e12,
        chromaticity=1,
        pattern=(2, 1.5, 0.5, 0.5, 0.5, 0, 0, 0),
    )
    tracked = track_vertical_growth_rate(
        train, 1000, particle_count=1024, slice_count=40, wake_turn_count=4, seed=SEED
    )
    assert compute_effects(train)["growth_rate_y_per_s"] == pytest.approx(tracked, rel=0.02)
    equal_train = replace(train, pattern=(1, 1, 1, 1, 1, 0, 0, 0))
    assert compute_effects(equal_train)["growth_rate_y_per_s"] > 1.1 * tracked


def track_longitudinal_growth_rate(ring, particle_count=2048):
    """Return the largest growth rate in 1/s of an affine map that is fitted to the bunches' centroids."""
    particles = create_particles(ring, particle_count, SEED)
    turns = track_turns(ring, particles, slice_count=200, wake_turn_count=5)

    def compute_centroids(coordinate):
        return coordinate.reshape(-1, particle_count).mean(axis=1)

    # An ideal feedback moves each bunch to its synchronous phase.
    for _ in islice(turns, 100):
        particles.pzeta = particles.pzeta - 0.2 * compute_centroids(particles.pzeta).repeat(particle_count)
    offsets = np.random.default_rng(SEED).normal(size=np.count_nonzero(ring.pattern))
    particles.zeta += 0.02 * ring.bunch_length * offsets.repeat(particle_count)
    # The constant coordinate absorbs the synchronous phases.
    states = np.array(
        [
            [*compute_centroids(particles.zeta), *compute_centroids(particles.pzeta) * ring.beta_z, 1]
            for _ in islice(turns, 20, 700)
        ]
    )
    lag = 20  # The number of turns that `transfer_matrix` spans.
    transfer_matrix, *_ = np.linalg.lstsq(states[:-lag], states[lag:])
    return np.log(abs(np.linalg.eigvals(transfer_matrix)).max()) / lag * ring.revolution_frequency


@pytest.mark.parametrize(
    ("pattern", "intensity"),
    [
        pytest.param((1, 1, 1, 1), 1.5e12, id="full ring"),
        pytest.param((1, 1, 1, 0), 2.4e12, id="gap"),
    ],
)
def test_longitudinal_coupled_bunch_growth_rate_matches_tracking(pattern, intensity):
    ring = Ring(
        component="longitudinal",
        shunt_impedance=1e8,
        frequency=13 * BROADBAND.revolution_frequency,
        quality=20,
        intensity=intensity,
        bunch_length=0.5,
        synchrotron_tune=0.04,
        pattern=pattern,
    )
    tracked = track_longitudinal_growth_rate(ring)
    assert compute_effects(ring)["growth_rate_z_per_s"] == pytest.approx(tracked, rel=0.03)


def test_haissinski_bunch_length_matches_tracking_with_damping_and_excitation():
    ring = Ring(component="longitudinal", shunt_impedance=1e5, frequency=3e8, quality=1, intensity=5e12)
    particle_count, damping_per_turn = 16384, 0.04
    particles = create_particles(ring, particle_count, SEED)
    particles._init_random_number_generator(np.random.SeedSequence(SEED).generate_state(particle_count))
    momentum_spread = ring.bunch_length / ring.beta_z
    turns = track_turns(
        ring,
        particles,
        slice_count=200,
        damping_rate_pzeta=damping_per_turn,
        gauss_noise_ampl_pzeta=momentum_spread * np.sqrt(1 - (1 - damping_per_turn) ** 2),
    )
    lengths, spreads = np.transpose(
        [(particles.zeta.std(), particles.pzeta.std()) for _ in islice(turns, 200, 1000)]
    )
    # Haïssinski's equation holds only while the momentum spread is that at zero current.
    assert spreads.mean() == pytest.approx(momentum_spread, rel=0.01)
    lengthening = compute_effects(ring)["equilibrium_bunch_length_m"] - ring.bunch_length
    assert lengthening == pytest.approx(lengths.mean() - ring.bunch_length, rel=0.03)
