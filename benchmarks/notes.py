"""The note rules against medspaCy, on one core: `python -m benchmarks.notes SENTENCES.csv PYTHON`.

The file has the columns `concept` and `sentence`. PYTHON is an interpreter with medspaCy, which needs NumPy 1.
"""

import csv
import subprocess
import sys
import time
from pathlib import Path


def ours():
    from rwe_spark.notes.judge import Note
    from rwe_spark.notes.triggers import load_triggers

    triggers = load_triggers()
    return lambda rows: [Note(text, triggers).about(concept) for concept, text in rows]


def theirs():
    """Its fastest form: the concept's span is given, and each row is one sentence."""
    import medspacy
    from loguru import logger

    logger.remove()
    nlp = medspacy.load(medspacy_enable=["medspacy_context"])
    context = nlp.get_pipe("medspacy_context")

    def judge(concept, text):
        doc = nlp.make_doc(text)
        for token in doc:
            token.is_sent_start = token.i == 0
        start = max(text.find(concept), 0)
        doc.ents = [doc.char_span(start, min(start + len(concept), len(text)), "X", alignment_mode="expand")]
        return context(doc).ents[0]._.is_negated

    return lambda rows: [judge(*row) for row in rows]


def rate(judge, path):
    with Path(path).open() as file:
        rows = [(row["concept"].lower(), row["sentence"].lower()) for row in csv.DictReader(file)]
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        judge(rows)
        seconds.append(time.perf_counter() - started)
    return len(rows) / sorted(seconds)[2]


if __name__ == "__main__":
    if len(sys.argv) == 2:
        print(rate(theirs(), sys.argv[1]))
    else:
        peer = float(subprocess.check_output([sys.argv[2], __file__, sys.argv[1]]))
        own = rate(ours(), sys.argv[1])
        print(f"{own:,.0f} sentences a second; medspaCy {peer:,.0f}; {own / peer:.1f} times as fast")
