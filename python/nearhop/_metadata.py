"""The dict that `Index.metadata` gives."""

from collections.abc import Callable
from typing import Any

from nearhop._native import Index


def _writing_through(change: Callable[..., Any]) -> Any:
    def method(self: "Metadata", /, *args: Any, **kwargs: Any) -> Any:
        # Change a fresh copy, so that entries set elsewhere survive and a refused value leaves no trace.
        with self._index.transaction():
            entries = dict(self._index.metadata)
            result = change(entries, *args, **kwargs)
            self._index.metadata = entries
        dict.clear(self)
        dict.update(self, entries)
        return self if result is entries else result

    return method


class Metadata(dict[str, str]):
    """A dict of strings whose changes reach the index."""

    def __init__(self, index: Index, entries: dict[str, str]) -> None:
        super().__init__(entries)
        self._index = index

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    __setitem__ = _writing_through(dict.__setitem__)
    __delitem__ = _writing_through(dict.__delitem__)
    __ior__ = _writing_through(dict.__ior__)
    clear = _writing_through(dict.clear)
    pop = _writing_through(dict.pop)
    popitem = _writing_through(dict.popitem)
    setdefault = _writing_through(dict.setdefault)
    update = _writing_through(dict.update)
