"""Draw docs/regression.png: the width of a regression's intervals against people and ε.

Run `python -m benchmarks.regression_plot`. Each point is the median over terms and runs.
"""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.regression import trials
from benchmarks.regression_tables import TABLES, load
from fedss.study.epsilon import rho_for

PANELS = {"nhefs": "Linear, 8 terms (nhefs)", "contacts": "Poisson, skewed, 9 terms (contacts)"}
PEOPLE, EPSILONS, RUNS = (1000, 3000, 10_000, 30_000, 100_000), (0.5, 1, 3), 3


def width(table, frame, people, epsilon):
    """Nothing, where most terms have no estimate."""
    widths = trials(table, frame, RUNS, people=people, rho=rho_for(epsilon)).width
    return widths.median() if widths.notna().mean() > 0.5 else None


def main():
    figure = Figure(figsize=(8, 3.3), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, 2, sharey=True), PANELS.items(), strict=True):
        table, frame = TABLES[name], load(TABLES[name])
        for epsilon, marker in zip(EPSILONS, "so^", strict=True):
            widths = [width(table, frame, people, epsilon) for people in PEOPLE]
            axes.loglog(PEOPLE, widths, marker=marker, label=f"ε = {epsilon}")
        axes.minorticks_off()
        axes.set_xticks(PEOPLE, [f"{people:,}" for people in PEOPLE])
        axes.set_yticks([1, 1.5, 2, 3, 5, 8], ["1", "1.5", "2", "3", "5", "8"])
        axes.set(title=title, xlabel="People")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Width over the pooled interval's")
    figure.axes[0].legend()
    figure.savefig(Path(__file__).parents[1] / "docs" / "regression.png", dpi=110)


if __name__ == "__main__":
    main()
