"""Adaptive sampling over frequency, energy and design parameters: what to solve, and what to interpolate."""
