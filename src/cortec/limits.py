"""The stated limits on size. Input past one of them is refused before any work is done."""

MAX_COLUMNS = 300
MAX_BINS = 5_000  # of one column
MAX_TOTAL_BINS = 30_000  # over all columns
MAX_CLASSES = 100
MAX_RULES = 1_000
MAX_COHORTS = 500  # cells of the cohort rule
MAX_TABLE_CELLS = 200_000
MAX_RELEASE_CELLS = 1_000_000
MAX_MECHANISMS = 20_000
MAX_MODEL_CELLS = 4_000_000  # over all cliques of the decoder's junction tree
MAX_ROWS_PER_PERSON = 1_000_000
MAX_SCHEMA_BYTES = 4 * 2**20
MAX_RELEASE_BYTES = 32 * 2**20
MIN_EPSILON = 1e-6
MAX_EPSILON = 1e6
MAX_DRAW = 10**10  # rows of one decoding
MAX_FILE_COLUMNS = 20_000  # of a table as it is stored, read or not
MAX_LINE_CHARACTERS = 4_000_000  # of one row of a text file
MAX_SHEET_CELLS = 16_000_000  # from the corner of a sheet to its last filled cell
MAX_WORKBOOK_BYTES = 2**30  # unpacked
FLOOR = 150  # by default, the fewest rows that a cohort or a cell may have after noise
MAX_POOL_ROWS = 500_000  # from a language model or a file
MAX_BATCH_ROWS = 200  # in one call to a language model
MAX_CONCURRENCY = 64
AUDIT_RUNS = 15_000  # by default, the releases that an audit makes of each table
