"""Bringing every term down to degree two, with a new bit for each product that is shared or needed."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from qdsl.errors import check_size
from qdsl.ir.arrays import Array, any_by, offsets
from qdsl.ir.origins import Origin
from qdsl.ir.program import Block, Draft, Program, Purpose, Reliance, Rule
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role, Symbols
from qdsl.passes.bits import in_bits

LABEL = "degree reduction"

_MAX_EXPANDED = 32  # monomials of a curved row whose square is multiplied out
_MIN_PARITY = 4  # a product of fewer spins is cheaper in bits

Monomial = tuple[int, ...]


def reduce_degree(program: Program) -> Program:
    if not any(_too_high(block, program.symbols).any() for block in program.blocks):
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
    low, terms, parities = block.rows.only(~high), block.rows.only(high), []
    if not block.squared:
        spins = terms.holding(draft.symbols.is_spin)
        long = (spins >= _MIN_PARITY) & (spins == np.count_nonzero(terms.ids, axis=0))
        parities, terms = (
            _as_parities(draft, replace(block, rows=terms.only(long)), origin),
            terms.only(~long),
        )
    terms = in_bits(draft, terms)
    block = replace(block, rows=low + terms)
    if not block.squared:
        return [block, *parities]

    # A penalty is multiplied out only if that leaves no product, whose weight would exceed its own.
    short = np.flatnonzero((terms.lengths > 0) & (block.rows.lengths <= _MAX_EXPANDED))
    bases = in_bits(draft, block.rows.take(short))
    short, bases = (
        short[bases.lengths <= _MAX_EXPANDED],
        bases.take(np.flatnonzero(bases.lengths <= _MAX_EXPANDED)),
    )
    expanded = replace(block.take(short), rows=draft.symbols.simplify(bases * bases), squared=False)
    curved = any_by(expanded.rows.row[_too_high(expanded, draft.symbols)], len(short))
    chosen = np.flatnonzero(~curved | (draft.program.slots.purpose[expanded.slot] == Purpose.FACTOR))
    return [block.take(np.flatnonzero(~any_by(short[chosen], block.rows.count))), expanded.take(chosen)]


def _as_parities(draft: Draft, block: Block, origin: int) -> list[Block]:
    """c·Πs is |c|·(2(y − 2k)² − 1) at the best whole k, where y counts the spins at −1, plus 1 if c > 0."""
    terms = block.rows
    count, lengths = len(terms.coef), np.count_nonzero(terms.ids, axis=0)
    if not count:
        return []
    level, column = np.nonzero(terms.ids)
    y = Rows(count, column, terms.ids[level, column][None], np.full(len(level), -0.5)) + (
        lengths / 2 + (terms.coef > 0)
    )
    most = (lengths + (terms.coef > 0)) // 2
    pairs = _add_bits(draft, "parity", origin, count, most)
    draft.add_rule(Rule(pairs, y * 0.5))
    scale = np.abs(terms.coef) * block.gain[terms.row]
    where = block.slot[terms.row], block.origin[terms.row]
    square = Block((y - Rows.of(pairs, 2.0)).merged(), True, 2 * scale, *where)
    return [square, Block(Rows.constant(-np.ones(count)), False, scale, *where)]


def _add_bits(draft: Draft, name: str, origin: int, count: int, steps: Array | int = 1) -> Array:
    earlier = np.count_nonzero(draft.program.added.origin == origin)
    return draft.add_numbers(name, origin, earlier + np.arange(count), steps, steps)


def _padded(monomials: Sequence[Sequence[int]]) -> Rows:
    degree = max(map(len, monomials), default=1)
    check_size(degree * len(monomials), "degree reduction")
    ids = [[*monomial, *[ONE] * (degree - len(monomial))] for monomial in monomials]
    return Rows.of(np.array(ids, dtype=np.int64).reshape(len(ids), degree).T)


def _share_products(draft: Draft, blocks: list[Block], origin: int) -> None:
    symbols, unknown = draft.symbols, _is_unknown(draft.symbols)
    masks = [_too_high(block, symbols) for block in blocks]
    terms = Rows.stack([block.rows.only(mask) for block, mask in zip(blocks, masks, strict=True)])
    starts = offsets(np.array([block.rows.count for block in blocks]))
    squared = np.repeat([block.squared for block in blocks], np.diff(starts))[terms.row]
    gain = np.concatenate([block.gain for block in blocks])[terms.row]
    slot = np.concatenate([block.slot for block in blocks])[terms.row]
    coef = replace(terms.without(unknown), count=len(terms.coef), row=np.arange(len(terms.coef)))
    factor = draft.program.slots.factor.bounds(symbols.box)[slot]
    negative = ~squared & ((coef.bounds(symbols.box) * gain * factor).upper <= 0)

    bits = np.sort(np.where(unknown[terms.ids], terms.ids, ONE), axis=0).T.tolist()
    keys = [
        (tuple(filter(None, ids)), 2 - flat, falls)
        for ids, flat, falls in zip(bits, squared.tolist(), negative.tolist(), strict=True)
    ]
    distinct = {key: position for position, key in enumerate(dict.fromkeys(keys))}
    which = np.array([distinct[key] for key in keys], dtype=np.int64)
    plan = _Plan(list(distinct), len(symbols))

    products = _add_bits(draft, "product", origin, len(plan.pairs))
    slots = draft.add_slots(
        Purpose.PRODUCT, origin, draft.program.added.element[products - len(draft.program.problem.symbols)]
    )
    draft.add_rule(Rule(products, _padded([plan.bits[product] for product in products.tolist()])))
    # −Πx is the least of w·(n − 1 − Σx), with no weight to choose.
    long = [position for position, monomial in enumerate(plan.reduced) if len(monomial) > 2]
    flags = _add_bits(draft, "all", origin, len(long))
    draft.add_rule(Rule(flags, _padded([plan.reduced[position] for position in long])))
    values = _padded([monomial if len(monomial) <= 2 else () for monomial in plan.reduced])
    values = values * np.array([len(monomial) <= 2 for monomial in plan.reduced], dtype=float)
    if long:
        members = _padded([plan.reduced[position] for position in long]).ids
        level, column = np.nonzero(members)
        total = Rows(len(long), column, members[level, column][None], np.ones(len(level)))
        values += (Rows.of(flags) * (total - (total.lengths - 1.0))).into(np.array(long), values.count)
    lowered = (values.take(which) * coef).into(terms.row, terms.count)

    uses = np.array(
        [(use, term) for term, key in enumerate(which.tolist()) for use in plan.uses[key]], dtype=np.int64
    )
    use, term = uses.reshape(-1, 2).T
    rewritten = (
        replace(block, rows=block.rows.only(~mask) + lowered.take(np.arange(start, stop)).merged())
        if mask.any()
        else block
        for block, mask, start, stop in zip(blocks, masks, starts, starts[1:], strict=False)
    )
    draft.update(blocks=tuple(rewritten), reliance=Reliance(slots[use], terms.row[term], coef.take(term)))
    x, y = (Rows.of(ids) for ids in np.array(plan.pairs, dtype=np.int64).reshape(-1, 2).T)
    w = Rows.of(products)
    draft.add_block(x * y - (x + y) * w * 2.0 + w * 3.0, origin, slots)


class _Plan:
    """Which pairs become products: greedily, the one that the most unfinished monomials share.

    Each monomial comes with the degree that it must reach, and whether it is negative. A negative one
    takes the products that others need if they finish it, and otherwise is left whole.
    """

    def __init__(self, monomials: list[tuple[Monomial, int, bool]], first: int) -> None:
        check_size(20 * sum(len(bits) ** 2 / 2 for bits, _, _ in monomials), "degree reduction")
        self.pairs: list[tuple[int, int]] = []
        self.bits: dict[int, Monomial] = {}
        self.uses: list[list[int]] = [[] for _ in monomials]
        current = [set(bits) for bits, _, _ in monomials]
        wanted: dict[tuple[int, int], set[int]] = defaultdict(set)
        tolerated: dict[tuple[int, int], set[int]] = defaultdict(set)
        for position, (bits, _, negative) in enumerate(monomials):
            for pair in combinations(bits, 2):
                (tolerated if negative else wanted)[pair].add(position)
        queue = [(-len(holders), pair) for pair, holders in wanted.items()]
        heapq.heapify(queue)
        while queue:
            promised, pair = heapq.heappop(queue)
            if len(wanted[pair]) < -promised:
                if wanted[pair]:
                    heapq.heappush(queue, (-len(wanted[pair]), pair))
                continue
            product, fresh = first + len(self.pairs), set()
            self.bits[product] = tuple(sorted(bit for side in pair for bit in self.bits.get(side, (side,))))
            for position in wanted.pop(pair) | tolerated.pop(pair, set()):
                _, degree, negative = monomials[position]
                index, rest = tolerated if negative else wanted, current[position] - set(pair)
                for other in rest:
                    for side in pair:
                        index[min(other, side), max(other, side)].discard(position)
                current[position] = rest | {product}
                self.uses[position].append(len(self.pairs))
                if len(rest) < degree:
                    continue
                for other in rest:
                    index[other, product].add(position)
                    fresh |= set() if negative else {(other, product)}
            self.pairs.append(pair)
            for new in fresh:
                heapq.heappush(queue, (-len(wanted[new]), new))
        self.reduced = [tuple(sorted(bits)) for bits in current]
        for position, (bits, degree, _) in enumerate(monomials):
            if len(self.reduced[position]) > degree:
                self.reduced[position], self.uses[position] = bits, []
