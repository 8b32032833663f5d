from itertools import combinations

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from rwe_spark import tables
from rwe_spark.export import export, write_files

LOSSES = st.lists(st.sampled_from([0, 0, 1, 3, 10, 11, 12, 40, 500]), min_size=2, max_size=12)


def attrition(people, snapshots):
    return pd.DataFrame({"position": range(len(people)), "step": "a rule", "people": people, "snapshots": snapshots})


@given(LOSSES)
def test_no_attrition_count_or_difference_is_from_1_to_10(losses):
    counts = [sum(losses[place:]) for place in range(len(losses))]
    ranked = counts.pop()
    ranked *= ranked > 35
    public = export(
        {"attrition": attrition([2 * one for one in counts], counts), "rankings": pd.DataFrame({"n": [ranked]})}
    )
    for shown in ([*public["attrition"]["snapshots"].dropna(), ranked], public["attrition"]["people"].dropna()):
        assert not any(0 < abs(one - other) < 11 for one, other in combinations([0, *shown], 2))
    if all(loss == 0 or loss > 35 for loss in losses):
        assert list(public["attrition"]["snapshots"]) == counts


@given(LOSSES)
def test_a_profile_total_does_not_give_away_a_hidden_part(parts):
    rows = [
        ("lab.read", sum(parts), None, None),
        *((f"lab.{at}", one, "lab.read", None) for at, one in enumerate(parts)),
    ]
    rows.append(("results", max(parts[0] - 3, 0), None, "lab.0"))
    shown = export({"profile": pd.DataFrame(rows, columns=tables.PROFILE.names)})["profile"].set_index("measure")[
        "value"
    ]
    assert not shown.between(1, 10).any()
    assert pd.isna(shown["lab.read"]) == any(0 < one < 11 for one in parts)
    assert pd.isna(shown["results"]) == (parts[0] > 0)


def test_table_1_hides_rare_and_nearly_universal_values():
    rows = [(0, "train", "rare", 500, 0, 4), (1, "train", "universal", 500, 0, 497), (2, "train", "common", 500, 0, 50)]
    rows += [(3, "train", "female", 500, 2, 250), (0, "test", "rare", 100, 0, 0)]
    table = pd.DataFrame(rows, columns=tables.CHARACTERISTICS.names[:6]).assign(mean=float("nan"), sd=float("nan"))
    public = export({"attrition": attrition([400, 300], [600, 500]), "characteristics": table})["characteristics"]
    assert public.set_index(["covariate", "split"])["percent"].dropna().to_dict() == {
        ("common", "train"): 10,
        ("rare", "test"): 0,
    }
    assert public["missing"].isna().sum() == 1
    # Its size would restore an attrition row that is hidden.
    assert (
        export({"attrition": attrition([900, 400, 300], [900, 505, 500]), "characteristics": table})["characteristics"]
        .query("split == 'test'")
        .empty
    )


def test_a_crude_difference_that_would_reveal_a_count_is_hidden():
    rows = [("s", "rare", 1, 0.2, 0, 1, 2), ("s", "common", 1, 0.2, 0, 1, 50)]
    public = export({"balance": pd.DataFrame(rows, columns=tables.BALANCE.names), "arms": pd.DataFrame()})
    assert list(public) == ["balance"]
    assert list(public["balance"]["mean_smd_before"].isna()) == [True, False]
    assert "smallest_cell" not in public["balance"]


def test_a_name_cannot_become_a_spreadsheet_formula(tmp_path):
    write_files({"t": pd.DataFrame({"treatment": ["=1+1", "@a", "a+b", "-1"], "effect": -1.5})}, tmp_path / "results")
    assert (tmp_path / "results/t.csv").read_text().split()[1:] == ["'=1+1,-1.5", "'@a,-1.5", "a+b,-1.5", "-1,-1.5"]
