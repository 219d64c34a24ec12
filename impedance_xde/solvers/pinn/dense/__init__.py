"""Networks of dense layers, which must learn the equation as well as the wall."""
