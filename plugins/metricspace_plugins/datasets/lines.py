"""A string on each line."""

from typing import ClassVar

from pydantic import StrictBool

import metricspace as ms
from metricspace_plugins.datasets.files import TextFile, counted, split_lines


class Lines(TextFile):
    """A string on each line, such as a word list. Each is its own id."""

    extensions: ClassVar[tuple[str, ...]] = (".dic",)

    strip: StrictBool = True
    """Whether to drop blank lines, and the white space around each string."""

    def parse(self, text: str, reads: str | None) -> ms.Data:
        lines = split_lines(text)
        if self.strip:
            lines = [line.strip() for line in lines]
        numbers = [at for at, line in enumerate(lines, 1) if line or not self.strip]
        if not numbers:
            raise ms.InputError(f"{self.title} has only blank lines")
        points = [lines[at - 1] for at in numbers]
        summary = f"{self.title}: {counted(len(points), 'line')} of text"
        if blank := len(lines) - len(points):
            summary += f"; skipped {counted(blank, 'blank line')}"
        return ms.Data(
            points,
            ids=points,
            columns={"text": points},
            metric="edit_distance",
            summary=summary,
            place=self.place_of(numbers),
        )
