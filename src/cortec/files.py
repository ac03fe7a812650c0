"""Files that are read within a limit, and written whole or not at all."""

import errno
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from cortec.errors import CortecError

PathLike = str | os.PathLike[str]


class NameTakenError(CortecError):
    """A file that is never overwritten exists already."""


def read_text(path: PathLike, what: str, limit: int, encoding: str = "utf-8-sig") -> str:
    """Read a UTF-8 document of at most `limit` bytes. `what` names it in messages."""
    try:
        with open(path, "rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise CortecError(f"{path} is over the limit of {limit // 2**20} MB for a {what}.")
        return content.decode(encoding)
    except OSError as error:
        raise CortecError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path."
        ) from None
    except UnicodeDecodeError:
        raise CortecError(f"{path} is not UTF-8 text, as a {what} must be.") from None


def check_writable(path: PathLike, *, overwrite: bool = True) -> None:
    """Refuse now what `whole_file` would refuse after the work. It leaves nothing behind."""
    target = _file_named(path)
    if not overwrite and os.path.lexists(target):
        raise _exists(target)
    if os.path.exists(target) and not os.path.isfile(target):
        raise CortecError(f"{target} is a device or a pipe. Name a file to write.")
    if _holds_release(target):
        raise CortecError(f"{target} is a release, and is never overwritten. Choose another name.")
    with _writing(target):
        # Folders still to be made are tried out apart, where no other process is using them.
        found = next(folder for folder in target.absolute().parents if os.path.lexists(folder))
        found.mkdir(exist_ok=True)
        rest = target.absolute().relative_to(found)
        if len(rest.parts) == 1 or ".." in rest.parts:
            _new_draft(target).unlink()
        else:
            with tempfile.TemporaryDirectory(prefix=".", suffix=".draft", dir=found) as trial:
                _new_draft(trial / rest)


def check_distinct(output: PathLike, *inputs: object) -> None:
    """Refuse an output that would replace a file which the command reads."""
    for given in inputs:
        both_exist = isinstance(given, str | os.PathLike) and all(
            map(os.path.exists, (given, output))
        )
        if both_exist and os.path.samefile(str(given), output):
            raise CortecError(f"{output} is also an input. Choose another name for the output.")


class Drafts:
    """Files that belong together. They take their names when the block ends: all, or none."""

    def __init__(self, *, overwrite: bool = True) -> None:
        self._overwrite = overwrite
        self._drafts: dict[Path, Path] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._rename()
        finally:
            for draft in self._drafts.values():
                draft.unlink(missing_ok=True)

    @contextmanager
    def of(self, path: PathLike) -> Iterator[Path]:
        """Yield a draft to write, which is to take the name `path`."""
        target = _file_named(path)
        with _writing(target):
            self._drafts[target] = draft = _new_draft(target)
            yield draft
            with open(draft, "r+b") as file:
                os.fsync(file.fileno())

    def _rename(self) -> None:
        # Several names cannot change in one step. So every old file moves aside first, and even a
        # kill cannot leave an old one beside a new one.
        several = self._drafts if len(self._drafts) > 1 else {}
        aside = {target: draft.with_suffix(".old") for target, draft in several.items()}
        try:
            for target in filter(os.path.isfile, aside if self._overwrite else ()):
                with _writing(target):
                    os.replace(target, aside[target])
            for target, draft in self._drafts.items():
                with _writing(target):
                    (os.replace if self._overwrite else _rename_if_absent)(draft, target)
        except BaseException:
            for target in (target for target, draft in several.items() if not draft.exists()):
                target.unlink()
            for target in (target for target, old in aside.items() if os.path.lexists(old)):
                os.replace(aside[target], target)
            raise
        for old in aside.values():
            old.unlink(missing_ok=True)


@contextmanager
def whole_file(path: PathLike, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a draft to write, which takes the name `path` only if the block succeeds."""
    with Drafts(overwrite=overwrite) as drafts, drafts.of(path) as draft:
        yield draft


def write_text(path: PathLike, text: str, *, overwrite: bool = True) -> None:
    with whole_file(path, overwrite=overwrite) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def _file_named(path: PathLike) -> Path:
    # `Path` drops a final slash, and with it the sign that a folder was meant.
    if os.path.isdir(path) or os.path.basename(path) in ("", "."):
        raise CortecError(f"{os.fspath(path) or '.'} is a folder. Name a file to write.")
    return Path(path)


def _holds_release(target: Path) -> bool:
    try:
        with open(target, "rb") as file:
            return bool(re.match(rb'\s*{\s*"format_version"', file.read(100)))
    except OSError:
        return False


def _new_draft(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.draft")
    draft.touch(exist_ok=False)
    return draft


def _rename_if_absent(draft: Path, target: Path) -> None:
    try:
        # A link, unlike a rename, fails when another process took the name first.
        os.link(draft, target)
    except OSError:
        if os.path.lexists(target):
            raise _exists(target) from None
        # Some shared drives have no links. There an empty file claims the name.
        target.touch(exist_ok=False)
        os.replace(draft, target)


def _exists(target: Path) -> CortecError:
    return NameTakenError(
        f"{target} already exists, and is never overwritten. Choose another name."
    )


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        why = "a file stands in its path" if isinstance(error, FileExistsError) else error.strerror
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        mend = "Make room, or lift the limit." if full else "Choose a folder that you can write to."
        raise CortecError(f"Cannot write {target}: {why or error}. {mend}") from None
