"""Charts, in colours that colour-blind readers can tell apart (Okabe and Ito's)."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import vl_convert

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#9aa3ad"
COLOURS = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
WIDTH = 440
MAX_EDGES = 300


def svg(chart: Any) -> str:
    """Inline SVG, so that the page needs no network and no script. Vega escapes the text that it draws."""
    styled = chart.configure_view(stroke=None).configure_axis(
        labelFontSize=11, titleFontWeight="normal", gridColor="#eef0f2", labelLimit=320
    )
    return vl_convert.vegalite_to_svg(styled.to_dict(validate=False))


def _colour(kinds: Sequence[str], colours: Sequence[str] = COLOURS) -> alt.Color:
    legend = alt.Legend(orient="top", title=None, labelLimit=300, columns=3) if len(kinds) > 1 else None
    return alt.Color("kind:N", scale=alt.Scale(domain=list(kinds), range=list(colours)), legend=legend)


def _labels(rows: pd.DataFrame) -> alt.Y:
    return alt.Y(
        "label:N", sort=list(rows["label"].unique()), title=None, axis=alt.Axis(ticks=False, domain=False, grid=True)
    )


def _dashed(x: alt.X, at: float) -> alt.Chart:
    return alt.Chart(pd.DataFrame({"value": [at]})).mark_rule(color="#555", strokeDash=[3, 3]).encode(x)


def dots(
    rows: pd.DataFrame, axis: str, line: float | None = 0, log: bool = False, colours: Sequence[str] = COLOURS
) -> Any:
    """A row per `label`, with each `kind`'s `value`, and its interval where there are `lower` and `upper`."""
    rows = rows.filter(["label", "kind", "value", "lower", "upper"]).dropna(subset="value")
    rows = rows if "kind" in rows else rows.assign(kind="")
    kinds = list(rows["kind"].unique())
    scale = alt.Scale(type="log", nice=False, padding=12) if log else alt.Scale(zero=line == 0, padding=6)
    x, y, colour = alt.X("value:Q", title=axis, scale=scale), _labels(rows), _colour(kinds, colours)
    apart = "lower" in rows and rows.dropna(subset="lower")["kind"].nunique() > 1
    base = alt.Chart(rows[::-1]).encode(y, colour, *[alt.YOffset("kind:N", sort=kinds)] * apart)
    layers = [] if line is None else [_dashed(x, line)]
    if "lower" in rows:
        layers.append(base.mark_rule(strokeWidth=1.5).encode(alt.X("lower:Q", title=axis), alt.X2("upper:Q")))
    layers.append(base.mark_circle(size=45, opacity=1).encode(x))
    height = rows["label"].nunique() * (8 + 9 * len(kinds) if apart else 17)
    return alt.layer(*layers).properties(width=WIDTH, height=max(height, 17))


def heat(cells: pd.DataFrame, axis: str) -> Any:
    """Cells by `label` and `column`, shaded by `value` and showing `text`."""
    top = max(cells["value"].max(), 1e-12)
    cells = cells.assign(ink=np.where(cells["value"] > 0.7 * top, "white", "black"))
    y = alt.Y("label:N", sort=list(cells["label"].unique()), title=None, axis=alt.Axis(ticks=False, domain=False))
    x = alt.X("column:O", title=axis, axis=alt.Axis(orient="top", labelAngle=0, ticks=False, domain=False))
    shade = alt.Color(
        "value:Q", scale=alt.Scale(domain=[0, top], range=["#f6f8fa", BLUE], interpolate="rgb"), legend=None
    )
    base = alt.Chart(cells).encode(x, y)
    text = base.mark_text(fontSize=10).encode(alt.Text("text:N"), alt.Fill("ink:N", scale=None))
    return alt.layer(base.mark_rect(stroke="white").encode(shade), text).properties(
        width=alt.Step(34), height=alt.Step(19)
    )


def network(edges: pd.DataFrame, names: Sequence[str]) -> Any:
    """`names` on a circle, joined by each `treatment` and `comparator` with a line as thick as its `weight`."""
    angle = 2 * np.pi * np.arange(len(names)) / len(names)
    nodes = pd.DataFrame({"name": names, "x": np.sin(angle), "y": np.cos(angle)}).round(3)
    ends = nodes.set_index("name")
    edges = edges.nlargest(MAX_EDGES, "weight")
    edges = (
        edges[["weight"]]
        .join(edges[["treatment"]].join(ends, "treatment"))
        .join(edges[["comparator"]].join(ends.add_suffix("2"), "comparator"))
    )
    x, y = (
        channel(f"{name}:Q", axis=None, scale=alt.Scale(domain=[-1.08, 1.08]))
        for channel, name in ((alt.X, "x"), (alt.Y, "y"))
    )
    width = alt.StrokeWidth(
        "weight:Q", scale=alt.Scale(type="sqrt", zero=True, range=[0, 5 if len(edges) < 40 else 2.5]), legend=None
    )
    layers = [
        alt.Chart(edges[["x", "y", "x2", "y2", "weight"]].dropna())
        .mark_rule(color=GREY, opacity=0.7)
        .encode(x, y, alt.X2("x2:Q"), alt.Y2("y2:Q"), width),
        alt.Chart(nodes).mark_circle(size=70, color=BLUE, opacity=1).encode(x, y),
    ]
    for align, side in (("left", nodes["x"] >= 0), ("right", nodes["x"] < 0)):
        beside = nodes[side].assign(x=nodes["x"] * 1.05, y=nodes["y"] * 1.07)
        layers.append(alt.Chart(beside).mark_text(align=align, fontSize=11).encode(x, y, alt.Text("name:N")))
    size = max(300, 12 * len(names))
    return alt.layer(*layers).properties(width=size, height=size)
