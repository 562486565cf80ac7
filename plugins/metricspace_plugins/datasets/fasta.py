"""Biological sequences."""

from typing import ClassVar, Literal

import metricspace as ms
from metricspace_plugins.datasets.files import TextFile, counted, split_lines


class Fasta(TextFile):
    """DNA, RNA or protein sequences. The first word of each description line is the id."""

    extensions: ClassVar[tuple[str, ...]] = (".fasta", ".fa", ".faa", ".fas", ".ffn", ".fna", ".frn", ".fsa")

    case: Literal["ignore", "keep"] = "ignore"
    """Whether a and A are one residue. Lower case usually marks a masked region."""

    def parse(self, source: bytes, reads: str | None) -> ms.Data:
        numbers, ids, descriptions = [], [], []
        pieces: list[list[str]] = []
        for number, line in enumerate(map(str.strip, split_lines(source)), 1):
            if line.startswith(">"):
                name, description, *_ = *line[1:].split(maxsplit=1), "", ""
                numbers.append(number)
                ids.append(name)
                descriptions.append(description)
                pieces.append([])
            elif line and not line.startswith(";"):
                if not pieces:
                    raise self.error(number, "a FASTA file starts with a description line, such as >name")
                if ">" in line:
                    raise self.error(number, "there is a > inside a sequence; a line break may be missing")
                pieces[-1] += line.split()
        if not pieces:
            raise ms.InputError(f"{self.title} has no sequences")
        typed = ["".join(parts) for parts in pieces]
        points = typed if self.case == "keep" else [sequence.upper() for sequence in typed]
        lengths = [len(sequence) for sequence in points]
        what = f"{counted(len(points), 'sequence')} of {min(lengths):,} to {max(lengths):,} letters"
        return ms.Data(
            points,
            ids,
            columns={"id": ids, "description": descriptions, "sequence": typed},
            unused=("id", "description"),
            metric="edit_distance",
            summary=f"{self.title}: {what}" + ("" if points == typed else ", compared in upper case"),
            place=self.place_of(numbers),
        )
