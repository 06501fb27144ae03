"""How close each way of fusing comes to the known truth, on the fusion paper's grid and two harder ones.

Vectors are cached under .benchmarks/fusion, so a stopped run resumes. Delete that folder after changing
the models or the methods; strategies, scales and weights are applied afresh on every run.
"""

import argparse
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import r2_score

from plantrank.importance.fusion.measure import fuse_evidence
from plantrank.importance.fusion.scales import effect_shares, min_max, min_max_scaled, shares
from plantrank.importance.fusion.strategies import STRATEGIES
from plantrank.importance.fusion.vectors import METHODS
from tests.benchmarks.fusion_grids import GRIDS, cases

PAGE = Path("docs/fusion.md")
PLOT = Path("docs/images/fusion-accuracy.png")
PRESETS = ("plant", "paper")
PAPERS_STRATEGIES = [name for name in STRATEGIES if name != "weighted"]
FACTORS = {"noise": "Noise", "informative": "Informative %", "tags": "Tags"}
PUBLISHED = pd.DataFrame.from_dict(  # MAE × 100, from the paper's Tables 4, 5 and 6
    {
        "permutation": [10.1, 9.8, 10.7, 2.7, 6.7, 11.2, 13.8, 16.5, 7.5, 10.8, 12.2],
        "shap": [9.8, 9.7, 10.0, 2.2, 5.8, 9.7, 14.2, 17.3, 6.1, 10.3, 13.1],
        "integrated_gradients": [15.8, 16.7, 16.5, 6.3, 10.7, 15.8, 22.2, 26.7, 15.8, 16.1, 17.1],
        "rate_kendall": [8.8, 8.8, 9.4, 2.1, 5.4, 9.3, 12.3, 15.9, 6.3, 9.4, 11.3],
        "rate_spearman": [8.8, 8.8, 9.4, 2.1, 5.4, 9.3, 12.3, 15.9, 6.3, 9.4, 11.3],
        "median": [9.5, 9.0, 10.1, 2.0, 5.9, 10.2, 13.0, 16.7, 6.0, 10.6, 12.0],
        "mean": [8.8, 8.7, 9.4, 2.1, 5.4, 9.4, 12.3, 15.7, 6.2, 9.3, 11.3],
        "mode": [12.2, 10.7, 11.1, 7.0, 9.0, 12.4, 13.3, 15.0, 14.8, 9.6, 9.7],
        "box_whiskers": [9.1, 9.1, 9.5, 2.1, 5.6, 9.5, 12.9, 16.1, 6.5, 9.8, 11.4],
        "tau": [8.9, 8.8, 9.5, 2.0, 5.6, 9.5, 12.4, 15.7, 6.1, 9.7, 11.4],
        "majority_vote": [8.1, 8.6, 8.6, 3.1, 6.5, 9.4, 10.3, 12.7, 5.6, 7.6, 12.1],
    },
    orient="index",
    columns=[
        f"{label} {level}"
        for label, levels in zip(FACTORS.values(), GRIDS["linear"][::-1], strict=True)
        for level in levels
    ],
)


def errors(estimate, truth):
    """The paper's measure: both sides are scaled from 0 to 1."""
    estimate, truth = min_max(estimate), min_max(truth)
    return {
        "MAE": np.abs(estimate - truth).mean(),
        "RMSE": np.sqrt(((estimate - truth) ** 2).mean()),
        "R²": r2_score(truth, estimate),
    }


def score(case, preset, rows):
    """A record for each strategy, each single-method ensemble and each single vector."""
    evidence, truth = case.evidence(preset, rows), case.simulate().truth
    measured = [method for method in METHODS if any(method == used for _, used in evidence.vectors)]
    estimates = {name: fuse_evidence(evidence, name, preset).values for name in (*STRATEGIES, *measured)}
    scale = min_max_scaled if preset == "paper" else effect_shares
    estimates |= {"/".join(name): scale(vector)[0] for name, vector in evidence.vectors.items()}
    return [
        {**asdict(case), "preset": preset, "way": name, **errors(estimate, truth)}
        for name, estimate in estimates.items()
    ]


def reliability(chosen, rows):
    """Of the default: how often its intervals hold the truth, and the most that an irrelevant tag gets."""
    records = []
    for case in chosen:
        fused, truth = fuse_evidence(case.evidence("plant", rows), "weighted", "plant"), case.simulate().truth
        held = (fused.low <= shares(truth)) & (shares(truth) <= fused.high)
        records.append((case.grid, held[truth > 0].mean(), fused.values[truth == 0].max(initial=0)))
    grids = pd.DataFrame(records, columns=["grid", "held", "irrelevant"]).groupby("grid", sort=False)
    table = {
        "Informative tags whose 95% interval holds the truth": grids.held.mean().map("{:.0%}".format),
        "Largest share of an irrelevant tag": grids.irrelevant.max().map("{:.3f}".format),
    }
    return markdown(pd.DataFrame(table).T, "The default")


