"""Models out to other tools, and theirs in."""
