"""What every result object offers."""

from abc import ABC, abstractmethod

import pandas as pd


class Result(ABC):
    """A result that prints, and shows in a notebook, as its table.

    Subclasses are declared `@dataclass(frozen=True, repr=False)`.
    """

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result as a labelled table."""

    def _heading(self) -> str:
        """The line above the table."""
        return type(self).__name__

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.to_frame().to_string(max_rows=60)}"

    def _repr_html_(self) -> str:
        from html import escape

        table = self.to_frame().to_html(max_rows=60, notebook=True)
        return f'<p style="white-space: pre-wrap">{escape(self._heading())}</p>{table}'
