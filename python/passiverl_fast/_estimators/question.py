"""What is asked of a log, and the estimators that answer it."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from .. import _checks as checks
from .._chain.off_policy import read_entries
from .._errors import InputError
from .._kernels import Backend
from .._log.data import Log
from .adp import Adp
from .direct import Direct
from .direct_horizon import DirectWithinHorizon
from .importance import ImportanceSampled


class Question(NamedTuple):
    gamma: float
    horizon: float | None = None
    first_visit: bool = False
    policy: Any = None
    behaviour: Any = None

    @classmethod
    def checked(
        cls, gamma: Any, horizon: Any, first_visit: Any = False, policy: Any = None, behaviour: Any = None
    ) -> Self:
        if policy is None and behaviour is not None:
            raise InputError("{behaviour} is the policy that made the log, so it goes with another {policy}")
        horizon = None if horizon is None else checks.positive("horizon", horizon)
        return cls(
            checks.fraction("gamma", gamma), horizon, checks.switch("first_visit", first_visit), policy, behaviour
        )

    def as_read(self, adp: Adp) -> Self:
        """With its policies as arrays, which can be kept and pickled."""
        behaviour = None if self.behaviour is None else read_entries("behaviour", self.behaviour, adp.counts)
        return self._replace(policy=adp.entries, behaviour=behaviour)

    def adp(self, log: Log, backend: Backend, tol: float | None = None) -> Adp:
        return Adp.of(log, self.gamma, self.horizon, tol, backend, self.policy)

    def direct(
        self, log: Log, backend: Backend, adp: Adp | None = None
    ) -> Direct | DirectWithinHorizon | ImportanceSampled:
        """`adp` is fitted here if it is needed and not given."""
        if self.policy is not None:
            if self.horizon is not None:
                raise InputError("only adp takes both a {policy} and a {horizon}, and it then has no intervals")
            adp = adp or self.adp(log, backend)
            return ImportanceSampled(log, adp, self.as_read(adp).behaviour, self.first_visit)
        if self.horizon is not None:
            return DirectWithinHorizon(log, self.gamma, self.horizon, self.first_visit, backend)
        return Direct(log, self.gamma, self.first_visit, backend, adp)
