"""A plugin that does what its blueprint says, so that one build serves many tests."""

import os
import time

from cloudify.decorators import operation, workflow
from cloudify.exceptions import NonRecoverableError, RecoverableError
from cloudify.manager import get_rest_client

EDITION = "first"


def trace(*words):
    with open(os.environ["TRACE"], "a") as file:
        file.write(" ".join(map(str, words)) + "\n")


def evaluate(code, **names):
    known = [os, time, NonRecoverableError, RecoverableError, get_rest_client, trace]
    names.update({one.__name__: one for one in known}, EDITION=EDITION)
    exec(code, names)  # noqa: S102
    return names.get("result")


@operation
def run(ctx, code, **inputs):
    return evaluate(code, ctx=ctx, inputs=inputs)


@workflow
def run_workflow(ctx, code, **parameters):
    return evaluate(code, ctx=ctx, parameters=parameters)
