"""Data types for impedances, wakes and spectra, which carry their errors through sums and products."""
