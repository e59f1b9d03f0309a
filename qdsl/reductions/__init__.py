"""Rewrites of a problem into a smaller or easier one, each with its way back."""
