"""The helpers that scripts import."""

import random
import string
import traceback

MYPY = False
if MYPY:
    from typing import Any, Dict


def id_generator(size=6, chars=string.ascii_uppercase + string.digits):
    # type: (int, str) -> str
    source = random.SystemRandom()
    return "".join([source.choice(chars) for _ in range(size)])


def exception_to_error_cause(exception, tb):
    # type: (BaseException, Any) -> Dict[str, str]
    lines = traceback.format_exception(type(exception), exception, tb)
    return {"type": type(exception).__name__, "message": str(exception), "traceback": "".join(lines)}
