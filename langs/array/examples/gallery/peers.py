"""The examples in NumPy or in CuPy, one whole-array operation at a time.

Usage: peers.py numpy|cupy NAME SIZE

Prints the best time in seconds, and the sum of the magnitudes in the result.
"""

import importlib
import sys
import time
from collections.abc import Callable
from typing import Any

# The two libraries have the same interface, and no types in common.
Array = Any
Work = Callable[[], list[Array]]

library, name, size_text = sys.argv[1:]
xp: Any = importlib.import_module(library)


def noise(size: int, seed: int) -> Array:
    x = xp.arange(size, dtype=xp.uint32) + xp.uint32(seed << 28)
    x *= xp.uint32(0x9E3779B1)
    x = (x ^ (x >> 15)) * xp.uint32(0x85EBCA6B)
    return (x >> 8).astype(xp.float32) / (1 << 24)


def dot(size: int) -> Work:
    xs, ys = noise(size, 1), noise(size, 2)
    return lambda: [xp.dot(xs, ys)]


def scale(size: int) -> Work:
    xs = noise(size, 1)
    return lambda: [xs * 2 + 1]


def black_scholes(size: int) -> Work:
    price, strike = 5 + noise(size, 1) * 25, 1 + noise(size, 2) * 99
    years = 0.25 + noise(size, 3) * 9.75

    def normal(d: Array) -> Array:
        k = 1 / (xp.abs(d) * 0.2316419 + 1)
        polynomial = 1.3302744 * k
        for c in (-1.821256, 1.7814779, -0.3565638, 0.31938153):
            polynomial = (polynomial + c) * k
        tail = xp.exp(d * d * -0.5) * 0.3989423 * polynomial
        return xp.where(d > 0, 1 - tail, tail)

    def work() -> list[Array]:
        spread = xp.sqrt(years) * 0.3
        d1 = (xp.log(price / strike) + years * (0.02 + 0.5 * 0.3 * 0.3)) / spread
        discounted = strike * xp.exp(years * -0.02)
        call = price * normal(d1) - discounted * normal(d1 - spread)
        return [call, call - price + discounted]

    return work


def mandelbrot(side: int) -> Work:
    def work() -> list[Array]:
        place = xp.arange(side, dtype=xp.float32) * (2.5 / side)
        plane = (place - 2)[None, :] + 1j * (place - 1.25)[:, None]
        c = plane.astype(xp.complex64).ravel()
        z, near = xp.zeros_like(c), xp.arange(c.size)
        steps = xp.full(c.size, 255, dtype=xp.int32)
        for step in range(1, 255):
            z = z * z + c
            stays = z.real * z.real + z.imag * z.imag <= 4
            steps[near[~stays]] = step
            z, c, near = z[stays], c[stays], near[stays]
        return [steps]

    return work


def n_body(count: int) -> Work:
    *position, mass = (noise(count, seed) for seed in (1, 2, 3, 4))

    def work() -> list[Array]:
        x, y, z = (p[None, :] - p[:, None] for p in position)
        squared = x * x + y * y + z * z + 0.01
        pull = mass / (squared * xp.sqrt(squared))
        return [(d * pull).sum(axis=1) for d in (x, y, z)]

    return work


def histogram(size: int) -> Work:
    values = noise(size, 1)
    return lambda: [xp.bincount((values * 256).astype(xp.int32), minlength=256)]


def prefix_sum(size: int) -> Work:
    counts = (noise(size, 1) * 8).astype(xp.int32)
    return lambda: [xp.cumsum(counts, dtype=xp.int32)[:-1]]


def stencil(side: int) -> Work:
    grid = noise(side * side, 1).reshape(side, side)

    def work() -> list[Array]:
        p = xp.pad(grid, 1, mode="edge")
        return [(p[:-2, 1:-1] + p[1:-1, :-2] + grid + p[1:-1, 2:] + p[2:, 1:-1]) * 0.2]

    return work


def stream(size: int) -> Work:
    """A plain CUDA kernel that copies sixteen bytes in each thread."""
    source = """extern "C" __global__ void copy(float4 *to, const float4 *from) {
        size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
        to[i] = from[i];
    }"""
    copy, xs = xp.RawKernel(source, "copy"), noise(size, 1)
    ys = xp.empty_like(xs)

    def work() -> list[Array]:
        copy((size // 1024,), (256,), (ys, xs))
        return [ys]

    return work


def main() -> None:
    peers: dict[str, Callable[[int], Work]] = {
        "dot": dot,
        "black-scholes": black_scholes,
        "mandelbrot": mandelbrot,
        "n-body": n_body,
        "histogram": histogram,
        "prefix-sum": prefix_sum,
        "stencil": stencil,
        "map": scale,
        "stream": stream,
    }
    work = peers[name](int(size_text))
    times: list[float] = []
    while len(times) < 3 or (len(times) < 15 and sum(times) < 3):
        start = time.perf_counter()
        result = work()
        if library == "cupy":
            xp.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
        total = sum(float(xp.abs(part).sum(dtype=xp.float64)) for part in result)
        del result
    print(min(times), total)


main()
