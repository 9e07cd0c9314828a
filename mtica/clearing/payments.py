"""What the winners pay."""

import pkgutil
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from mtica.clearing.amounts import Amount, exact
from mtica.clearing.award import Award
from mtica.clearing.core import Discounts
from mtica.errors import InputError

# Gives each winner's payment, in the order of `award.winners`.
PaymentRule = Callable[[Award], Sequence[Amount]]

# Relative to the bid: how far a rule that works in floats may round past a bound.
_ROUNDING = Fraction(1, 10**12)


def pay_as_bid(award: Award) -> list[Fraction]:
    """Each winner pays its bid."""
    return award.values


def vcg(award: Award) -> list[Fraction]:
    """Each winner pays what the others, the seller included, would gain in its absence."""
    return [value - loss for value, loss in zip(award.values, award.contributions, strict=True)]


def core(award: Award) -> list[Fraction]:
    """The least revenue that no coalition outbids, shared as near to VCG as can be."""
    discounts = Discounts(np.array(award.contributions, object) // award.unit)
    while objections := award.objections(best := list(discounts.best() * award.unit)):
        for winners, discount in objections:
            discounts.limit(winners, discount // award.unit)
    return [value - discount for value, discount in zip(award.values, best, strict=True)]


PAYMENT_RULES: dict[str, PaymentRule] = {"vcg": vcg, "core": core, "bid": pay_as_bid}


def payment_rule(rule: str | PaymentRule) -> PaymentRule:
    """The rule of this name: a key of `PAYMENT_RULES`, or a user's `module.function`."""
    if not isinstance(rule, str):
        return rule
    try:
        found = PAYMENT_RULES[rule] if rule in PAYMENT_RULES else pkgutil.resolve_name(rule)
    except (ImportError, AttributeError, ValueError) as error:
        cause = f" ({error})" if "." in rule else ""
    else:
        if callable(found):
            return found
        cause = ""
    raise InputError(
        f"no payment rule is named {rule!r}{cause}; "
        f"choose from {', '.join(PAYMENT_RULES)}, or name your own as module.function"
    )


def charge(award: Award, rule: str | PaymentRule) -> list[Fraction]:
    """The rule's payments, [winners], each between the reserve and the bid.

    Raises:
        InputError: If the rule charges anything else.
        SolverError: If a solve that the rule needs cannot be finished.
    """
    asked = [exact(payment) for payment in payment_rule(rule)(award)]
    if len(asked) != len(award.winners):
        raise InputError(
            f"the payment rule gave {len(asked)} payments for {len(award.winners)} winners"
        )
    payments = []
    for payment, reserve, value in zip(asked, award.reserves, award.values, strict=True):
        payments.append(min(max(payment, reserve), value))
        if abs(payments[-1] - payment) > _ROUNDING * value:
            raise InputError(
                f"the payment rule charges {float(payment)} for a bundle with a reserve of "
                f"{float(reserve)} and a bid of {float(value)}; nobody was charged"
            )
    return payments
