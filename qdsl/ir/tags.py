"""Enumerations whose members fill the columns of tables."""

from enum import EnumType, IntEnum

import numpy as np


class _TagType(EnumType):
    # NumPy asks an operand's type for several methods that it lacks. Python 3.11 answers each in Python,
    # which takes five times as long as comparing a short column.
    __getattr__ = type.__getattribute__


class Tag(IntEnum, metaclass=_TagType):
    __array_ufunc__ = np.ndarray.__array_ufunc__  # the default, which is quicker found than missed
