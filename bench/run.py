"""Prints each speed ratio beside its floor. A ratio is the fastest rival's time over ours, with the answers checked."""

import argparse
import sys

import learning
import solving
from race import Race

PARTS = (
    learning.sampling,
    learning.estimators,
    learning.intervals,
    learning.questions,
    learning.acting,
    learning.linear,
    learning.curves,
    learning.files,
    solving.families,
    solving.tiny,
    solving.undiscounted,
    solving.economics,
    solving.open_grid,
    solving.untuned,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run only the rows whose names hold one of these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the steps and states; floors are for 1")
    parser.add_argument("--rounds", type=int, default=3)
    race = Race(**vars(parser.parse_args()))
    print(f"{'':44}{'ratio':>9} {'floor':>6} {'':7}{'ours':>13} {'rival':>13}")
    for part in PARTS:
        part(race)
    sys.exit(f"below the floor: {'; '.join(race.missed)}" if race.missed else 0)
