"""Random draws that are the same on every machine and Python version, unlike `random`'s."""
import hashlib
from typing import Sequence, TypeVar

Item = TypeVar("Item")


class Dice:
    def __init__(self, key: str) -> None:
        self._key = key
        self._draws = 0

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        self._draws += 1
        digest = hashlib.sha256(f"{self._key}/{self._draws}".encode()).digest()
        return low + int.from_bytes(digest, "big") % (high - low + 1)

    def choice(self, items: Sequence[Item]) -> Item:
        return items[self.between(0, len(items) - 1)]

    def shuffled(self, items: Sequence[Item]) -> list[Item]:
        left = list(items)
        return [left.pop(self.between(0, len(left) - 1)) for _ in items]
