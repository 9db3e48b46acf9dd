"""Solving small models in exact fractions, by trying every policy. It shares nothing with the product."""

import itertools
import math
from fractions import Fraction

UNDEFINED = "undefined"


def solve_linear(rows):
    """Gauss-Jordan elimination on an augmented matrix."""
    for i in range(len(rows)):
        pivot = next(r for r in range(i, len(rows)) if rows[r][i])
        rows[i], rows[pivot] = rows[pivot], rows[i]
        rows[i] = [x / rows[i][i] for x in rows[i]]
        for r in range(len(rows)):
            if r != i and (factor := rows[r][i]):
                rows[r] = [x - factor * y for x, y in zip(rows[r], rows[i], strict=True)]
    return [row[-1] for row in rows]


def chain_values(chain, gamma):
    """`chain[s]` lists (probability, next state or None, reward). A value may be infinite or UNDEFINED."""
    reach = {s: {s} | {t for _, t, _ in outcomes} for s, outcomes in chain.items()}
    for via, s in itertools.product(chain, chain):
        if via in reach[s]:
            reach[s] |= reach[via]

    def move(s, t):
        return sum((p for p, to, _ in chain[s] if to == t), Fraction())

    def pay(s):
        return sum(p * r for p, _, r in chain[s])

    loops = {}
    for s in chain if gamma == 1 else []:
        if None not in reach[s] and all(s in reach[t] for t in reach[s]):
            members = sorted(reach[s])
            balance = [[move(a, b) - (a == b) for a in members] + [0] for b in members[1:]]
            shares = solve_linear([*balance, [Fraction(1)] * (len(members) + 1)])
            mean = sum(share * pay(a) for share, a in zip(shares, members, strict=True))
            is_free = not any(r for a in members for _, _, r in chain[a])
            loops[s] = 0 if is_free else math.copysign(math.inf, mean) if mean else UNDEFINED
    values = dict(loops)
    for s in chain.keys() - loops.keys():
        if fates := {loops[t] for t in reach[s] if t in loops} - {0}:
            values[s] = fates.pop() if len(fates) == 1 else UNDEFINED
    rest = [s for s in chain if s not in values]
    rows = [[(s == t) - gamma * move(s, t) for t in rest] + [pay(s)] for s in rest]
    return values | dict(zip(rest, solve_linear(rows), strict=True))


def policy_values(model, policy, gamma):
    """`model[s][a]` lists outcomes, and `policy[s]` is an action."""
    return chain_values({s: model[s][policy[s]] for s in model}, gamma)


def all_policy_values(model, gamma):
    policies = (dict(zip(model, actions, strict=True)) for actions in itertools.product(*model.values()))
    return [policy_values(model, policy, gamma) for policy in policies]
