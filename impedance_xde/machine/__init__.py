"""An accelerator: its optics, the segments of its lattice, and the placements of devices on them."""
