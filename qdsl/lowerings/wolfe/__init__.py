"""The symbolic passes of Sato et al., arXiv:1811.03829, by the paper's own names."""
