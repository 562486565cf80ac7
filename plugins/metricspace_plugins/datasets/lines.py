"""A string on each line."""

from typing import ClassVar

from pydantic import StrictBool

import metricspace as ms
from metricspace_plugins.datasets.files import TextFile, counted, split_lines, tidied


class Lines(TextFile):
    """A string on each line, such as a word list. Each is its own id."""

    extensions: ClassVar[tuple[str, ...]] = (".dic",)

    tidy: StrictBool = True
    """Whether to skip blank lines, and ignore space around a string and how its accents are stored."""

    def parse(self, source: bytes, reads: str | None) -> ms.Data:
        lines = split_lines(source)
        if self.tidy:
            lines = [line.strip() for line in lines]
        numbers = [at for at, line in enumerate(lines, 1) if line or not self.tidy]
        if not numbers:
            raise ms.InputError(f"{self.title} has only blank lines")
        typed = [lines[at - 1] for at in numbers]
        points = tidied(typed) if self.tidy else typed
        summary = f"{self.title}: {counted(len(points), 'line')} of text"
        if blank := len(lines) - len(points):
            summary += f"; skipped {counted(blank, 'blank line')}"
        return ms.Data(
            points,
            ids=typed,
            columns={"text": typed},
            metric="edit_distance",
            summary=summary,
            place=self.place_of(numbers),
        )
