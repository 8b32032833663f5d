"""A wide flat file's features as a sparse matrix, built a column at a time."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from rwe_spark.sources.covariates import Encoding, encoded
from rwe_spark.sources.flat import FlatFile


def feature_matrix(
    file: FlatFile, encoding: Encoding, medians: Mapping[str, float] | None = None
) -> tuple[sparse.csr_array, list[str], dict[str, float]]:
    """The matrix, its columns' names, and the medians that fill gaps: the given ones, or else the file's own.

    A column that had gaps in training has another beside it that flags them.
    """
    columns, found = {}, {}
    for source, levels in encoding.items():
        for name, values in encoded(file, {source: levels}).items():
            name, gaps = str(name), values.isna()
            found[name] = float(np.nan_to_num(values.dropna().median())) if medians is None else medians[name]
            columns[name] = sparse.csc_array(values.fillna(found[name]).to_numpy(np.float32)[:, None])
            if levels is None and (gaps.any() if medians is None else f"{name} missing" in medians):
                found[f"{name} missing"], columns[f"{name} missing"] = (
                    0,
                    sparse.csc_array(gaps.to_numpy(np.float32)[:, None]),
                )
    return sparse.hstack(list(columns.values()), "csc").tocsr(), list(columns), found
