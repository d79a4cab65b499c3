"""The time of the `images` preset on 2,000 made-up colour JPEGs of mixed sizes."""

import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from dbn.project.scaffold import lay_out
from dbn.studies.workbench import reproduce

IMAGES, CLASSES = 2000, 5


def write_photos(folder: Path) -> None:
    """A class is a polygon's number of sides, in any colour and place, on a blotchy ground."""
    random = np.random.default_rng(0)
    for number in range(IMAGES):
        sides, size = 3 + number % CLASSES, random.integers(100, 640, 2)
        image = Image.fromarray(random.integers(0, 128, (6, 6, 3), np.uint8)).resize(size.tolist())
        x, y = size * random.uniform(0.4, 0.6, 2)
        colour = tuple(random.integers(128, 256, 3).tolist())
        ImageDraw.Draw(image).regular_polygon((x, y, 0.35 * float(size.min())), sides, fill=colour)
        (own := folder / f"{sides} sides").mkdir(parents=True, exist_ok=True)
        image.save(own / f"{number}.jpg")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(project := Path(scratch), "images")
        write_photos(project / "data/images")
        began = time.perf_counter()
        if not reproduce(project):
            raise SystemExit("dvc repro failed.")
        print(f"dvc repro: {(time.perf_counter() - began) / 60:.1f} min")
