"""What the datasets that read a file share."""

import codecs
import gzip
import sys
import unicodedata
import zlib
from abc import abstractmethod
from collections.abc import Callable, Sequence

from pydantic import field_validator

import metricspace as ms


class File(ms.Dataset):
    """A dataset in one file."""

    path: ms.ConfigPath
    """The file, which may be gzipped. - is standard input."""

    @property
    def title(self) -> str:
        """The file, as messages name it."""
        return "standard input" if self.path.name == "-" else str(self.path)

    def read_bytes(self) -> bytes:
        """The file's contents, of which there must be some."""
        contents = sys.stdin.buffer.read() if self.path.name == "-" else self.path.read_bytes()
        if self.path.suffix.lower() == ".gz":
            try:
                contents = gzip.decompress(contents)
            except (OSError, EOFError, zlib.error) as error:
                raise ms.InputError(f"{self.title} is not a whole gzip file: {error}") from None
        if not contents:
            raise ms.InputError(f"{self.title} is empty")
        return contents

    def error(self, line: int, problem: str) -> ms.InputError:
        """An error about one line."""
        return ms.InputError(f"{self.title}, line {line}: {problem}")

    def place_of(self, lines: Sequence[int]) -> Callable[[int], str]:
        """`Data.place`, given each point's line."""
        return lambda row: f"{self.title}, line {lines[row]}"


class TextFile(File):
    """A dataset in one text file."""

    encoding: str = "utf-8"
    """Such as latin-1, cp1252 or utf-16."""

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError("is not a known text encoding") from None
        return encoding

    def read_utf8(self) -> bytes:
        """The file's text as UTF-8, which Arrow reads in place, without a byte-order mark."""
        source = self.read_bytes()
        if source.startswith(b"PK\x03\x04"):
            raise ms.InputError(
                f"{self.title} is a workbook or a zip archive; save or unpack its table as CSV"
            )
        remedy = "if this is text, give the option encoding, such as latin-1, cp1252 or utf-16"
        try:
            if self.encoding != "utf-8" or not source.isascii():  # else these two copies change nothing
                source = source.decode(self.encoding).encode()
        except UnicodeDecodeError as error:
            problem = f"the byte 0x{source[error.start]:02X} is not valid {self.encoding}; {remedy}"
            raise self.error(source.count(b"\n", 0, error.start) + 1, problem) from None
        if (at := source.find(b"\0")) >= 0:
            raise self.error(source.count(b"\n", 0, at) + 1, f"there is a NUL character; {remedy}")
        if not (source := source.removeprefix(codecs.BOM_UTF8)):
            raise ms.InputError(f"{self.title} is empty")
        return source

    def load(self) -> ms.Data:
        return self.parse(self.read_utf8(), None)

    def load_for(self, metric: ms.Metric) -> ms.Data:
        return self.parse(self.read_utf8(), metric.reads)

    @abstractmethod
    def parse(self, source: bytes, reads: str | None) -> ms.Data:
        """The data in the file's text, for a metric that `reads` this kind of point."""


def split_lines(source: bytes) -> list[str]:
    """The lines, whichever system ended them."""
    return [line.decode() for line in source.splitlines()]


def tidied(strings: list[str]) -> list[str]:
    """Strings without the differences that nobody sees: space around them, and how an accent is stored."""
    return [unicodedata.normalize("NFC", string.strip()) for string in strings]


def counted(number: int, noun: str) -> str:
    """As in "1 line" and "2,000 lines"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
