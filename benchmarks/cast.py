"""array_cast."""

from typing import Any

from .base import PrimitiveBenchmark
from .harness.case.benchmark import Peer
from .inputs import random_bits
from .peers import pytorch


class Cast(PrimitiveBenchmark):
    params = [
        [
            "float32 to float16",
            "int32 to float64",
            "uint8 to float32",
            "float64 to float32",
            "float16 to float32",
            "float32 to int32",
            "int64 to int8",
        ],
        [2**16, 2**20, 2**24, 2**28],
    ]
    param_names = ["dtypes", "size"]
    quick_params = [["float32 to float16"], [2**16, 2**20, 2**28]]

    def setup(self, dtypes: str, size: int) -> None:
        self.function = self.require("array_cast", size)
        source, target = dtypes.split(" to ")
        if source.startswith("float"):
            # In every target's range, where all libraries agree, and with digits to round off.
            self.x = (random_bits(self.xp, size, "int32") / 2**17).astype(source, copy=False)
        else:
            self.x = random_bits(self.xp, size, source)
        self.expected = [self.x.astype(target)]
        self.out = self.blank(self.expected[0])
        self.outputs = [self.out]
        self.bytes = self.x.nbytes + self.out.nbytes

    def run(self, *params: Any) -> None:
        self.function(self.x, self.out)

    def with_xp(self) -> Peer:
        return self.writing_peer(lambda: self.xp.copyto(self.out, self.x, casting="unsafe"))

    def peer_torch(self, *params: Any) -> Peer:
        _, x, out = pytorch.load(self.x, self.out)
        return self.writing_peer(lambda: out.copy_(x))


TYPICAL = {"cast": (Cast, "float32 to float16")}
LARGE = {"cast": (Cast, "float32 to float16", 2**26)}
