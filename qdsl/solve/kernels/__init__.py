"""The Numba kernels and the arrays that they read. Editing any file here compiles them anew."""
