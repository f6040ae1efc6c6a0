"""The program that does one task: task.py STORE JOB/TASK WORKSPACE."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from helivox.errors import HelivoxError, Unavailable
from helivox.runtime.importing import import_for_good
from helivox.runtime.settings import Settings
from helivox.runtime.termination import reporting_failure
from helivox_trainer.jobs.results import TaskResult
from helivox_trainer.jobs.store import REPORT, SCRATCH, Jobs, Task


def run(jobs: Jobs, task: Task, workspace: Path) -> None:
    # A worker that has lost its claim may not have noticed yet.
    with FileLock(workspace / "lock"):
        if task.result.exists():
            return
        if task.name == REPORT:
            from helivox_trainer.reporting.files import write_report

            task.result.save(write_report(jobs, task))
        else:
            task.result.save(_learn(jobs, task, workspace / SCRATCH))


def _learn(jobs: Jobs, task: Task, scratch: Path) -> TaskResult:
    context = import_for_good("helivox_trainer.recipes.context:TaskContext")(jobs, task, scratch)
    with context.local:
        import_for_good(f"helivox_trainer.recipes.{context.recipe.work}")(context).run()
    result: TaskResult = context.result
    return result


def _give_way(niceness: int) -> None:
    """Take only the processor time that captions leave over."""
    os.nice(niceness)
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    with suppress(OSError):  # Linux may weigh whole sessions, and this process has its own
        if os.getsid(0) == os.getpid():
            Path("/proc/self/autogroup").write_text(str(niceness))


if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    try:
        with reporting_failure():
            _give_way(Settings.load().training_nice)
            store = Jobs(sys.argv[1])
            run(store, store.task(*sys.argv[2].split("/")), Path(sys.argv[3]))
    except Unavailable as error:
        print(error, file=sys.stderr)
        sys.exit(os.EX_TEMPFAIL)
    except HelivoxError as error:
        sys.exit(str(error))
