"""The language-model decoder beside the maximum-entropy one.

    python -m benchmarks.llm --data FOLDER [--only prompt|concurrency|model]

prompt       A scripted server that obeys the prompt, on Adult: does the prompt carry enough?
concurrency  Eight calls at a time against one, on a server that takes a second to answer.
model        Real models on three columns of NHANES, beside a script that obeys the prompt and one
             that guesses. Each --model is one that .ci/llama.sh has installed, or that --base-url
             serves. The default has 135M parameters; the paper's figures are from a 14B model.
"""

import argparse
import logging
import os
import tempfile
import time
import tomllib
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from benchmarks.llm_llama import MODEL, llama
from benchmarks.llm_server import guessing, obedient, serving
from cortec.api.decode import decode
from cortec.assess.fidelity import total_variation
from cortec.curator.count.memory import CodedCounter
from cortec.curator.settings import Settings
from cortec.curator.unpaid import measure
from cortec.decode.llm.settings import LanguageModel
from cortec.errors import CortecError
from cortec.privacy.budget import Budget
from cortec.schema.model import Schema
from cortec.tables.code.rows import read_rows

SCHEMAS = Path(__file__).parent / "schemas"
EPSILON = 2
DRAWS = 2
REFERENCE_DRAWS = 10  # enough to show how much a draw of a few dozen rows varies
NARROW = ("age", "sex", "diabetes")


def training_rows(path, schema):
    codes = read_rows(path, schema).codes
    return codes[
        :, np.random.default_rng(42).permutation(codes.shape[1])[: codes.shape[1] * 4 // 5]
    ]


def released(train, schema, method):
    return measure(CodedCounter(train), schema, Settings(Budget.of(EPSILON, 0), method))


def narrow_nhanes(data):
    document = tomllib.loads((SCHEMAS / "nhanes.toml").read_text())
    document["columns"] = {name: document["columns"][name] for name in NARROW}
    schema = Schema.from_dict(document)
    return schema, training_rows(data / "nhanes.csv.gz", schema)


def report(title, train, schema, draws):
    """Print a table from each source's name and its draws, which are frames."""
    sizes = [column.size for column in schema.columns.values()]
    coded = {name: [read_rows(f, schema).codes for f in frames] for name, frames in draws.items()}
    n = next(iter(coded.values()))[0].shape[1]
    coded["real sample"] = [train[:, start : start + n] for start in range(0, 10 * n, n)]
    print(f"\n{title}, epsilon {EPSILON}, {n:,} rows\n\n| Source | TV 1 | TV 2 |\n|---|---|---|")
    for name, samples in coded.items():
        found = (spread([total_variation(train, s, sizes, k) for s in samples]) for k in (1, 2))
        print(f"| {name} | {' | '.join(found)} |", flush=True)


def spread(values):
    """The mean, and the range if there are several draws."""
    ends = f" ({min(values):.3f} to {max(values):.3f})" if len(values) > 1 else ""
    return f"{np.mean(values):.3f}{ends}"


def prompt(options):
    schema = Schema.load(SCHEMAS / "adult.toml")
    train = training_rows(options.data / "adult.csv.gz", schema)
    draws = {}
    with serving() as server:
        scripted = LanguageModel(server.url, "scripted")
        for method in ("paper", "linked"):
            release = released(train, schema, method)
            for name, decoder in (("maximum entropy", None), ("scripted server", scripted)):
                draws[f"{method}, {name}"] = [
                    decode(release, 1_000, seed=seed, decoder=decoder) for seed in range(DRAWS)
                ]
    report("Adult", train, schema, draws)


def concurrency(options):
    def slow(asked):
        time.sleep(1)
        return obedient(asked)

    schema, train = narrow_nhanes(options.data)
    release = released(train, schema, "paper")
    seconds = {}
    with serving() as server:
        # Imports and compilation belong to neither run.
        decode(release, 10, decoder=LanguageModel(server.url, "scripted"))
    print("\n| Calls at a time | Calls | Seconds, whole decoding |\n|---|---|---|")
    for at_a_time in (1, 8):
        with serving(slow) as server, tempfile.TemporaryDirectory() as folder:
            decoder = LanguageModel(server.url, "scripted", concurrency=at_a_time)
            start = time.perf_counter()
            decode(release, 600, seed=0, decoder=decoder, output=Path(folder, "rows.csv"))
            seconds[at_a_time] = time.perf_counter() - start
        print(f"| {at_a_time} | {len(server.requests)} | {seconds[at_a_time]:.1f} |", flush=True)
    print(f"\nEight at a time are {seconds[1] / seconds[8]:.1f} times as fast as one.")


def model(options):
    def written(url, name, seed=0):
        # A weak model may never fill the pool, so calls are capped. The log counts any top-up.
        decoder = LanguageModel(
            url, name, pool_factor=2, concurrency=1, timeout=3_600, max_calls=options.calls
        )
        return decode(release, options.rows, seed=seed, decoder=decoder, top_up=True)

    schema, train = narrow_nhanes(options.data)
    release = released(train, schema, "paper")
    seeds = range(REFERENCE_DRAWS)
    draws = {"maximum entropy": [decode(release, options.rows, seed=seed) for seed in seeds]}
    for script in (obedient, guessing):
        with serving(script) as server:
            name = f"{script.__name__} script"
            draws[name] = [written(server.url, name, seed) for seed in seeds]
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cortec").setLevel(logging.INFO)
    for name in options.model:
        before = os.times()
        with nullcontext(options.base_url) if options.base_url else llama(name) as url:
            try:
                draws[name] = [written(url, name)]
            except CortecError as error:
                print(f"{name} gave no table: {error}")
        if not options.base_url:
            print(f"{name}: {sum(os.times()[2:4]) - sum(before[2:4]):.0f} CPU s", flush=True)
    report("Three columns of NHANES, method paper", train, schema, draws)


def main():
    parts = {part.__name__: part for part in (prompt, concurrency, model)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--base-url")
    parser.add_argument("--model", nargs="+", default=[MODEL])
    parser.add_argument("--rows", type=int, default=20, help="rows to decode with a real model")
    parser.add_argument("--calls", type=int, default=4, help="the most calls that it gets")
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
