"""Each kind of saved file has a format number of its own."""

import json
from dataclasses import dataclass
from pathlib import Path

from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike


@dataclass(frozen=True)
class Format:
    """A kind of saved file, declared beside the code that writes it. Older numbers must open."""

    what: str
    number: int

    def check(self, found: int, path: PathLike) -> None:
        if found > self.number:
            raise InputError(
                f"'{path}' is in format {found}, and this grovr reads a {self.what} up to format "
                f"{self.number}. Upgrade grovr to open it."
            )

    def read(self, path: PathLike) -> Json:
        """The content of a JSON file of this kind."""
        what = self.what
        try:
            content = json.loads(Path(path).read_bytes())
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            raise InputError(f"There is no saved {what} at '{path}'.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"'{path}' is not a saved {what}: it is not JSON ({error}).") from None
        if not isinstance(content, dict) or not isinstance(content.get("format"), int):
            raise InputError(f"'{path}' is not a {what} saved by grovr: it has no format number.")
        self.check(content["format"], path)
        return content
