"""What a measurement was taken on."""

import hashlib
from dataclasses import dataclass

#: Raise it when a change of method can move a time.
HARNESS_VERSION = "3"


@dataclass(frozen=True)
class Hardware:
    backend: str  # "cuda" or "host"
    model: str
    driver: str = ""
    cupy: str = ""

    @property
    def name(self) -> str:
        """What a series belongs to: the back end and the model, never the host's name."""
        return f"{self.backend}: {self.model}"


def card_of(gpus: str) -> str:
    """Tells the first of these GPUs from any other, without giving its UUID away."""
    uuid = gpus.partition(",")[0]
    return hashlib.sha256(uuid.encode()).hexdigest()[:8] if uuid else ""
