"""General numerical methods: quadrature, interpolation, linear algebra, Fourier integrals and poles."""
