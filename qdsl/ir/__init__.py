"""The program that passes rewrite: numbered symbols, polynomials over them, and their bounds."""
