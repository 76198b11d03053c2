"""Set the wall time of a transformer beside that of a plain loop: `python -m tools.wall_trial`."""

import statistics
import time
from collections.abc import Callable, Iterator

import torch

from lookback_bench import measure

ROUNDS, LOOP_SECONDS = 5, 0.5
WIDTH, HEADS, LAYERS, CONTEXT = 1024, 16, 2, 512

Call = Callable[[], object]


class Block(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = torch.nn.ModuleList(torch.nn.RMSNorm(WIDTH) for _ in range(2))
        self.project, self.mix = torch.nn.Linear(WIDTH, 3 * WIDTH), torch.nn.Linear(WIDTH, WIDTH)
        self.up, self.down = torch.nn.Linear(WIDTH, 4 * WIDTH), torch.nn.Linear(4 * WIDTH, WIDTH)
        self.register_buffer("past", torch.randn(2, 1, HEADS, CONTEXT, WIDTH // HEADS))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.project(self.norms[0](x)).unflatten(-1, (3, HEADS, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        if not self.training:
            key, value = torch.cat([self.past[0], key], 2), torch.cat([self.past[1], value], 2)
        attend = torch.nn.functional.scaled_dot_product_attention
        x = x + self.mix(
            attend(query, key, value, is_causal=self.training).transpose(1, 2).flatten(2)
        )
        return x + self.down(torch.nn.functional.gelu(self.up(self.norms[1](x))))


def steps(compiled: bool) -> Iterator[tuple[str, Call]]:
    model = torch.nn.Sequential(*(Block() for _ in range(LAYERS))).to("cuda", torch.bfloat16)
    forward = torch.compile(model) if compiled else model
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    batch = torch.randn(16, CONTEXT, WIDTH, device="cuda", dtype=torch.bfloat16)
    token = batch[:1, :1].clone()

    def train() -> None:
        forward(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    yield "training", train
    model.eval()
    yield "decoding", torch.no_grad()(lambda: forward(token))


def plain_loop(call: Call, number: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(number):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / number


def main() -> None:
    for compiled in (False, True):
        for name, call in steps(compiled):
            pairs = []
            for _ in range(ROUNDS):
                found = measure(call)
                loop = plain_loop(call, round(LOOP_SECONDS / found.wall_seconds))
                pairs.append((found.wall_seconds, loop))
            wall, loop = (1e6 * statistics.median(side) for side in zip(*pairs, strict=True))
            ratios = " ".join(f"{ours / theirs:.2f}" for ours, theirs in pairs)
            print(f"{'compiled' if compiled else 'eager'} {name}: {found}")
            print(
                f"  wall time {wall:,.0f} us, plain loop {loop:,.0f} us; ratios {ratios}",
                flush=True,
            )


if __name__ == "__main__":
    main()
