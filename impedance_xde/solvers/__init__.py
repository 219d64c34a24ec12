"""The solvers of a `Problem`. `protocol` defines their interface, and `methods` selects one."""
