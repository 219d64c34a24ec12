"""Electromagnetic constants of vacuum, in SI units."""

from scipy import constants

LIGHT_SPEED: float = constants.c
MU_0: float = constants.mu_0
Z_0 = MU_0 * LIGHT_SPEED
EPSILON_0 = 1 / (Z_0 * LIGHT_SPEED)
