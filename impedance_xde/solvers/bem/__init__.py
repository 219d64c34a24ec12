"""Galerkin boundary elements (Sauter and Schwab, Boundary Element Methods, 2011), in two formulations.

The modules here discretise the chamber's wall alone, which is perfectly conducting or has a surface
impedance. The package `regions` discretises every interface between materials. Lengths are in units of d, the
distance from the beam to the wall. Each panel is parametrised by t from 0 to 1.

| Module | Purpose |
|---|---|
| `solver` | The equation for the image current, its error estimate and the refinement. Start here |
| `operators`, `surface_impedance` | The integral operators, and the equations of a surface impedance |
| `mesh`, `near_field` | Assembly of Galerkin matrices, and quadrature for (nearly) singular pairs |
| `panel_images` | The reduction of the matrices by mirror symmetry |
| `shape_functions`, `tolerance` | Continuous polynomials and the allowed errors, for both formulations |
"""
