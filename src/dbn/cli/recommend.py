"""`dbn recommend`: one user's list."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dbn import console
from dbn.cli.models import load_predictor
from dbn.data.encoding.encoder import LikesEncoder
from dbn.data.readers.ratings import LIKED
from dbn.data.readers.source import read_inputs
from dbn.errors import DBNError
from dbn.project.params import PARAMS, read_params
from dbn.tasks.recommend import Recommend


def list_items(
    user: str | None, likes: list[str], count: int, ratings: Path | None, model: Path
) -> None:
    if user is None and not likes:
        raise DBNError("Say whom to recommend to: --user ID, or --likes ITEM for each liked item.")
    predictor = load_predictor(model)
    if not isinstance(encoder := predictor.encoder, LikesEncoder):
        raise DBNError(f"--model {model} is no recommender. Train one with data.task: recommend.")
    history = np.zeros(encoder.width) if user is None else _history(user, ratings, encoder)
    history[np.isin(encoder.items, likes)] = LIKED
    unknown = ", ".join(map(repr, sorted(set(likes) - set(encoder.items))))
    if user is None and not history.any():
        raise DBNError(
            f"--likes: the model does not know {unknown}. Give one item to each --likes, as the "
            "ratings write it; items with too few likes were left out."
        )
    if unknown:
        console.warn(f"The model does not know {unknown}, which is left out.")
    if LIKED not in history:
        console.warn(f"{user!r} likes no item that the model knows, so this list is not personal.")
    task = Recommend(predictor.target, encoder)
    print(*filter(None, next(task.best_items(predictor.precise, history[None], count))), sep="\n")


def _history(user: str, ratings: Path | None, encoder: LikesEncoder) -> NDArray[np.float32]:
    ratings = ratings or Path(read_params(PARAMS).data.source)
    histories = read_inputs(ratings, encoder)
    if user not in (users := histories.names["user"]):
        raise DBNError(f"--user: {ratings} has no user {user!r}. For a new one, give --likes.")
    return histories.features[[users.index(user)]].toarray()[0]
