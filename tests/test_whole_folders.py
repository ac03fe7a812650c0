"""Files that belong together are replaced all at once, or not at all."""

import os
from itertools import count

import pytest

import cortec
from tests.invented import family, family_schema
from tests.small import release_of, small_codes, small_schema

REAL = family(200)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def decoding():
    release = cortec.release(REAL, family_schema(), epsilon=1)
    return lambda folder, seed: cortec.decode(release, 50, output=folder, seed=seed, package=True)


def drawing():
    release = release_of(small_codes(2_000), small_schema())
    return lambda folder, seed: cortec.decode(release, 50, output=folder, seed=seed, draws=2)


def splitting():
    return lambda folder, seed: cortec.split(REAL, family_schema(), output=folder, seed=seed)


def interrupting(name, turn, patch):
    calls, real = count(1), getattr(os, name)

    def call(*arguments):
        if next(calls) == turn:
            raise KeyboardInterrupt
        return real(*arguments)

    patch.setattr(os, name, call)


@pytest.mark.parametrize("job", [decoding, drawing, splitting])
def test_an_interrupted_job_leaves_the_old_files(tmp_path, job):
    write = job()
    write(tmp_path, 1)
    before = files(tmp_path)
    # The second file is being finished, or the last is about to take its name.
    for name, turn in (("fsync", 2), ("replace", 2 * len(before))):
        with pytest.MonkeyPatch.context() as patch:
            interrupting(name, turn, patch)
            with pytest.raises(KeyboardInterrupt):
                write(tmp_path, 2)
        assert files(tmp_path) == before
    write(tmp_path, 2)
    assert files(tmp_path).keys() == before.keys()
    assert files(tmp_path) != before
