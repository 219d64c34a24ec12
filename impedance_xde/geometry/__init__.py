"""Plane geometry: outlines of lines and elliptic arcs, their offset curves, and the standard shapes."""
