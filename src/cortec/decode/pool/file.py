"""Selection over a table of rows from any generator."""

import numpy as np

from cortec.decode.draw import Draw
from cortec.decode.pool.rejection import Rejection, acceptance
from cortec.decode.pool.selection import Selector, check_pool_size
from cortec.model.numeric import Codes
from cortec.progress import log
from cortec.tables.code.coding import coded_batches
from cortec.tables.read.source import Data


def rows_from_table(draw: Draw, data: Data, rng: np.random.Generator) -> Codes:
    check_pool_size(draw.n)
    parts, total = [], 0
    for part in coded_batches(data, draw.release.table_schema, strict=False, person=False):
        parts.append(part.codes[:, ~part.outside].astype(np.uint16))
        total += len(part.outside)
        check_pool_size(total)
    inside = np.concatenate(parts, axis=1)
    selector = Selector(draw)
    pool, rejected = selector.acceptable(inside)
    rejected[Rejection.OUTSIDE] = total - inside.shape[1]
    log.info(acceptance(pool.shape[1], rejected))
    if rejected[Rejection.OUTSIDE]:
        log.info("To see which values are outside, run `cortec check POOL --schema RELEASE`.")
    covering = selector.covering(pool, rng, why="", mend="Give a larger pool, lower -n")
    return selector.choose(covering, pool.shape[1], rng)
