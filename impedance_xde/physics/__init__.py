"""Beam profiles, materials, cross-sections, and the dimensionless field problem that combines them."""
