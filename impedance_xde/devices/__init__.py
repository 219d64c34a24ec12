"""What stands in a machine. `device` defines the interface, and `request` what a study asks of it.

`pipe/` solves uniform pipes. `resonators` and `impedance_table` are lumped devices, which need no solver.
"""
