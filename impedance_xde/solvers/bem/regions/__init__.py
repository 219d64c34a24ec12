"""Boundary elements on every interface between media, for the fields inside the materials.

| Module | Purpose |
|---|---|
| `equations` | The four boundary integral equations of one medium. Start here |
| `boundary`, `potentials` | Their integral operators, for any complex wavenumber |
| `mesh`, `unknowns` | The panels on the interfaces, and the polynomials on them |
| `mirror_frame` | The mirror symmetries that reduce the mesh to a half or a quarter |
| `penetration` | The interfaces that the field reaches at a frequency, and the waves along them |
| `system` | The coupled equations of all media, solved with an error estimate for each panel |
| `absorption` | The power that each material absorbs, and its distribution along the wall |
| `solver` | Adaptive refinement until the tolerance is met |
"""
