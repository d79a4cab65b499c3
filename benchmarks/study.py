"""Run one of the studies in docs/studies again, and put its new figures there.

A study is the preset of its name, with the changes in its changes.yaml, if it has one. It runs as
far as the files in its folder need.
"""

import argparse
import shutil
from pathlib import Path

import yaml

from dbn.project.scaffold import lay_out
from dbn.studies.workbench import reproduce

STUDIES = Path(__file__).parents[1] / "docs" / "studies"
FOOTER = b"\n`dvc repro` writes this page"  # links to a report that is not kept


def set_up(study: Path, project: Path, source: Path | None) -> None:
    given = study / "changes.yaml"
    changes = yaml.safe_load(given.read_text(encoding="utf-8")) if given.exists() else {}
    if (card := study / "card.yaml").exists():  # of spins: the files it names lie in `source`
        (system := project / "data/system").mkdir(parents=True, exist_ok=True)
        named = yaml.safe_load(card.read_text(encoding="utf-8")).values()
        for file in [card, *((source or Path()) / x for x in named if str(x).endswith(".txt"))]:
            shutil.copy(file, system)
        source = system
    if source:
        changes.setdefault("data", {})["source"] = str(source.resolve())
    lay_out(project, changes.pop("preset", study.name), changes)


def main(name: str, project: Path, source: Path | None) -> None:
    if not (study := STUDIES / name).is_dir():
        raise SystemExit(f"There is no {study}. Name one of the folders in {STUDIES}.")
    if not (project / "params.yaml").exists():  # otherwise it resumes
        set_up(study, project, source)
    kept = {path.name for path in study.iterdir()}
    if not reproduce(project, "compare" if "comparison.json" in kept else "generate"):
        raise SystemExit("The run failed; its message is above.")
    made = {path.name: path for path in project.glob("results/generate/*.png")}
    made |= {path.name: path for path in project.glob("artifacts/_compare/*.*")}
    made["generate.json"] = project / "results/generate/record.json"
    for file in kept - {"changes.yaml", "card.yaml"}:
        content = made[file].read_bytes()
        (study / file).write_bytes(content.partition(FOOTER)[0] if ".md" in file else content)
    print(f"Updated {study}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("project", type=Path, help="a folder to run in")
    parser.add_argument("--source", type=Path, help="for data that the package cannot download")
    main(**vars(parser.parse_args()))
