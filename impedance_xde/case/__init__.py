"""The validated, frozen description of a calculation, and the readers of its files."""
