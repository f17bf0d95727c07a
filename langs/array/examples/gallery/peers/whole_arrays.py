"""The examples in NumPy or in CuPy, one whole-array operation at a time, and with the library's
own routine where it has one.

Usage: whole_arrays.py numpy|cupy NAME SIZE

Prints the best time in seconds and the checksum of the result, or nothing if it lacks the example.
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


def hashes(size: int, seed: int) -> Array:
    x = xp.arange(size, dtype=xp.uint32) + xp.uint32(seed << 28)
    x *= xp.uint32(0x9E3779B1)
    x = (x ^ (x >> 15)) * xp.uint32(0x85EBCA6B)
    return x >> 8


def noise(size: int, seed: int) -> Array:
    return hashes(size, seed).astype(xp.float32) / (1 << 24)


def indices(size: int, seed: int, below: int) -> Array:
    return (hashes(size, seed) % below).astype(xp.int32)


def sparse(side: int, values: Callable[[int], Array]) -> Array:
    matrices: Any = importlib.import_module(f"{'cupyx.' if library == 'cupy' else ''}scipy.sparse")
    ends = xp.cumsum(1 + indices(side, 1, 31), dtype=xp.int32)
    offsets, count = xp.concatenate([xp.zeros(1, xp.int32), ends]), int(ends[-1])
    return matrices.csr_matrix((values(count), indices(count, 2, side), offsets), (side, side))


def k_means(count: int) -> Work:
    points = noise(count * 16, 1).reshape(count, 16)

    def work() -> list[Array]:
        centres = points[:16]
        for _ in range(5):
            # A point's own square is the same for every centre.
            nearest = ((centres * centres).sum(axis=1) - 2 * (points @ centres.T)).argmin(axis=1)
            members = (nearest[:, None] == xp.arange(16)).astype(xp.float32)
            centres = members.T @ points / xp.maximum(members.sum(axis=0), 1)[:, None]
        return [centres]

    return work


def matrix_product(side: int) -> Work:
    a, b = (noise(side * side, seed).reshape(side, side) for seed in (1, 2))
    return lambda: [a @ b]


def sparse_product(side: int) -> Work:
    matrix, xs = sparse(side, lambda count: noise(count, 3)), noise(side, 4)
    return lambda: [matrix @ xs]


def softmax(rows: int) -> Work:
    xs = noise(rows * 1024, 1).reshape(rows, 1024)

    def work() -> list[Array]:
        powers = xp.exp(xs - xs.max(axis=1, keepdims=True))
        return [powers / powers.sum(axis=1, keepdims=True)]

    return work


def layer_norm(rows: int) -> Work:
    xs, gains, biases = noise(rows * 1024, 1).reshape(rows, 1024), noise(1024, 2), noise(1024, 3)

    def work() -> list[Array]:
        centred = xs - xs.mean(axis=1, keepdims=True)
        scales = 1 / xp.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5)
        return [centred * scales * gains + biases]

    return work


def jacobi(side: int) -> Work:
    sources = noise(side * side, 1).reshape(side, side)

    def work() -> list[Array]:
        p = xp.zeros((side + 2, side + 2), xp.float32)
        for _ in range(100):
            around = p[:-2, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] + p[2:, 1:-1]
            xp.multiply(around + sources, 0.25, out=p[1:-1, 1:-1])
        return [p[1:-1, 1:-1]]

    return work


def life(side: int) -> Work:
    start = (indices(side * side, 1, 3) == 0).astype(xp.uint8).reshape(side, side)

    def work() -> list[Array]:
        cells = start
        for _ in range(50):
            columns = xp.roll(cells, 1, 0) + cells + xp.roll(cells, -1, 0)
            block = xp.roll(columns, 1, 1) + columns + xp.roll(columns, -1, 1)
            cells = ((block == 3) | ((block == 4) & (cells == 1))).view(xp.uint8)
        return [cells]

    return work


def bfs(count: int) -> Work:
    edges = indices(count * 8, 1, count).reshape(count, 8)

    def work() -> list[Array]:
        levels = xp.full(count, -1, xp.int32)
        frontier, level = xp.zeros(1, xp.int64), 0
        levels[0] = 0
        while frontier.size > 0:
            level += 1
            reached = edges[frontier].ravel()
            levels[reached[levels[reached] < 0]] = level
            frontier = xp.flatnonzero(levels == level)
        return [levels]

    return work


def page_rank(count: int) -> Work:
    links = sparse(count, lambda count: xp.ones(count, xp.float32))

    def work() -> list[Array]:
        degrees = xp.maximum(xp.bincount(links.indices, minlength=count), 1).astype(xp.float32)
        ranks = xp.ones(count, xp.float32)
        for _ in range(10):
            ranks = links @ (ranks / degrees) * 0.85 + 0.15
        return [ranks]

    return work


def fft(size: int) -> Work:
    signal = (noise(size, 1) - 0.5 + 1j * (noise(size, 2) - 0.5)).astype(xp.complex64)
    return lambda: [xp.fft.fft(signal).view(xp.float32)]


def column_sums(side: int) -> Work:
    xs = noise(side * side, 1).reshape(side, side)
    return lambda: [xs.sum(axis=0)]


def keep_small(size: int) -> Work:
    xs = noise(size, 1)
    return lambda: [xs[xs < 0.5]]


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
    counts = indices(size, 1, 8)
    sums = xp.zeros(size, xp.int32)

    def work() -> list[Array]:
        xp.cumsum(counts[:-1], dtype=xp.int32, out=sums[1:])
        return [sums]

    return work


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
        "k-means": k_means,
        "matrix-product": matrix_product,
        "sparse-product": sparse_product,
        "softmax": softmax,
        "layer-norm": layer_norm,
        "jacobi": jacobi,
        "life": life,
        "bfs": bfs,
        "page-rank": page_rank,
        "fft": fft,
        "column-sums": column_sums,
        "filter": keep_small,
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
    if name not in peers:
        return
    work = peers[name](int(size_text))
    times: list[float] = []
    while len(times) < 3 or (len(times) < 15 and sum(times) < 3):
        start = time.perf_counter()
        work()
        if library == "cupy":
            xp.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    # The parts of a result are the fields of its elements.
    numbers = xp.stack([xp.asarray(part).ravel() for part in work()], axis=1).ravel()
    weights = 1 + xp.arange(numbers.size) % 7
    print(min(times), float((xp.abs(numbers.astype(xp.float64)) * weights).sum()))


main()
