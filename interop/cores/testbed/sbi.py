"""Single requests to a service-based interface, which speaks HTTP/2 without an upgrade."""

import json
from typing import Any, NamedTuple

from testbed.process import run


class Reply(NamedTuple):
    status: int
    body: Any


def request(url: str, body: object = None, *, method: str = "GET") -> Reply:
    content = [] if body is None else ["--json", json.dumps(body)]
    output = run(
        *("curl", "--disable", "--silent", "--show-error", "--noproxy", "*", "--max-time", 30),
        *("--http2-prior-knowledge", "--request", method, "--write-out", "\n%{http_code}"),
        *content,
        url,
    )
    text, _, status = output.rpartition("\n")
    return Reply(int(status), json.loads(text) if text else None)
