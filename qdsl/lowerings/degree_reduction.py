"""Bringing every term down to degree two, with a new bit for each product that is shared or needed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qdsl.errors import check_size
from qdsl.ir.arrays import Array, any_by, offsets
from qdsl.ir.origins import Origin
from qdsl.ir.program import Block, Draft, Program, Purpose, Reliance, Rule
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role, Symbols
from qdsl.lowerings.bits import in_bits
from qdsl.lowerings.product_plan import Goal, Monomial, ProductPlan

LABEL = "degree reduction"

_MAX_EXPANDED = 32  # monomials of a curved row whose square is multiplied out
_MIN_PARITY = 4  # a product of fewer spins is cheaper in bits


def reduce_degree(program: Program) -> Program:
    high = (block for block in program.blocks if block.rows.degree + block.squared > 2)
    if not any(_too_high(block, program.symbols).any() for block in high):
        return program
    draft = Draft(replace(program, blocks=()))
    origin = draft.add_origin(Origin("product", LABEL))
    blocks = [part for block in program.blocks for part in _prepared(draft, block, origin)]
    _share_products(draft, blocks, origin)
    return draft.program


def _too_high(block: Block, symbols: Symbols) -> Array:
    allowed = 1 if block.squared else 2
    if block.rows.degree <= allowed:
        return np.zeros(len(block.rows.coef), dtype=bool)
    return np.asarray(block.rows.holding(_is_unknown(symbols)) > allowed)


def _is_unknown(symbols: Symbols) -> Array:
    return np.asarray(symbols.is_number | (symbols.role == Role.VIEW))


def _prepared(draft: Draft, block: Block, origin: int) -> list[Block]:
    """Blocks of equal value whose terms of too high a degree are products of bits."""
    high = _too_high(block, draft.symbols)
    if not high.any():
        return [block]
    low, terms = block.rows.only(~high), block.rows.only(high)
    if block.squared:
        terms = in_bits(draft, terms)
        _check_square(terms, draft.symbols)
        return _multiplied_out(draft, replace(block, rows=low + terms), terms.lengths > 0)
    spins = terms.holding(draft.symbols.is_spin)
    long = (spins >= _MIN_PARITY) & (spins == np.count_nonzero(terms.ids, axis=0))
    parities = _as_parities(draft, replace(block, rows=terms.only(long)), origin)
    return [replace(block, rows=low + in_bits(draft, terms.only(~long))), *parities]


def _check_square(terms: Rows, symbols: Symbols) -> None:
    """Each monomial will be a bit, and the square couples them all."""
    if terms.lengths.max() > _MAX_EXPANDED:
        monomials = replace(terms.without(symbols.is_open), coef=np.ones(len(terms.coef))).merged()
        check_size(float(monomials.lengths.max()) ** 2 / 2, "the square of a long product")


def _multiplied_out(draft: Draft, block: Block, curved: Array) -> list[Block]:
    """The squares that stay squares, and the short ``curved`` ones as plain polynomials."""
    short = np.flatnonzero(curved & (block.rows.lengths <= _MAX_EXPANDED))
    bases = in_bits(draft, block.rows.take(short))
    still_short = np.flatnonzero(bases.lengths <= _MAX_EXPANDED)
    short, bases = short[still_short], bases.take(still_short)
    expanded = replace(block.take(short), rows=draft.symbols.simplify(bases * bases), squared=False)
    # A penalty is multiplied out only if that leaves no product, whose weight would exceed its own.
    high = any_by(expanded.rows.row[_too_high(expanded, draft.symbols)], len(short))
    chosen = np.flatnonzero(~high | (draft.program.slots.purpose[expanded.slot] == Purpose.FACTOR))
    return [block.take(np.flatnonzero(~any_by(short[chosen], block.rows.count))), expanded.take(chosen)]


def _as_parities(draft: Draft, block: Block, origin: int) -> list[Block]:
    """c·Πs is |c|·(2(y − 2k)² − 1) at the best whole k, where y counts the spins at −1, less 1 if c > 0."""
    terms = block.rows
    count, spins = len(terms.coef), _summed(terms.ids)
    if not count:
        return []
    y = spins * -0.5 + (spins.lengths / 2 - (terms.coef > 0))
    pairs = _add_bits(draft, "parity", origin, count, (spins.lengths - (terms.coef > 0)) // 2)
    draft.add_rule(Rule(pairs, y * 0.5))
    scale = np.abs(terms.coef) * block.gain[terms.row]
    where = block.slot[terms.row], block.origin[terms.row]
    square = Block((y - Rows.of(pairs, 2.0)).merged(), True, 2 * scale, *where)
    return [square, Block(Rows.constant(-np.ones(count)), False, scale, *where)]


def _summed(ids: Array) -> Rows:
    """The sum of each monomial's symbols."""
    level, column = np.nonzero(ids)
    return Rows(ids.shape[1], column, ids[level, column][None], np.ones(len(level)))


