"""Each part of H as a worked example: the passes' formulas with its own numbers."""
