"""The forms of atoms. To add one, write its file and list it here."""

from qdsl.lowerings.atoms.base import AtomLowering
from qdsl.lowerings.atoms.few_bits import FewBits, ThreeBits
from qdsl.lowerings.atoms.levels import Levels
from qdsl.lowerings.atoms.maximum import Maximum
from qdsl.lowerings.atoms.multilinear import Indexed, Multilinear
from qdsl.lowerings.atoms.penalised import Midpoint, Pinned, Value, Wolfe
from qdsl.lowerings.atoms.quotients import Nonzero, Quotient, Switch, Threshold
from qdsl.lowerings.atoms.smooth import CappedSquare, HuberDual
from qdsl.lowerings.atoms.split import Split
from qdsl.lowerings.atoms.square import Square

LOWERINGS: list[AtomLowering] = [
    Levels(),
    Square(),
    Maximum(),
    FewBits(),
    ThreeBits(),
    HuberDual(),
    CappedSquare(),
    Wolfe(),
    Split(),
    Midpoint(),
    Value(),
    Pinned(),
    Multilinear(),
    Switch(),
    Threshold(),
    Nonzero(),
    Quotient(),
    Indexed(),
]
