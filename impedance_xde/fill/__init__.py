"""The bunches in a ring (`fill`), and sums of an impedance over their spectral lines (`lines`)."""
