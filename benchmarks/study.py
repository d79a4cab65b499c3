"""Run one of the studies in docs/studies again, and put its new figures there.

It takes the study's own params.yaml if there is one, and else the preset of that name.
"""

import argparse
import shutil
from pathlib import Path

from dbn.project.scaffold import PRESETS, change_params, lay_out
from dbn.studies.workbench import reproduce

STUDIES = Path(__file__).parents[1] / "docs" / "studies"


def main(name: str, project: Path, source: Path | None) -> None:
    study, params = STUDIES / name, project / "params.yaml"
    if not params.exists():  # otherwise it resumes
        lay_out(project, study.name if study.name in PRESETS else None)
        if (study / params.name).exists():
            shutil.copyfile(study / params.name, params)
    if source:
        change_params(params, {"data": {"source": str(source.resolve())}})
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
