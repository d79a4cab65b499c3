"""The command line. Each command imports what it needs, so that `--help` answers at once."""

from pathlib import Path
from typing import Annotated

import typer

from dbn import console
from dbn.project import launch, scaffold
from dbn.project.scaffold import PRESETS

app = typer.Typer(
    help="Deep Belief Network pretraining. `dvc repro` trains; these commands do the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Source = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="A table, arrays, or images or texts, alone or in a folder."
    ),
]
Out = Annotated[Path, typer.Option(help="The file to write; its ending gives the format.")]
Model = Annotated[
    Path, typer.Option(help="A stored model's folder, or a name such as best or boosting.")
]
Keep = Annotated[
    list[str] | None, typer.Option(help="A column to copy, such as an id; repeatable.")
]
Among = Annotated[
    Path | None, typer.Option(help="The documents to look through; data.source by default.")
]
Seed = Annotated[int, typer.Option(min=0)]

_FINE_TUNED, _GENERATIVE = Path("results/pretrained"), Path("results/generate")


@app.command()
def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR")],
    preset: Annotated[str | None, typer.Option(help=f"One of: {', '.join(PRESETS)}.")] = None,
) -> None:
    """Lay out a new project in which `dvc repro` runs. Overwrites nothing."""
    scaffold.lay_out(directory, preset)
    print(f"Made a project in {directory}. There, set `data` in params.yaml and run `dvc repro`.")


@app.command()
def upgrade() -> None:
    """Bring this project's dvc.yaml, scripts and pin up to date. Edited files are left alone."""
    scaffold.upgrade()


@app.command()
def check() -> None:
    """Check params.yaml without running anything."""
    from dbn.cli import project

    project.check()


@app.command()
def summary() -> None:
    """Print the latest comparison, and bring MLflow up to date."""
    from dbn.cli import project

    project.summary()


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Start the MLflow UI on this computer, and print a link to the comparison."""
    from dbn.cli import project

    project.ui(port)


@app.command()
def experiments(
    all_commits: Annotated[
        bool, typer.Option("--all-commits", help="Not only those of the present commit.")
    ] = False,
) -> None:
    """List DVC's experiments by their validation score, with the params in which they differ."""
    from dbn.cli import project

    project.experiments(all_commits)


@app.command()
def tune(
    trials: Annotated[int, typer.Option(min=3, max=1000, help="For each arm.")] = 18,
) -> None:
    """Search layer sizes and each arm's rates on validation rows, and print the params to adopt.

    Stop it at any time; the same command goes on from there.
    """
    from dbn.cli import studies

    studies.tune(trials)


@app.command()
def suite(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="Tables, each with its target last.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="For the results, and a project a table.")] = Path(
        "dbn-suite"
    ),
    labels: Annotated[
        list[str] | None,
        typer.Option(help="A label budget; repeatable. 100, 500 and all by default."),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=100)] = 5,
    jobs: Annotated[int, typer.Option(min=1, max=256, help="Tables to run at once.")] = 1,
) -> None:
    """Compare all models on every table in a folder, and rank them."""
    from dbn.cli import studies

    studies.run_suite(folder, out, labels or ["100", "500", "all"], repeats, jobs)


@app.command()
def predict(
    source: Source,
    out: Out,
    model: Model = _FINE_TUNED,
    keep: Keep = None,
    rank: Annotated[
        bool, typer.Option("--rank", help="Put the likeliest or largest first.")
    ] = False,
    threshold: Annotated[
        float | None, typer.Option(help="The probability above which to say the rarer class.")
    ] = None,
    coverage: Annotated[float | None, typer.Option(help="Of intervals; 0.9 by default.")] = None,
    gpu: Annotated[
        bool, typer.Option("--gpu", help="Run a classifier or regressor on CUDA.")
    ] = False,
) -> None:
    """Write a prediction for each row, with class probabilities or an interval."""
    from dbn.cli import apply

    apply.predict(source, out, model, keep or [], rank, gpu, threshold=threshold, coverage=coverage)


@app.command()
def embed(
    source: Source,
    out: Out,
    layer: Annotated[str | None, typer.Option(help="A layer's name; the top by default.")] = None,
    model: Model = _GENERATIVE,
) -> None:
    """Write a layer's features for each row.

    They are the pretrained ones; `--model results/pretrained` gives the fine-tuned ones.
    """
    from dbn.cli import apply

    apply.embed(source, out, layer, model)


@app.command()
def score(
    source: Source, out: Out = Path("scores.csv"), model: Model = _GENERATIVE, keep: Keep = None
) -> None:
    """Write how plausible each row is. The lowest scores are the outliers."""
    from dbn.cli import apply

    apply.score(source, out, model, keep or [])


@app.command()
def impute(source: Source, out: Out, model: Model = _GENERATIVE, seed: Seed = 0) -> None:
    """Fill in missing cells, and leave the others as they are."""
    from dbn.cli import apply

    apply.impute(source, out, model, seed)


@app.command()
def sample(
    out: Annotated[Path | None, typer.Option(help="samples.png or samples.csv by default.")] = None,
    count: Annotated[int, typer.Option(min=1, max=100_000)] = 64,
    label: Annotated[str | None, typer.Option(help="The class to draw.")] = None,
    steps: Annotated[int, typer.Option(min=1, help="Gibbs steps.")] = 1000,
    model: Model = _GENERATIVE,
    seed: Seed = 0,
) -> None:
    """Write new images, or new rows in the original columns and units."""
    from dbn.cli import apply

    apply.sample(out, count, label, steps, model, seed)


@app.command()
def recommend(
    user: Annotated[str | None, typer.Option(help="A user in the ratings.")] = None,
    likes: Annotated[
        list[str] | None, typer.Option(help="A liked item; repeat the option for each.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=100_000)] = 10,
    ratings: Annotated[
        Path | None, typer.Option(help="Where to look --user up; data.source by default.")
    ] = None,
    model: Model = _FINE_TUNED,
) -> None:
    """List the best items for a user or for a list of likes, never one already seen."""
    from dbn.cli.recommend import list_items

    list_items(user, likes or [], count, ratings, model)


@app.command()
def topics(
    words: Annotated[int, typer.Option(min=1, max=20, help="For each topic.")] = 10,
    documents: Annotated[
        int, typer.Option(min=0, max=1000, help="How many of its most typical ones to show.")
    ] = 0,
    among: Among = None,
    model: Model = _GENERATIVE,
) -> None:
    """Print a line for each unit of a model of documents, with its top words."""
    from dbn.cli.documents import list_topics

    list_topics(words, documents, among, model)


@app.command()
def similar(
    source: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="One document, or several.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Words to look for, in place of a file.")] = None,
    count: Annotated[int, typer.Option(min=1, max=1000)] = 10,
    among: Among = None,
    model: Model = _GENERATIVE,
) -> None:
    """List the documents whose codes are closest to a document's, with their cosines."""
    from dbn.cli.documents import list_similar

    list_similar(source, text, count, among, model)


@app.command()
def export(out: Out = Path("model.onnx"), model: Model = _FINE_TUNED) -> None:
    """Write a fine-tuned model, with its encoder, as ONNX."""
    from dbn.cli import apply

    apply.export(out, model)


def main() -> None:
    launch.let_idle_threads_sleep()
    with console.one_message_on_failure():
        app()
