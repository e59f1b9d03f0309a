"""What a compiled model can be written as."""
