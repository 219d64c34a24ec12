"""Wakes from impedances: Z = ∫ W exp(-jωt) dt longitudinally, and j times that transversely.

`spectrum_sampling` chooses the frequencies that some times need, with `pole_search` for narrow resonances.
`transform` turns the resulting `Spectrum` into a wake, and `slices` into the tables of tracking codes.
"""