def _add_bits(draft: Draft, name: str, origin: int, count: int, steps: Array | int = 1) -> Array:
    earlier = np.count_nonzero(draft.program.added.origin == origin)
    return draft.add_numbers(name, origin, earlier + np.arange(count), steps, steps)


def _padded(monomials: Sequence[Sequence[int]]) -> Rows:
    degree = max(map(len, monomials), default=1)
    check_size(degree * len(monomials), "degree reduction")
    ids = [[*monomial, *[ONE] * (degree - len(monomial))] for monomial in monomials]
    return Rows.of(np.array(ids, dtype=np.int64).reshape(len(ids), degree).T)


def _share_products(draft: Draft, blocks: list[Block], origin: int) -> None:
    """Put the blocks into the program, with products in place of their terms of too high a degree."""
    unknown = _is_unknown(draft.symbols)
    masks = [_too_high(block, draft.symbols) for block in blocks]
    terms = Rows.stack([block.rows.only(mask) for block, mask in zip(blocks, masks, strict=True)])
    coef = replace(terms.without(unknown), count=len(terms.coef), row=np.arange(len(terms.coef)))
    goals = _goals(draft.program, blocks, terms, coef)
    distinct = {goal: position for position, goal in enumerate(dict.fromkeys(goals))}
    which = np.array([distinct[goal] for goal in goals], dtype=np.int64)
    plan = ProductPlan(list(distinct), len(draft.symbols))

    products = _add_bits(draft, "product", origin, len(plan.pairs))
    elements = draft.program.added.element[products - len(draft.program.problem.symbols)]
    slots = draft.add_slots(Purpose.PRODUCT, origin, elements)
    draft.add_rule(Rule(products, _padded([plan.bits[product] for product in products.tolist()])))
    lowered = (_quadratic(draft, plan.reduced, origin).take(which) * coef).into(terms.row, terms.count)

    starts = offsets(np.array([block.rows.count for block in blocks]))
    rewritten = (
        replace(block, rows=block.rows.only(~mask) + lowered.take(np.arange(start, stop)).merged())
        if mask.any()
        else block
        for block, mask, start, stop in zip(blocks, masks, starts, starts[1:], strict=False)
    )
    uses = [(product, term) for term, goal in enumerate(which.tolist()) for product in plan.uses[goal]]
    product, term = np.array(uses, dtype=np.int64).reshape(-1, 2).T
    draft.update(blocks=tuple(rewritten), reliance=Reliance(slots[product], terms.row[term], coef.take(term)))

    x, y = (Rows.of(ids) for ids in np.array(plan.pairs, dtype=np.int64).reshape(-1, 2).T)
    w = Rows.of(products)
    draft.add_block(x * y - (x + y) * w * 2.0 + w * 3.0, origin, slots)


def _goals(program: Program, blocks: list[Block], terms: Rows, coef: Rows) -> list[Goal]:
    """``terms`` has a row for each row of the blocks, and ``coef`` one for each term."""
    box = program.symbols.box
    squared = np.concatenate([np.full(block.rows.count, block.squared) for block in blocks])[terms.row]
    gain = np.concatenate([block.gain for block in blocks])[terms.row]
    slot = np.concatenate([block.slot for block in blocks])[terms.row]
    negative = ~squared & ((coef.bounds(box) * gain * program.slots.factor.bounds(box)[slot]).upper <= 0)
    bits = np.sort(np.where(_is_unknown(program.symbols)[terms.ids], terms.ids, ONE), axis=0).T.tolist()
    return [
        Goal(tuple(filter(None, ids)), 1 if in_square else 2, falls)
        for ids, in_square, falls in zip(bits, squared.tolist(), negative.tolist(), strict=True)
    ]


def _quadratic(draft: Draft, monomials: list[Monomial], origin: int) -> Rows:
    """A row for each monomial. One that is still long is negative, and −Πx is the least of w·(n − 1 − Σx)."""
    is_long = np.array([len(monomial) > 2 for monomial in monomials], dtype=bool)
    short, long = np.flatnonzero(~is_long), np.flatnonzero(is_long)
    pairs, wholes = (_padded([monomials[position] for position in each.tolist()]) for each in (short, long))
    flags = _add_bits(draft, "all", origin, len(long))
    draft.add_rule(Rule(flags, wholes))
    total = _summed(wholes.ids)
    flagged = Rows.of(flags) * (total - (total.lengths - 1.0))
    return pairs.into(short, len(monomials)) + flagged.into(long, len(monomials))
