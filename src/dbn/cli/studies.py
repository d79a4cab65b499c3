"""Commands that run many comparisons."""

import textwrap
from pathlib import Path

from dbn import console
from dbn.errors import DBNError
from dbn.project.plan import checked_params
from dbn.report import plots, terminal
from dbn.report.standings import Suite
from dbn.settings import Labels
from dbn.store import files
from dbn.studies import suite
from dbn.studies.workbench import reproduce

_PAGE, _FIGURES, _PICTURE = "suite.md", "suite.json", "suite.png"


def run_suite(folder: Path, out: Path, labels: list[str], repeats: int, jobs: int) -> None:
    """A table that fails is left out and named, so that it does not cost the others' results."""
    budgets, projects, faults = list(map(_budget, labels)), [], []
    for name, table in suite.tables_in(folder).items():
        try:
            suite.set_up(out / name, table, budgets, repeats)
            projects.append(out / name)
        except DBNError as error:
            console.warn(f"{name} is left out. {error}")
            faults.append(name)
    print(f"Running {len(projects)} table(s). Their projects and logs are in {out}.", flush=True)
    entries = []
    for project, succeeded in suite.run_all(projects, jobs):
        if succeeded:
            entries += suite.entries_of(project)
            print(f"Finished {project.name}.", flush=True)
        else:
            console.warn(
                f"{project.name} is left out. The end of {suite.log_of(project)} says why."
            )
            faults.append(project.name)
    if entries:
        files.write_json(out / _FIGURES, result := Suite.of(entries, repeats))
        files.write_bytes(out / _PAGE, result.page().encode())
        plots.ranks(result).save(out / _PICTURE, optimize=True)
        print("", *terminal.aligned(result.table(with_scores=False)), sep="\n")
        print(f"{textwrap.fill(result.note(), 100)}\n\nEvery score: {out / _PAGE}")
    if faults:
        raise DBNError(f"No result for {', '.join(faults)}. Mend the cause above, and run again.")


def _budget(text: str) -> Labels:
    if text != "all" and not (text.isdecimal() and int(text)):
        raise DBNError(f"--labels {text} is no budget. Give one whole number, or all, each time.")
    return "all" if text == "all" else int(text)


def tune(count: int) -> None:
    from dbn.studies.tuning import Search

    if (params := checked_params()).workflow:
        raise DBNError(f"`dbn tune` does not serve task: {params.workflow}. Try rates as arms.")
    if not reproduce(Path.cwd(), "--quiet", "prepare"):
        raise DBNError("The data could not be prepared. `dvc repro prepare` says why.")
    search, trials = Search(params), []
    for trial in search.run(count):
        trials.append(trial)
        score = "diverged" if trial.score is None else f"validation_score {trial.score:.4g}"
        rates = f"learning_rate {trial.learning_rate}, dropout {trial.dropout}"
        print(f"{trial.arm}, {trial.width:g} x width, {rates}: {score}", flush=True)
    best = search.best(trials)
    if failed := [trial.arm for trial in best if trial.score is None]:
        raise DBNError(
            f"{failed[0]} diverged in every trial at the best width. Lower its learning_rate."
        )
    if search.problem.dataset.info.folds > 1:
        console.warn(
            "Under cross-validation one fold's validation rows are another's test rows, so with "
            "these settings the test scores will be a little optimistic."
        )
    print(f"\nAfter {count} trials an arm, set these in params.yaml, and run `dvc repro`:\n")
    print(search.as_yaml(best))