def markdown(table, corner):
    rows = [[corner, *table.columns], ["---"] * (1 + table.shape[1])]
    rows += [[name, *cells] for name, cells in table.iterrows()]
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def summary(records):
    """For each grid and preset: `weighted`, and the best of each other family over the whole grid."""
    columns = {}
    for grid, part in records.groupby("grid", sort=False):
        column = columns[f"{grid}, {part.seed.nunique()} data sets"] = {}
        for preset, ways in part.groupby("preset", sort=False):
            mae = ways.groupby("way").MAE.mean()
            column[f"`{preset}`: `weighted`"] = f"**{mae['weighted']:.4f}**"
            families = {
                "best of the paper's strategies": mae[PAPERS_STRATEGIES],
                "best single-method ensemble": mae[mae.index.isin(METHODS)],
                "best single vector": mae[mae.index.str.contains("/")],
            }
            for label, family in families.items():
                column[f"`{preset}`: {label}"] = f"{family.min():.4f} ({family.idxmin()})"
    return markdown(pd.DataFrame(columns), "MAE, by preset")


def by_factor(records, metric):
    """The paper's rows under its preset and then `weighted`, by each factor of the linear grid."""
    linear = records[records.grid == "linear"]
    named = linear.assign(way=linear.way.where(linear.way != "weighted", "weighted, " + linear.preset))
    named = named[(named.preset == "paper") | (named.way == "weighted, plant")]
    parts = [
        named.pivot_table(metric, "way", factor).rename(columns=f"{label} {{:g}}".format)
        for factor, label in FACTORS.items()
    ]
    table = pd.concat([*parts, named.groupby("way")[metric].mean().rename("All")], axis=1)
    return table.reindex([*PUBLISHED.index, "weighted, paper", "weighted, plant"])


def papers_tables(records):
    published = PUBLISHED.assign(All=PUBLISHED.filter(like="Noise").mean(axis=1))
    mae = (100 * by_factor(records, "MAE")).map("{:.1f}".format)
    beside = mae + published.map(" ({:.1f})".format).reindex_like(mae).fillna("")
    return [
        markdown(beside, "MAE × 100 (published)"),
        markdown((100 * by_factor(records, "RMSE")).map("{:.1f}".format), "RMSE × 100"),
        markdown(by_factor(records, "R²").map("{:.2f}".format), "R²"),
    ]


def plot(records):
    ways = ["weighted", *PAPERS_STRATEGIES, *METHODS, "best single vector"]
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    grids = records.groupby("grid", sort=False)
    panels = figure.subplots(1, len(grids), sharey=True, squeeze=False)[0]
    for panel, (grid, part) in zip(panels, grids, strict=True):
        mae = part.pivot_table("MAE", "way", "preset")
        mae.loc["best single vector"] = mae[mae.index.str.contains("/")].min()
        for preset, shift, colour in (("plant", -0.2, "#0072b2"), ("paper", 0.2, "#e69f00")):
            places, values = np.arange(len(ways)) + shift, mae[preset].reindex(ways)
            bars = panel.barh(places, values, 0.4, color=colour, label=f"{preset} preset")
            panel.bar_label(bars, fmt="%.3f", fontsize=7, padding=2)
        panel.set(title=f"{grid}\n{part.seed.nunique()} simulated data sets", xlabel="MAE (less is better)")
        panel.locator_params(axis="x", nbins=4)
        panel.margins(x=0.15, y=0.02)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(ways)), ways)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=110)


def write_docs(sections):
    page = PAGE.read_text(encoding="utf-8")
    for name, text in sections.items():
        page = re.sub(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\1\n{text}\n\n\2", page)
    PAGE.write_text(page, encoding="utf-8")


def add_presets_argument(parser):
    parser.add_argument(
        "--presets", nargs="+", choices=PRESETS, default=PRESETS, help="paper is the slow one"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1, help="data sets per point of a grid; the paper has 10")
    parser.add_argument("--grids", nargs="+", choices=GRIDS, default=list(GRIDS))
    parser.add_argument("--rows", choices=["held_out", "training"], default="held_out")
    parser.add_argument(
        "--first-seed", type=int, default=0, help="tune on other seeds than the reported ones"
    )
    parser.add_argument("--docs", action="store_true", help=f"rewrite the tables in {PAGE}, and {PLOT}")
    add_presets_argument(parser)
    options = parser.parse_args()
    if options.docs and set(options.presets) != set(PRESETS):
        parser.error("--docs needs both presets")
    chosen = [case for case in cases(options.runs, options.first_seed) if case.grid in options.grids]
    records = pd.DataFrame(
        record
        for preset in options.presets
        for case in chosen
        for record in score(case, preset, options.rows)
    )
    sections = {"summary": summary(records), "reliability": reliability(chosen, options.rows)}
    if "linear" in options.grids and "paper" in options.presets:  # the page has a place for the first only
        sections["paper's MAE"], sections["paper's RMSE"], sections["paper's R²"] = papers_tables(records)
    print(*sections.values(), sep="\n\n")
    if options.docs:
        write_docs(sections)
        plot(records)


if __name__ == "__main__":
    main()
