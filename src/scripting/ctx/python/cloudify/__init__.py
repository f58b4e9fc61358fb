"""What scripts import from Cloudify, answered by ctl. Runs on Python 2.7 and 3."""

from . import _ending
from ._context import Context

ctx = Context()
_ending.watch()
