"""Choose the back end. A GPU that is present is used or refused, never passed over."""

from ..errors import SweepError
from ..probe import probe, remedy
from .gpu import Gpu
from .host import Host


def open_backend() -> Host:
    found = probe()
    if found.problem:
        raise SweepError(found.problem)
    if found.backend == "host":
        return Host()
    try:
        return Gpu()
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".strip()
        message = f"{found.model} is present, but CuPy cannot use it.\n{cause}\n{remedy(found)}"
        raise SweepError(message) from error
