"""Why one try at a call failed, and so what to do next."""

import re
import time
from collections.abc import Mapping
from enum import Enum, auto
from math import isfinite

import orjson

MAX_REPLY_BYTES = 64 * 2**20
_LONGEST_DETAIL = 500


class Cause(Enum):
    THROTTLED = auto()
    OUTAGE = auto()  # may pass: a 5xx, a dropped connection, a garbled reply
    TIMEOUT = auto()
    UNREACHABLE = auto()
    BLOCKED = auto()  # by a content filter
    REJECTED = auto()  # this request, though others may do
    UNSUPPORTED = auto()  # a parameter
    BAD_KEY = auto()
    FORBIDDEN = auto()  # the key, or only this request if a firewall dislikes it
    NO_QUOTA = auto()
    NOT_FOUND = auto()


class Failure(Exception):
    """Its detail is the provider's own text, which may quote a secret."""

    def __init__(self, cause: Cause, detail: str, wait: float | None = None) -> None:
        self.cause = cause
        self.detail = detail
        self.wait = wait


# Providers disagree on the status of these, so their words decide. Gemini says "exceeded your current quota" of a
# limit per minute, which is why that phrase is not here.
_NO_QUOTA = (
    r"insufficient[_ ](quota|balance|credits)|credit balance is too low|billing_(hard|not_active)|key limit"
    r"|reached your specified (workspace )?api usage limits|spend_limit_reached|used all available credits"
    r'|"quotaid": *"\w*perday'
)
_BAD_KEY = r"invalid[_ ]api[_ ]key|api_key_invalid|api key not valid|incorrect api key|user location is not supported"
_NOT_FOUND = r"model_not_found|invalid[_ ]model|not a valid model|model not exist"
_BLOCKED = r"content[_ ]filter|policy_violation|(bio|cyber)_policy|content exists risk|flagged (for|as|by)"
_UNSUPPORTED = r"unsupported_(parameter|value)|unknown_parameter|unrecognized request argument"
# From here on an error quotes the prompt or the answer, whose words say nothing about its cause.
_QUOTATION = r"""['"](?:input|flagged_input|failed_generation)\\?['"]:"""


def refusal(status: int, body: str, headers: Mapping[str, str]) -> Failure:
    """The failure that an error reply stands for. `headers` must answer to names in lower case."""
    if 300 <= status < 400:
        target = headers.get("location", "another address")
        return Failure(Cause.NOT_FOUND, f"the server redirects to {target}, and redirects are not followed")
    wait = _retry_after(headers)
    if wait is None and (delay := re.search(r'"retryDelay": *"(\d+(?:\.\d+)?)s"', body)):  # Google's way
        wait = float(delay[1])
    # A web page is a proxy's or a firewall's, and its "content filter" is no verdict on the prompt.
    cause = _cause(status, "" if body.lstrip().startswith("<") else re.split(_QUOTATION, body.lower(), maxsplit=1)[0])
    advice = headers.get("x-should-retry")  # OpenAI's and Anthropic's way
    if advice == "false" and cause in (Cause.OUTAGE, Cause.THROTTLED):
        cause = Cause.REJECTED
    elif advice == "true" and cause is Cause.REJECTED:
        cause = Cause.OUTAGE
    return Failure(cause, f"HTTP {status}: {_message(body).strip() or 'no reason given'}", wait)


def check_size(content: bytearray) -> None:
    if len(content) > MAX_REPLY_BYTES:
        raise Failure(Cause.REJECTED, f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")


def readable(detail: str) -> str:
    """On one line; and of a web page, only the words."""
    if re.search(r"(?i)<(!doctype html|html)\b", detail):
        detail = re.sub(r"(?is)<(style|script)\b.*?(</\1>|\Z)|<[^<>]*>", " ", detail)
    return " ".join(detail.split(maxsplit=_LONGEST_DETAIL)[:_LONGEST_DETAIL])[:_LONGEST_DETAIL]


def _cause(status: int, body: str) -> Cause:
    if status >= 500 or status in (408, 409, 425, 498):
        return Cause.OUTAGE
    if status == 402 or re.search(_NO_QUOTA, body):
        return Cause.NO_QUOTA
    if status == 429:  # no wait helps a request that is larger than a whole minute's allowance
        return Cause.REJECTED if "request too large" in body else Cause.THROTTLED
    if status in (400, 403) and re.search(_BLOCKED, body):
        return Cause.BLOCKED
    if status in (401, 407) or re.search(_BAD_KEY, body):
        return Cause.BAD_KEY
    if status in (404, 405) or re.search(_NOT_FOUND, body):
        return Cause.NOT_FOUND
    if status == 403:
        return Cause.FORBIDDEN
    return Cause.UNSUPPORTED if re.search(_UNSUPPORTED, body) else Cause.REJECTED


def _message(body: str) -> str:
    try:
        found = orjson.loads(body)
    except orjson.JSONDecodeError:
        return body
    while isinstance(found, dict):
        found = found.get("error") or found.get("message") or found.get("detail")
    return found if isinstance(found, str) else body


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if (value := headers.get(name)) and (seconds := _seconds(value, unit)) is not None and isfinite(seconds):
            return max(seconds, 0.0)
    return None


def _seconds(value: str, unit: float) -> float | None:
    try:
        return float(value) * unit
    except ValueError:
        from email.utils import mktime_tz, parsedate_tz

        date = parsedate_tz(value)
        return mktime_tz(date) - time.time() if date else None
