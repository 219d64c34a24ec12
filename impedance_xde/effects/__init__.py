"""What a machine's impedance does to a fill. Start at `effects.py`; docs/stability.md has the formulas."""
