"""Run the benchmarks on one thread, and print their tables: ``python benchmarks/run.py [SECTION ...]``."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import sys
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

import convex
import interfaces
import prediction
import references
import scale
import selection

SECTIONS = {
    "convex": convex.run,
    "sizes": selection.sizes,
    "exact-peers": selection.exact_peers,
    "references": references.real_problems,
    "heuristics": selection.heuristics,
    "start-up": interfaces.start_up,
    "interfaces": interfaces.interfaces,
    "tuning": interfaces.tuning,
    "prediction": prediction.run,
    "scale": scale.large_problems,
    "growth": scale.growth,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--plot", type=Path, help="where to save the picture of the convex section")
    arguments = parser.parse_args()
    for name in arguments.sections or SECTIONS:
        rows = []
        for row in SECTIONS[name]():
            print(
                *(f"{value:.3g}" if isinstance(value, float) else value for value in row.values()),
                file=sys.stderr,
            )
            rows.append(row)
        table = pd.DataFrame(rows)
        print(f"\n## {name}\n\n{table.to_markdown(index=False, floatfmt='.4g')}", flush=True)
        if "job" in table and "ratio" in table:
            ratios = (
                table.dropna(subset="ratio").groupby("job", sort=False)["ratio"].agg(["count", gmean, "min"])
            )
            print(f"\n{ratios.to_markdown(floatfmt='.3g')}", flush=True)
        if name == "prediction":
            print(f"\n{prediction.summarize(table).to_markdown(index=False, floatfmt='.3f')}", flush=True)
        if name == "convex" and arguments.plot:
            plot(table, arguments.plot)


def plot(table, file):
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    for job, part in table.groupby("job", sort=False):
        ax.plot(part["ratio"], [job] * len(part), "o", color="C0", alpha=0.5)
        ax.plot(gmean(part["ratio"]), job, "|", color="black", markersize=16, markeredgewidth=2)
    ax.axvline(1, color="C3")
    ax.set(xscale="log", xlabel="Fastest peer's time over ours (dots: data sets; bars: geometric means)")
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.invert_yaxis()
    figure.savefig(file, dpi=120)


if __name__ == "__main__":
    main()
