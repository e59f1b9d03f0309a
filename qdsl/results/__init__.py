"""The way back from samples to the user's variables."""
