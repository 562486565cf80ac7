"""Chemical fingerprints in the FPS format: header lines after #, then hexadecimal bits, a tab and an id."""

from typing import ClassVar

import numpy as np

import metricspace as ms
from metricspace_plugins.datasets.files import TextFile, counted, split_lines


class Fps(TextFile):
    """Chemical fingerprints, as rows of bits. Their jaccard distance is one minus the Tanimoto score."""

    extensions: ClassVar[tuple[str, ...]] = (".fps",)

    def parse(self, source: bytes, reads: str | None) -> ms.Data:
        numbers: list[int] = []
        bits, ids, typed, packed = 0, [], [], bytearray()
        for number, line in enumerate(split_lines(source), 1):
            if line.startswith("#num_bits=") and not numbers:
                if not (value := line.partition("=")[2].strip()).isdecimal():
                    raise self.error(number, f"num_bits is {value!r:.40}, which is not a number")
                bits = int(value)
            elif line.strip() and not line.startswith("#"):
                fields = line.split("\t") if "\t" in line else line.split(maxsplit=1)
                try:
                    fingerprint = bytes.fromhex(fields[0])
                except ValueError:
                    raise self.error(number, f"{fields[0]!r:.40} is not hexadecimal bytes") from None
                if not fingerprint or len(fields) < 2:
                    raise self.error(number, "a record is a fingerprint, a tab and an id")
                bits = bits or 8 * len(fingerprint)
                if len(fingerprint) != (bits + 7) // 8 or fingerprint[-1] >> ((bits - 1) % 8 + 1):
                    raise self.error(number, f"the fingerprint does not have {bits:,} bits")
                numbers.append(number)
                typed.append(fields[0])
                ids.append(fields[1])
                packed += fingerprint
        if not numbers:
            raise ms.InputError(f"{self.title} has no fingerprints")
        ms.require_room(len(ids) * bits, f"the bits of {self.title}", "use a part of the file")
        rows = np.frombuffer(packed, np.uint8).reshape(len(ids), -1)
        return ms.Data(
            np.unpackbits(rows, axis=1, count=bits, bitorder="little").view(bool),
            ids,
            columns={"id": ids, "fingerprint": typed},
            unused=("id",),
            metric="jaccard",
            summary=f"{self.title}: {counted(len(ids), 'fingerprint')} of {bits:,} bits",
            place=self.place_of(numbers),
        )
