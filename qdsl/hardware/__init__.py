"""Machines, embeddings and quantisation."""
