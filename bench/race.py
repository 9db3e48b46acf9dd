"""Timing us against rivals, and printing the ratio beside its floor."""

import gc
import time
from dataclasses import dataclass, field

import numpy as np

import passiverl_fast as prl


def model_of(table, **options):
    terminal = np.flatnonzero(np.bincount(table.state, minlength=table.n_states) == 0)
    return prl.MDP.from_transitions(*table[:5], terminal=terminal, **options)


def log_of(log):
    names = ("action", "next_state", "terminated", "episode")
    return prl.Episodes.from_arrays(log.state, log.reward, **{name: getattr(log, name) for name in names})


def ready(call, *args, **options):
    """A contender that needs no set-up."""
    return lambda: lambda: call(*args, **options)


def fresh(build, call):
    """A contender whose input is built anew, untimed, before each round."""

    def set_up():
        built = build()
        return lambda: call(built)

    return set_up


def timed(set_up):
    call = set_up()
    gc.collect()
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


@dataclass
class Race:
    seed: int
    scale: float
    rounds: int
    only: list[str]
    missed: list[str] = field(default_factory=list)

    def wants(self, name):
        return not self.only or any(word in name for word in self.only)

    def size(self, full, root=1):
        return max(4, round(full * self.scale ** (1 / root)))

    def run(self, name, floor, ours, rivals, agrees, rounds=None):
        """The best of some rounds each, taken in turns. A rival whose answer differs from ours is out."""
        best, answers = {}, {}
        contenders = {"ours": ours, **rivals}
        for round_number in range(1 + (rounds or self.rounds)):
            for who, set_up in list(contenders.items()):
                seconds, answers[who] = timed(set_up)
                best[who] = min(best.get(who, np.inf), seconds)
                if who == "ours":
                    continue
                if round_number == 0 and not agrees(answers["ours"], answers[who]):
                    print(f"  ({who} is out: its answer differs)")
                    del contenders[who], best[who]
                del answers[who]
            if round_number == 1:  # by now every rival is compiled, and the slow ones need no more rounds
                fastest = min((best[who] for who in contenders if who != "ours"), default=0)
                contenders = {who: c for who, c in contenders.items() if who == "ours" or best[who] < 2 * fastest}
        mine = best.pop("ours")
        if not best:
            raise AssertionError(f"{name}: no rival agrees with our answer")
        rival = min(best, key=best.get)
        return self.report(
            name, floor, best[rival] / mine, f"{1e3 * mine:10.3f} ms {1e3 * best[rival]:10.3f} ms  {rival}"
        )

    def report(self, name, floor, ratio, details=""):
        verdict = "" if floor is None else "ok" if ratio >= floor else "MISSED"
        if verdict == "MISSED":
            self.missed.append(name)
        print(f"{name:44}{ratio:8.2f}x {f'{floor}x' if floor else '':>6} {verdict:7}{details}", flush=True)
        return ratio
