"""A saved model: a pickle of plain data and of the libraries' own estimators, and of no class of this package."""

import pickle
import zlib
from typing import Any

from rwe_spark.errors import RweError
from rwe_spark.formats import FORMAT_VERSION, check_format
from rwe_spark.places import PRIVATE, Place, latest_run, place

MAGIC = b"rwe-spark model "
Model = dict[str, Any]


def dumped(study: str, model: Model) -> bytes:
    return MAGIC + b"%d\n" % FORMAT_VERSION + zlib.compress(pickle.dumps(model | {"study": study}), 1)


def load_model(path: str | Place) -> Model:
    """From a `.model` file, or an output folder that has one. Loading runs code, so the file must be trusted."""
    given = place(path)
    found = [given]
    if (given / "runs").exists():
        private = given / PRIVATE / latest_run(given).name
        found = [one for one in private.iterdir() if one.name.endswith(".model")] if private.exists() else []
    if len(found) != 1:
        raise RweError(f"Give one .model file. {path} has: {', '.join(sorted(map(str, found))) or 'none'}.")
    return loaded(found[0].read_bytes(), found[0])


def loaded(saved: bytes, name: object = "The model") -> Model:
    header, _, content = saved.partition(b"\n")
    if not header.startswith(MAGIC):
        raise RweError(f"{name} is not a model that rwe saved.")
    check_format(name, int(header.removeprefix(MAGIC)))
    return pickle.loads(zlib.decompress(content))
