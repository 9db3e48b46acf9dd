"""The command line and the figure that every example has."""

import argparse

import matplotlib.pyplot as plt


def read_options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--small", action="store_true", help="use fewer episodes, for a quick look")
    parser.add_argument("--output", metavar="FILE", help="save the picture instead of showing it")
    return parser.parse_args()


def new_figure(rows=1, columns=1, size=(7, 4.2), **options):
    return plt.subplots(rows, columns, figsize=size, layout="constrained", **options)


def finish(figure, options):
    if options.output:
        figure.savefig(options.output, dpi=100)
    else:
        plt.show()
