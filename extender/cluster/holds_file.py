"""holds.json: the holds whose bindings may still be under way after a restart."""

from typing import BinaryIO

import msgspec

from extender.cluster.state_dir import check_format
from extender.model.objects import decode
from extender.policy.holds import SavedHold

FORMAT = 1


class _Header(msgspec.Struct):
    format: int


class _Contents(_Header):
    holds: list[SavedHold]


def write_holds(file: BinaryIO, holds: list[SavedHold]) -> None:
    file.write(msgspec.json.encode(_Contents(FORMAT, holds)))


def read_holds(file: BinaryIO) -> list[SavedHold]:
    content = file.read()
    check_format(decode(content, _Header).format, FORMAT)
    return decode(content, _Contents).holds
