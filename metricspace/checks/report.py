"""What a conformance check found."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from metricspace.errors import MetricSpaceError


class Broken(Exception):
    """A promise does not hold. `rows` are the points of the counter-example."""

    def __init__(self, problem: str, rows: tuple[int, ...] = ()) -> None:
        super().__init__(problem)
        self.rows = rows


@dataclass(frozen=True)
class Finding:
    """One promise, and how it fared."""

    name: str
    problem: str = ""
    """Empty if the promise held."""
    rows: tuple[int, ...] = ()
    """The rows, in the user's input, of the smallest counter-example found."""

    @classmethod
    def of(cls, name: str, test: Callable[[], object]) -> "Finding":
        """Run a test. Whatever the plugin raises in it is a failure too."""
        try:
            test()
        except Broken as broken:
            return cls(name, str(broken), broken.rows)
        except MetricSpaceError as error:
            return cls(name, str(error))
        except Exception as error:
            return cls(name, f"it raised {type(error).__name__}: {error}")
        return cls(name)


@dataclass(frozen=True, repr=False)
class CheckReport:
    """The findings of a check. It is true if all promises held."""

    subject: str
    findings: tuple[Finding, ...]

    @property
    def failures(self) -> tuple[Finding, ...]:
        """The promises that were broken."""
        return tuple(finding for finding in self.findings if finding.problem)

    @property
    def ok(self) -> bool:
        """Whether no counter-example was found."""
        return not self.failures

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        verdict = "passed" if self.ok else f"failed {len(self.failures)} of {len(self.findings)} checks"
        lines = [
            f"  FAIL  {finding.name}: {finding.problem}" if finding.problem else f"  ok    {finding.name}"
            for finding in self.findings
        ]
        return "\n".join([f"{self.subject}: {verdict}", *lines])


def same(found: Any, expected: Any) -> bool:
    """Whether two values are equal, arrays and nested lists too."""
    try:
        if found is not expected:
            np.testing.assert_equal(found, expected)
    except AssertionError:
        return False
    return True
