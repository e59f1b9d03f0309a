"""What a machine's precision does to a model, and rounding that keeps a model sound."""
