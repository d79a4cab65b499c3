"""Run one of the studies in docs/studies again, and put its new figures there.

A study is the preset of its name, with the changes in its changes.yaml, if it has one.
"""

import argparse
import shutil
from pathlib import Path

import yaml

from dbn.project.scaffold import lay_out
from dbn.studies.workbench import reproduce

STUDIES = Path(__file__).parents[1] / "docs" / "studies"


def main(name: str, project: Path, source: Path | None) -> None:
    study = STUDIES / name
    if not (project / "params.yaml").exists():  # otherwise it resumes
        given = study / "changes.yaml"
        changes = yaml.safe_load(given.read_text(encoding="utf-8")) if given.exists() else {}
        if source:
            changes.setdefault("data", {})["source"] = str(source.resolve())
        lay_out(project, changes.pop("preset", name), changes)
    if not reproduce(project):
        raise SystemExit("The run failed; its message is above.")
    made = {path.name: path for path in project.glob("results/generate/*.png")}
    made |= {path.name: path for path in project.glob("artifacts/_compare/*.*")}
    made["generate.json"] = project / "results/generate/record.json"
    study.mkdir(exist_ok=True)
    for file in {"comparison.json", *(path.name for path in study.iterdir())} & made.keys():
        shutil.copyfile(made[file], study / file)
    print(f"Updated {study}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("project", type=Path, help="a folder to run in")
    parser.add_argument("--source", type=Path, help="for data that the package cannot download")
    main(**vars(parser.parse_args()))
