"""How long to wait for a store: seconds for a sign of life, then as long as an upload needs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from dbn.errors import DBNError
from dbn.tracking.environment import variables

_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_FIRST_ANSWER_SECONDS = 4
# With MLflow's seven retries, a server that dies during a sync would block for four minutes.
_PATIENT = {
    _TIMEOUT: "60",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


@contextmanager
def once_it_answers(uri: str) -> Iterator[None]:
    """MLflow reads these variables at each request. The user's own settings win."""
    try:
        _knock(uri)
    except Exception as error:  # from any database driver or HTTP stack
        raise DBNError(
            f"{uri} does not answer: {str(_first_cause(error)).rstrip('.')}. Check the store and "
            f"MLFLOW_TRACKING_URI; if a server is only slow, set {_TIMEOUT} to more seconds."
        ) from error
    with variables({name: os.environ.get(name, value) for name, value in _PATIENT.items()}):
        yield


def _knock(uri: str) -> None:
    from mlflow.store.db.db_types import DATABASE_ENGINES
    from mlflow.store.db.utils import create_sqlalchemy_engine
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    if uri.startswith("http"):
        # A refusal, even a 429, is a sign of life; a gateway's report of a dead server is not.
        http_request(
            get_default_host_creds(uri),
            "/api/2.0/mlflow/experiments/get?experiment_id=0",
            "GET",
            timeout=int(os.environ.get(_TIMEOUT, _FIRST_ANSWER_SECONDS)),
            max_retries=1,
            retry_codes=(502, 503, 504),
            respect_retry_after_header=False,
        )
    elif uri.startswith(tuple(DATABASE_ENGINES)):
        engine = create_sqlalchemy_engine(uri)  # MLflow's own connecting retries for minutes.
        engine.connect().close()
        engine.dispose()


def _first_cause(error: BaseException) -> BaseException:
    earlier = error.__cause__ or error.__context__
    return _first_cause(earlier) if earlier else error
