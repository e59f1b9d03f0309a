"""What users write: variables, array expressions and conditions, recorded as a graph."""
