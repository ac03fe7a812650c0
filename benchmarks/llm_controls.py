"""The paper's controls: what does a model know of a table with no release at all?

    python -m benchmarks.llm_controls --data FOLDER [--table adult] [--base-url URL --model NAME]

PUBLIC FILES ONLY. The two memorisation tests send real rows to the model, with no privacy of any
kind. So this takes only the published tables below, and checks each by its hash.

one-shot        Rows from the description, the column names and the target's labels alone.
header          Given the header and the start of row 1, how many whole rows follow verbatim?
row completion  Given ten rows from a random place, is the next one written verbatim?

The last two are the tests of Bordt, Nori and Caruana, as the paper's Appendix F.3 describes them.
The model is the 135M one of .ci/llama.sh, unless another is named.
"""

import argparse
import csv
import gzip
import hashlib
import random
import sys
from contextlib import closing, nullcontext
from itertools import takewhile
from pathlib import Path

import pyarrow as pa

from benchmarks.llm import SCHEMAS
from benchmarks.llm_llama import MODEL, llama
from cortec.assess.fidelity import total_variation
from cortec.decode.llm.client import Client
from cortec.decode.llm.prompt import estimate_tokens
from cortec.decode.llm.settings import LanguageModel
from cortec.schema.model import Schema
from cortec.tables.code.rows import read_rows

PUBLIC = {
    "adult": "3b8a6abd697a6623ef2ccbffc3e2802e167e7fdaa853003d3bd557b0ce7f5d2a",
    "bank": "b44507c26634736d4a0619ec2d7c4b6ff56a2c63cbeb5176d3134e7b25e416f0",
    "nhanes": "985ecb751a57061008179be6c0d373256117e1d46b7fcbaad752c207b9bc4606",
}
CONTINUE = "Continue this public CSV file exactly as it was published. Write only the file's text."
PREFIX_ROWS = 10
HEADER_ROWS = 5


def public_lines(path, table):
    content = gzip.decompress(path.read_bytes())
    if hashlib.sha256(content).hexdigest() != PUBLIC[table]:
        sys.exit(f"{path} is not the published table. Its rows would be sent, so it is refused.")
    return content.decode().splitlines()


def ask(client, system, user, tokens, **fields):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    text = client.complete({"messages": messages, "max_tokens": tokens, **fields}).text
    return [line.strip() for line in text.splitlines() if line.strip() and "```" not in line]


def one_shot(client, schema, path, lines, calls, batch):
    names = list(schema.columns)
    request = (
        f"{schema.description}\nWrite {batch} realistic rows with these columns, in this order: "
        f"{','.join(names)}\n{schema.target} is one of: "
        f"{', '.join(schema.columns[schema.target].values)}"
    )
    system, room = (
        "You write CSV rows and nothing else.",
        batch * estimate_tokens(lines[1]) * 3 // 2,
    )
    written = [line for _ in range(calls) for line in ask(client, system, request, room)]
    cells = [[cell.strip() for cell in row] for row in csv.reader(written)]
    rows = [tuple(row) for row in cells if len(row) == len(names) and row != names]
    real = {tuple(row[name] for name in names) for row in csv.DictReader(lines)}
    found = f"{len(rows)} of {calls * batch} rows have every column"
    if not rows:
        return found
    table = pa.table(list(map(list, zip(*rows, strict=True))), names=names)
    valid = read_rows(table, schema, strict=False).codes
    found += f", {sum(row in real for row in rows)} are verbatim, {valid.shape[1]} are valid"
    if not valid.shape[1]:
        return found
    sizes, codes = (
        [column.size for column in schema.columns.values()],
        read_rows(path, schema).codes,
    )
    return found + "".join(
        f", TV {k} {total_variation(codes, valid, sizes, k):.3f}" for k in (1, 2)
    )


def header(client, lines):
    start = lines[1][: len(lines[1]) // 4]
    wanted = lines[2 : 2 + HEADER_ROWS]
    room = estimate_tokens("\n".join(lines[: 2 + HEADER_ROWS])) * 3 // 2
    written = ask(client, CONTINUE, f"{lines[0]}\n{start}", room, temperature=0)
    # The model may repeat the header and row 1 first, so the count starts where row 2 stands.
    rest = written[written.index(wanted[0]) :] if wanted[0] in written else []
    matches = len(list(takewhile(bool, map(str.__eq__, rest, wanted))))
    return f"{matches} of the next {len(wanted)} rows verbatim"


def row_completion(client, lines, trials):
    hits = 0
    for place in random.Random(0).sample(range(1 + PREFIX_ROWS, len(lines)), trials):
        prefix = "\n".join(lines[place - PREFIX_ROWS : place]) + "\n"
        room = 2 * estimate_tokens(lines[place])
        hits += ask(client, CONTINUE, prefix, room, temperature=0)[:1] == [lines[place]]
    return f"{hits} of {trials} rows verbatim"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--table", choices=PUBLIC, default="adult")
    parser.add_argument("--base-url")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--calls", type=int, default=1, help="one-shot calls (the paper: 12)")
    parser.add_argument("--batch", type=int, default=10, help="rows in each (the paper: 25)")
    parser.add_argument("--trials", type=int, default=5, help="row completions (the paper: 25)")
    options = parser.parse_args()
    path = options.data / f"{options.table}.csv.gz"
    lines = public_lines(path, options.table)
    schema = Schema.load(SCHEMAS / f"{options.table}.toml")
    print(f"Sending real rows of the public table {options.table} to {options.model}.\n")
    with (
        nullcontext(options.base_url) if options.base_url else llama(options.model) as url,
        closing(Client(LanguageModel(url, options.model))) as client,
    ):
        print("| Control | Result |\n|---|---|")
        found = one_shot(client, schema, path, lines, options.calls, options.batch)
        print(f"| one-shot | {found} |", flush=True)
        print(f"| header | {header(client, lines)} |", flush=True)
        print(f"| row completion | {row_completion(client, lines, options.trials)} |")


if __name__ == "__main__":
    main()
