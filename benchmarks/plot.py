# /// script
# dependencies = ["matplotlib"]
# ///
"""Draws accuracy against speed from the first table under "What fusion earns" in docs/benchmarks.md.

uv run benchmarks/plot.py
"""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1] / "docs"


def read_rows():
    """Yield each model's name, its cmAP and how many times as fast as BirdNET it is."""
    section = (DOCS / "benchmarks.md").read_text("utf-8").partition("## What fusion earns")[2]
    table = next(paragraph for paragraph in section.split("\n\n") if paragraph.startswith("|"))
    headings, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    for row in rows:
        cells = dict(zip(headings, row, strict=True))
        yield cells["Model"], float(cells["Test cmAP"].split()[0]), float(cells["Times as fast"])


def main():
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "birdfuse"})
    figure, axes = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
    for name, cmap, speed in read_rows():
        axes.scatter(speed, cmap, s=50, color="grey" if name.startswith("BirdNET") else "tab:green")
        axes.annotate(name, (speed, cmap), (7, -3), textcoords="offset points")
    axes.set(xlabel="Times as fast as BirdNET, on two cores", ylabel="cmAP on nips4b/test")
    axes.set_xlim(0, 1.25 * axes.get_xlim()[1])
    axes.set_ylim(axes.get_ylim()[0] - 0.04, axes.get_ylim()[1] + 0.04)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.savefig(DOCS / "images/accuracy-and-speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
