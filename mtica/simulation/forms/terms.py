"""One form for many kinds of value: a sum of terms, each the best of some options.

An option pays its worth when the bundle x meets all its needs, `measures @ x >= needs`. That
covers steps and ladders of steps. A divisible option pays in proportion to its
least-met need, which gives a ceiling: worth * min(1, a @ x / need). Terms do not use lots up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mtica.market import Floats, Ints, Mask

_CHUNK = 4_000_000


class Term(NamedTuple):
    """One part of a bidder's value. Make it with `ladder`, `step` or `ceiling`."""

    goods: Ints  # [involved]
    measures: sparse.coo_array  # [measures, involved]
    needs: sparse.coo_array  # [options, measures]
    worth: Floats  # [options]
    divisible: bool = False


def ladder(goods: ArrayLike, lots: ArrayLike, worth: ArrayLike) -> Term:
    """The best `worth[k]` for which the bundle has `lots[k]` lots of these goods together."""
    goods = np.atleast_1d(goods)
    total, needs = np.ones((1, len(goods))), np.asarray(lots)[:, None]
    return Term(goods, sparse.coo_array(total), sparse.coo_array(needs), np.asarray(worth, float))


def step(pools: Sequence[ArrayLike], lots: ArrayLike, worth: float) -> Term:
    """`worth`, if the bundle has `lots[j]` lots of the goods in `pools[j]` for every j."""
    members = [np.atleast_1d(pool) for pool in pools]
    totals = np.repeat(np.eye(len(members)), [len(pool) for pool in members], axis=1)
    needs = sparse.coo_array(np.broadcast_to(lots, (1, len(members))))
    return Term(np.concatenate(members), sparse.coo_array(totals), needs, np.array([worth]))


def ceiling(goods: ArrayLike, yields: ArrayLike, need: ArrayLike, worth: float) -> Term:
    """worth * min(1, yields @ x / need). With several rows of yields, the scarcest one counts."""
    measures, needs = sparse.coo_array(np.atleast_2d(yields)), sparse.coo_array(np.atleast_2d(need))
    return Term(np.asarray(goods), measures, needs, np.array([worth]), divisible=True)


@dataclass(frozen=True, eq=False)
class Terms:
    """Every bidder's terms in flat arrays, in the order of the bidders.

    Attributes:
        measures: Applies to the flattened allocation, [measures, bidders * goods].
        needs: [options, measures].
        worth: [options].
        divisible: [options].
        term: Of each option, [options].
        bidder: Of each option, [options].
    """

    measures: sparse.csr_array
    needs: sparse.csr_array
    worth: Floats
    divisible: Mask
    term: Ints
    bidder: Ints

    @classmethod
    def of(cls, bidders: Sequence[Sequence[Term]], goods: int) -> Self:
        owner = np.repeat(np.arange(len(bidders)), [len(own) for own in bidders])
        terms = [term for own in bidders for term in own]
        term = np.repeat(np.arange(len(terms)), [len(each.worth) for each in terms])
        columns = np.concatenate([goods * i + t.goods for i, t in zip(owner, terms, strict=True)])
        local = sparse.coo_array(sparse.block_diag([each.measures for each in terms]))
        shape = local.shape[0], len(bidders) * goods
        measures = sparse.csr_array((local.data, (local.row, columns[local.col])), shape)
        needs = sparse.csr_array(sparse.block_diag([each.needs for each in terms]), dtype=float)
        worth = np.concatenate([each.worth for each in terms])
        divisible = np.array([each.divisible for each in terms])[term]
        return cls(measures, needs, worth, divisible, term, owner[term])

    def values(self, bundles: Ints) -> Floats:
        """Values [bidders, k] of bundles [bidders, k, goods]."""
        bidders, k, goods = bundles.shape
        flat, values = bundles.mT.reshape(bidders * goods, k), np.zeros((bidders, k))
        first = np.flatnonzero(np.diff(self.term, prepend=-1))
        width = max(1, _CHUNK // self.needs.nnz)
        for chunk in (slice(at, at + width) for at in range(0, k, width)):
            met = (self.measures @ flat[:, chunk])[self.needs.indices] / self.needs.data[:, None]
            met = np.minimum.reduceat(met, self.needs.indptr[:-1]).clip(max=1)
            paid = self.worth[:, None] * np.where(self.divisible[:, None], met, met == 1)
            np.add.at(values[:, chunk], self.bidder[first], np.maximum.reduceat(paid, first))
        return values
