"""Readers of the files that a case names: tables of vertices, drawings and lattice tables."""
