"""Finding a phrase in a clinical note, and judging what the note says of it. No Spark."""
