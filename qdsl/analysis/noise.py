"""How much of a computed figure may be float64's rounding and nothing more."""

SAME_RATIO = 1e-12  # two results of a long calculation this near in ratio are equal
RESIDUE = 1e-14  # of the sizes of a few terms: what is left of them where they cancel
