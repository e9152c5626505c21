"""What an atom responds to: its most and least activating observations, side by side."""

import base64
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from grovr.core.arrays import VectorLike
from grovr.core.checks import check_number
from grovr.core.errors import InputError, InputTypeError
from grovr.core.files import PathLike, write_atomically
from grovr.core.result import Result
from grovr.core.seeds import generator
from grovr.data.inputs import Rows
from grovr.represent.extra import needs_extra
from grovr.represent.observations import Observations
from grovr.represent.tiles import Tiles

if TYPE_CHECKING:
    from PIL.Image import Image

SHOWN, MAX_SHOWN = 12, 60
CELL, GAP, HEADING, ACROSS = 144, 4, 28, 6
TEXT_LENGTH = 1000
FALSE_COLOUR = "False colour: plants are red, water is dark, and bare or built ground is blue."


@dataclass(frozen=True)
class Example:
    id: Any
    activation: float
    content: "Image | str"


@dataclass(frozen=True, repr=False)
class Exhibit(Result):
    """One atom's extremes. It holds observations themselves, so treat it as row-level data."""

    name: str
    most: tuple[Example, ...]
    least: tuple[Example, ...]
    legend: str = ""

    @property
    def is_text(self) -> bool:
        return isinstance(self.most[0].content, str)

    @property
    def sides(self) -> dict[str, tuple[Example, ...]]:
        return {"most": self.most, "least": self.least}

    def _heading(self) -> str:
        return f"The observations that activate {self.name} most and least"

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"side": side, "id": example.id, "activation": example.activation}
            | ({"text": example.content} if self.is_text else {})
            for side, examples in self.sides.items()
            for example in examples
        )

    def sheet(self) -> "Image":
        """The contact sheet, most activating first. It shows no ids."""
        if self.is_text:
            raise InputTypeError("Texts have no contact sheet. Use to_frame() or save().")
        with needs_extra("Drawing a contact sheet"):
            from PIL import Image, ImageDraw

        grids = {side: grid(examples) for side, examples in self.sides.items()}
        height = sum(HEADING + part.height for part in grids.values())
        sheet = Image.new("RGB", (max(part.width for part in grids.values()), height), "white")
        top = 0
        for side, part in grids.items():
            title = f"{self.name}: {side} active. {self.legend}".strip(" .")
            ImageDraw.Draw(sheet).text((GAP, top + 6), title, fill="black", font_size=16)
            sheet.paste(part, (0, top + HEADING))
            top += HEADING + part.height
        return sheet

    @property
    def ending(self) -> str:
        return ".txt" if self.is_text else ".png"

    def to_bytes(self) -> bytes:
        """The contact sheet as PNG, or the list of texts as UTF-8."""
        if not self.is_text:
            return png(self.sheet())
        lines = []
        for side, examples in self.sides.items():
            lines += [f"{self.name}: {side} active", ""]
            lines += [f"[{e.activation:.3g}] {e.id}: {e.content}" for e in examples] + [""]
        return "\n".join(lines).encode()

    def save(self, path: PathLike) -> None:
        with write_atomically(path, private=True) as partial:
            partial.write_bytes(self.to_bytes())

    def _repr_html_(self) -> str:
        return super()._repr_html_() if self.is_text else f'<img src="{data_uri(self.sheet())}">'


def exhibit(
    observations: Observations,
    activations: VectorLike,
    *,
    name: str | None = None,
    shown: int = SHOWN,
    seed: int = 1,
    false_colour: bool = False,
) -> Exhibit:
    """The `shown` most and least activating observations of one atom.

    activations: the atom's code for each observation: a Series indexed by id, or one column of
        the codes in the observations' order.
    false_colour: show tiles' near infrared, green and short-wave infrared as red, green and blue.

    Only active observations count as most activating. Ties are drawn at random, since most
    observations tie at zero and the first few may all come from one place.
    """
    check_number("shown", shown, 1, MAX_SHOWN, whole=True)
    draw = drawing(observations, false_colour)
    if isinstance(activations, pd.Series):
        observations = observations.select(activations.index)
        name, activations = name or str(activations.name or "atom"), activations.to_numpy()
    elif hasattr(activations, "toarray"):
        activations = activations.toarray()
    name = name or "atom"
    values = Rows(observations.ids, labelled=True).numbers(activations, name)
    order = np.lexsort((generator(seed, name).random(len(values)), values))
    above = int((values > values.min()).sum())
    if not above:
        raise InputError(f"{name} is {values[0]:g} for every observation, so none stands out.")
    most = order[::-1][: min(shown, above, len(values) // 2)]
    least = order[: min(shown, len(values) - len(most))]

    def examples(positions: Any) -> tuple[Example, ...]:
        chosen = observations.select(observations.ids[positions])
        contents = [_shrink(draw(loaded)) for loaded in chosen.read()]
        return tuple(map(Example, chosen.ids, values[positions].tolist(), contents))

    return Exhibit(name, examples(most), examples(least), FALSE_COLOUR * false_colour)


def drawing(observations: Observations | None, false_colour: bool) -> Callable[[Any], Any]:
    if not false_colour and observations is not None:
        return observations.example
    if not isinstance(observations, Tiles):
        raise InputError("false_colour= is for tiles, which have infrared bands.")
    return observations.false_colour


def _shrink(content: "Image | str") -> "Image | str":
    if isinstance(content, str):
        line = " ".join(content.split())
        return line if len(line) <= TEXT_LENGTH else line[:TEXT_LENGTH] + "…"
    from PIL import Image, ImageOps

    # Small tiles keep their pixels; smoothing would invent texture.
    method = Image.Resampling.NEAREST if max(content.size) < CELL else Image.Resampling.LANCZOS
    return ImageOps.pad(content, (CELL, CELL), method, color="white")


def grid(examples: Sequence[Example]) -> "Image":
    """The pictures on a fresh canvas, which carries none of their metadata."""
    from PIL import Image

    step, across = CELL + GAP, min(ACROSS, len(examples))
    size = (across * step + GAP, math.ceil(len(examples) / across) * step + GAP)
    canvas = Image.new("RGB", size, "white")
    for place, example in enumerate(examples):
        row, column = divmod(place, across)
        canvas.paste(example.content, (GAP + column * step, GAP + row * step))
    return canvas


def png(image: "Image") -> bytes:
    buffer = BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def data_uri(image: "Image") -> str:
    return "data:image/png;base64," + base64.b64encode(png(image)).decode()
