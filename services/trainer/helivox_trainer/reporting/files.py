"""The last task of a job: writing its report's files."""

import json
from collections.abc import Iterator, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from helivox.formats.tables import csv_text
from helivox.scoring.error_rates import score
from helivox.training import REPORT_FILES
from helivox_trainer.data.corpora import Clip, Corpora
from helivox_trainer.jobs.results import Summary, TaskResult
from helivox_trainer.jobs.store import FINAL, Jobs, Task
from helivox_trainer.reporting.figures import NORMALISATIONS, STAGES, figures, hypotheses
from helivox_trainer.reporting.plots import plots

_ROW_FIELDS = "line", "audio", "speaker", "kind", "domain", "text"


def write_report(jobs: Jobs, task: Task) -> Summary:
    spec = jobs.submission(task.job).spec
    clips = Corpora(jobs.store).clips(spec.corpus)
    results = {done.name: done.result.load(TaskResult) for done in jobs.tasks(task.job)}
    report = figures(task.job, spec, clips, results)
    pages = Environment(
        loader=PackageLoader("helivox_trainer.reporting", "."),
        autoescape=True,
        undefined=StrictUndefined,
    )
    texts = (
        pages.get_template("report.html").render(report, plots=plots(report)),
        json.dumps(report, ensure_ascii=False, indent=2) + "\n",
        csv_text(_hypothesis_rows(clips, list(results.values()))),
    )
    for name, text in zip(REPORT_FILES, texts, strict=True):
        (task.folder / name).write(text.encode())
    return Summary(results[FINAL].adapter, results[FINAL].condition, tuple(report["findings"]))


def _hypothesis_rows(
    clips: Sequence[Clip], results: Sequence[TaskResult]
) -> Iterator[list[object]]:
    yield ["protocol", "stage", *_ROW_FIELDS, "hypothesis", "errors", "characters"]
    for protocol in results[-1].hypotheses:
        for stage in STAGES:
            for clip, text in hypotheses(protocol, stage, clips, results):
                errors = score(clip.row.text, text, NORMALISATIONS[protocol]).characters
                cells = (str(getattr(clip.row, field) or "") for field in _ROW_FIELDS)
                yield [protocol, stage, *cells, text, errors.total, errors.length]
