"""The forms in which atoms, conditions and products become terms. ``pipeline`` runs them."""
