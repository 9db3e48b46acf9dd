"""What is settled about a log's labels once all its rows are in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._checks import show
from .._errors import InputError, warn
from .._kernels.arrays import Codes
from .._labels.labels import Labels
from .._labels.roles import never_occurs
from .._labels.spelling import Spellings, as_typed, case_twins, caseless, texts_in, with_case
from .matching import WHOLE, Found, merge_found

SAY_WHETHER_CASE_COUNTS = "merge them with {ignore_case:True}, or keep them apart with {ignore_case:False}"


class Naming(NamedTuple):
    found: Found
    from_text: bool = False
    ignore_case: bool | None = False
    spellings: Spellings = Counter()  # noqa: RUF012

    @classmethod
    def pooled(cls, parts: Sequence[Naming]) -> Self:
        return cls(
            merge_found([part.found for part in parts]),
            any(part.from_text for part in parts),
            parts[0].ignore_case,
            sum((part.spellings for part in parts), Counter()),
        )

    @property
    def _named_texts(self) -> list[str]:
        """Those of endings first."""
        return [text for _, label in sorted(self.found, key=lambda key: key[0] == "reward") for text in texts_in(label)]

    def settled(self, labels: Labels) -> tuple[Labels, Codes]:
        """The labels that results show for those that were read, and their new codes."""
        new_code = np.arange(len(labels), dtype=np.int32)
        if self.ignore_case:
            labels, new_code = with_case(labels, self.spellings, self._named_texts)
        if self.from_text:
            labels, typed_code = as_typed(labels)
            new_code = typed_code[new_code]
        return labels, new_code

    def check(self, states: Labels, actions: Labels) -> None:
        if self.ignore_case is None:
            self._check_case(states, actions)
        for (role, label), places in self.found.items():
            if len(places - {WHOLE}) > 1:
                raise InputError(
                    f"{{{role}}} names {{}}, which occurs in more than one part of the states; name whole states",
                    show(label),
                )
        # One period's export may lack an ending, and with it that ending's reward.
        with_endings = {role for (role, _), places in self.found.items() if places and role != "reward"}
        excused = {label for role, label in self.found if role in with_endings}
        absent = [key for key, places in self.found.items() if not places]
        for role, label in absent:
            if label not in excused:
                raise never_occurs(role, label, states.listing())
            if self.ignore_case is None:
                self._refuse_other_case(role, label, states)
        for role, label in absent:
            if role != "reward":
                warn(
                    f"{{{role}}} names the state {{}}, which never occurs; the states are {{}}",
                    show(label),
                    states.listing(),
                )

    def _check_case(self, states: Labels, actions: Labels) -> None:
        twins = case_twins(states)
        named = {caseless(text) for text in self._named_texts}
        message = "{} differ only in letter case; " + SAY_WHETHER_CASE_COUNTS
        for group in twins:
            if caseless(group[0]) in named:
                raise InputError(message, " and ".join(map(show, group)))
        if twins := twins + case_twins(actions):
            listed = ", ".join(" and ".join(map(show, group)) for group in twins[:5])
            warn(message, listed + (f", and {len(twins) - 5:,} more such" if len(twins) > 5 else ""))

    @staticmethod
    def _refuse_other_case(role: str, label: object, states: Labels) -> None:
        written = {text for state in states for text in texts_in(state)}
        for text in set(texts_in(label)) - written:
            if other := next((each for each in written if caseless(each) == caseless(text)), None):
                raise InputError(
                    f"{{{role}}} names {{}}, but the log has {{}}; " + SAY_WHETHER_CASE_COUNTS, show(text), show(other)
                )
