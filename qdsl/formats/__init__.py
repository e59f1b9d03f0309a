"""Files: saved models, and qbsolv's text."""
