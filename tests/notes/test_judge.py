import hashlib
import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from rwe_spark.notes.judge import MAX_NOTE, Note
from rwe_spark.notes.triggers import load_triggers
from rwe_spark.pipeline.flat import notes_file

TRIGGERS = load_triggers()


def marks(text):
    return [" ".join(sorted(one.marks)) for one in Note(text, TRIGGERS).mentions()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Low blood sugar at lunch. No hypoglycaemia since.", ["event", "negated"]),
        ("No chest pain, but had hypoglycemia.", ["event"]),
        ("Hypoglycemia with a seizure.", ["event severe"]),
        ("Hypoglycemia without loss of consciousness.", ["event"]),
        ("PMH:\n- asthma\n- hypoglycemia\n\nHypoglycemia in clinic.", ["historical", "event"]),
        ("Family History\nHypoglycemia\nPlan: treat hypoglycemia if it recurs", ["other_person", "hypothetical"]),
        ("She feels well and denies any dizziness, sweating or\r\nhypoglycemia.", ["negated"]),
        ("No rash\nHypoglycemia overnight", ["event"]),
        ("On oral hypoglycemic agents. Hypoglycemia unawareness.", ["drug_class", "unawareness"]),
        ("Hypothyroidism and hypotension. Follows a low sugar diet.", []),
    ],
)
def test_a_mention_is_judged_in_its_sentence_and_section(text, expected):
    assert marks(text) == expected


@given(
    st.lists(st.text(max_size=8) | st.sampled_from(["hypoglycemia", "no", "İ", ":", "\r\n", ". ", "PMH:"])).map(
        " ".join
    )
)
def test_any_text_is_judged_and_places_point_into_it(text):
    found = list(Note(text, TRIGGERS).mentions())
    assert [text[one.start : one.end] for one in found] == re.findall("hypoglycemia", text)


def test_negation_and_history_on_the_held_out_half_of_negex(data, tmp_path):
    """Labelled by a physician for Wendy Chapman's group. The rules were developed on the other half."""
    rows = pd.read_csv(data / "reference/negex/sentences.csv")
    rows = rows.assign(sentence=rows["sentence"].str.lower(), concept=rows["concept"].str.lower())
    half = [hashlib.sha256(re.sub("[^a-z0-9]", "", text).encode()).digest()[1] % 2 for text in rows["sentence"]]
    rows = rows[pd.Series(half) == 1]
    notes_file(rows, text="sentence", concept="concept", out=tmp_path)
    found = pd.read_csv(tmp_path / "rows/mentions.csv")
    assert f1_score(rows["negation"] == "Negated", found["negated"]) >= 0.97
    assert f1_score(rows["temporality"] == "Historical", found["historical"]) >= 0.80


def test_events_in_held_out_model_labelled_sentences(rwe, tmp_path):
    path = Path(__file__).with_name("sentences_held_out.csv")
    rwe("notes", path, "--text", "text", "--out", tmp_path)
    rows = pd.read_csv(path)
    found = pd.read_csv(tmp_path / "rows/mentions.csv").groupby("row").max().reindex(rows.index, fill_value=0)
    assert f1_score(rows["event"], found["event"]) >= 0.95
    assert f1_score(rows["severe"], found["severe"]) >= 0.85


def test_no_text_leaves_and_a_single_column_may_hold_any_separator(rwe, tmp_path):
    (tmp_path / "in.csv").write_text('Note\nZQX, well; no | hypoglycemia\nnothing\n"ZQX:\nhad a hypo"\n')
    said = rwe("notes", tmp_path / "in.csv", "--text", "note", "--out", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/rows/mentions.csv")[["row", "event"]].to_numpy().tolist() == [[0, 0], [2, 1]]
    written = "".join(path.read_text() for path in (tmp_path / "out").rglob("*.*") if path.is_file())
    assert "zqx" not in (said + written).lower()


def test_a_huge_note_is_refused(rwe, tmp_path):
    pd.DataFrame({"text": ["a" * (MAX_NOTE + 1)]}).to_parquet(tmp_path / "in.parquet")
    assert "over the limit" in rwe(
        "notes", tmp_path / "in.parquet", "--text", "text", "--out", tmp_path / "o", status=1
    )
