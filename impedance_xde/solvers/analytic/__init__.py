"""Separation of variables: round pipes and parallel plates with layers, and perfectly conducting rectangles.

Lengths are in units of d, the distance from the beam to the wall, and the beam is at the origin.
"""
