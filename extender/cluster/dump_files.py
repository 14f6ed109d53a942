"""Files that kubectl has written."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from extender.cluster.snapshot import Snapshot
from extender.cluster.text import parse_yaml, read_text
from extender.model.errors import InputError


def read_documents(path: Path) -> Iterator[tuple[str, object]]:
    """Each document of a file, with the words that place it in a message."""
    try:
        documents = parse_yaml(read_text(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for number, document in enumerate(documents, 1):
        yield f"{path}: document {number}", document


def read_snapshot(paths: Sequence[Path], tell: Callable[[str], None]) -> Snapshot:
    snapshot = Snapshot()
    for path in paths:
        tell(f"Reading {path}")
        for place, document in read_documents(path):
            snapshot.add(document, place)
    return snapshot
