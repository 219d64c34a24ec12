"""Networks of units that solve the equation exactly, so that only the wall is left to be learnt."""
