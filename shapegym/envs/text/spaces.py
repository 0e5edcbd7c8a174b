"""The spaces of environments that take and give text."""

import string
from collections.abc import Sequence
from typing import Any

from gymnasium import spaces
from gymnasium.error import CustomSpaceError
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory

LONGEST_TEXT, _LONGEST_SAMPLE = 8000, 200
_CHARACTERS = string.ascii_letters + string.digits + string.punctuation + " \n"


class Prose(spaces.Text):
    """Printable ASCII and newlines. Unlike ``Text``, it survives async shared memory."""

    def __init__(self, max_length: int = LONGEST_TEXT) -> None:
        super().__init__(max_length, min_length=0, charset=_CHARACTERS)

    def __repr__(self) -> str:
        return f"Prose({self.max_length})"


class _SharedProse(Sequence[str]):
    """Decodes on every read; Gymnasium decodes ``Text`` once, and then repeats that for ever."""

    def __init__(self, space: Prose, memory: Any, n: int = 1) -> None:
        self._source = (space, memory, n)

    def __deepcopy__(self, memo: Any) -> Any:
        return read_from_shared_memory.dispatch(spaces.Text)(*self._source)

    def __getitem__(self, index: Any) -> Any:
        return self.__deepcopy__(None)[index]

    def __len__(self) -> int:
        return self._source[2]


read_from_shared_memory.register(Prose, _SharedProse)  # type: ignore[arg-type]


class AnyText(Prose):
    """Every string, of any length and alphabet. Its samples are short and ASCII."""

    def __init__(self) -> None:
        super().__init__(_LONGEST_SAMPLE)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def __repr__(self) -> str:
        return "AnyText()"


@create_shared_memory.register(AnyText)
def _refuse_shared_memory(space: AnyText, *args: Any, **kwargs: Any) -> Any:
    """Gymnasium then advises ``shared_memory=False``."""
    raise CustomSpaceError("text of any length does not fit in shared memory")
