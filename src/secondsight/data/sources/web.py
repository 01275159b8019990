"""HTTP requests that outlast a flaky server."""

import threading

import requests
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from secondsight.runtime.errors import UserError

_local = threading.local()


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def status_of(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    return None if response is None else response.status_code


def _is_passing(error: BaseException) -> bool:
    status = status_of(error)
    return isinstance(error, requests.RequestException) and (
        status is None or status >= 500 or status in (408, 429)
    )


patiently = retry(
    retry=retry_if_exception(_is_passing),
    stop=stop_after_attempt(7),
    wait=wait_exponential(0.5),
    reraise=True,
)


def get(url: str, start: int = 0, stop: int | None = None) -> requests.Response:
    """Ask for bytes [start, stop) on this thread's connection. The body is not read yet."""
    if not hasattr(_local, "session"):
        _local.session = requests.Session()
    headers = {"Accept-Encoding": "identity"}
    if start or stop:
        headers["Range"] = f"bytes={start}-{'' if stop is None else stop - 1}"
    response = _local.session.get(url, headers=headers, stream=True, timeout=(15, 60))
    response.raise_for_status()
    return response


@patiently
def read_range(url: str, start: int, stop: int) -> tuple[bytes, int]:
    """Bytes [start, stop) of a file, and its whole size."""
    with get(url, start, stop) as response:
        if response.status_code != 206:
            raise UserError(
                f"{url} ignores range requests, so it could only be downloaded whole. "
                "Set downloads.mirrors to a server that honours them, or to a local folder."
            )
        return response.content, int(response.headers["Content-Range"].rpartition("/")[2])
