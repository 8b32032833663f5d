"""Column expressions that several studies share."""

from pyspark.sql import Column
from pyspark.sql import functions as F


def age_on(day: str) -> Column:
    """In whole years. Someone born on 29 February turns a year older on 1 March."""
    before_birthday = F.date_format(day, "MMdd") < F.date_format("birth_date", "MMdd")
    return F.year(day) - F.year("birth_date") - before_birthday.cast("int")


def uniform_draw(seed: int) -> Column:
    """From 0 to 1, by a hash of the id, so a person keeps a side whatever else is in the data."""
    digest = F.sha2(F.concat(F.lit(f"{seed}:"), "person_id"), 256)
    return F.conv(digest.substr(1, 8), 16, 10).cast("bigint") / 2**32
