"""Seeded, invented tables of any shape, with blocks of columns that move together."""

import numpy as np
import pyarrow as pa

from cortec.schema.model import Schema


def invented(rows: int, columns: int, block: int = 5, seed: int = 0) -> tuple[Schema, pa.Table]:
    """`columns` counts the outcome. Every `block` columns share one hidden cause."""
    rng = np.random.default_rng(seed)
    width = columns - 1
    # The shape comes from its own stream, so that more rows are more of the same table.
    shape = np.random.default_rng([seed, 1])
    declared, table = {}, {}
    risk = np.full(rows, -1.3)
    for index in range(width):
        if index % block == 0:
            cause = rng.standard_normal(rows)
            strength = shape.uniform(0.5, 0.95)
            risk += shape.normal() * 1.5 / (1 + index // block) * cause
        value = strength * cause + np.sqrt(1 - strength**2) * rng.standard_normal(rows)
        name = f"c{index}"
        if shape.random() < 0.5:
            edges = [0, 30, 50, 75, 100, 150, 250, 400, 5000]
            declared[name] = {"type": "integer", "edges": edges}
            table[name] = np.minimum(100 * np.exp(0.8 * value), 5000).astype(np.int32)
        else:
            cuts = np.sort(shape.normal(0.3, 1.0, shape.choice([1, 1, 2, 3, 5, 9])))
            labels = [f"v{place}" for place in shape.permutation(len(cuts) + 1)]
            declared[name] = {"type": "category", "values": sorted(labels)}
            table[name] = pa.array(labels).take(np.searchsorted(cuts, value))
    declared["outcome"] = {"type": "category", "values": ["no", "yes"]}
    table["outcome"] = pa.array(["no", "yes"]).take((risk + rng.logistic(size=rows) > 0) * 1)
    schema = {"name": "invented", "target": "outcome", "positive": "yes", "columns": declared}
    return Schema.from_dict(schema | {"privacy": {"max_rows_per_person": 1}}), pa.table(table)
