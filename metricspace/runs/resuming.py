"""A run with an output keeps its work in OUTPUT.checkpoint, so that running it again resumes."""

import logging
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from metricspace.atomic import making_parents
from metricspace.errors import BudgetExceeded, ConfigError
from metricspace.results.base import Result
from metricspace.runs.config import Job

_WORTH_KEEPING = 60.0
"""A ledger of this many seconds' work outlives even a run that succeeds."""
_NOTHING_TO_LOSE = 1.0
"""A first run that meets an error within this many seconds leaves nothing behind."""
_LEDGERS, _RECORDS, _BLOCKS = "ledger-*/.ledger.lock", "ledger-*/*.arrows", "*blocks-*.npz*"

_log = logging.getLogger("metricspace")


def resumably(job: Job, output: Path, perform: Callable[[Job], Result]) -> Result:
    """Perform a job with a checkpoint, and remove that if the job did not ask for it and has no more use."""
    if job.options.checkpoint is not None:
        return perform(job)
    output, started = output.resolve(), time.monotonic()
    folder = output.with_name(output.name + ".checkpoint")
    had_records = any(folder.glob(_RECORDS))
    with making_parents(output):
        try:
            result = perform(replace(job, options=job.options.model_copy(update={"checkpoint": folder})))
        except (BudgetExceeded, ConfigError):  # the folder may be another run's, which holds the output
            raise
        except BaseException as error:
            has_work = any(folder.glob(_BLOCKS)) or any(folder.glob(_RECORDS))
            false_start = isinstance(error, Exception) and time.monotonic() - started < _NOTHING_TO_LOSE
            if not has_work or (false_start and not had_records and not any(folder.glob(_BLOCKS))):
                _remove(folder, ledgers=True)
            elif folder.exists():
                _log.info("the work so far is in %s, and the same command resumes", folder)
            raise
    cost = result.cost
    worth = cost.seconds * (cost.evaluations + cost.reused) / max(cost.evaluations, 1)
    # A ledger that this run did not use may hold any amount of work.
    all_ours = not had_records or (cost.reused > 0 and len(list(folder.glob(_LEDGERS))) == 1)
    _remove(folder, ledgers=all_ours and worth < _WORTH_KEEPING)
    if folder.exists():
        _log.info("%s keeps the distances for later runs; delete it when you need none", folder)
    return result


def _remove(folder: Path, *, ledgers: bool) -> None:
    """Only what a run put there."""
    with suppress(OSError):
        for path in folder.glob(_BLOCKS):
            path.unlink()
        for lock in list(folder.glob(_LEDGERS)) if ledgers else ():
            shutil.rmtree(lock.parent)
        folder.rmdir()
