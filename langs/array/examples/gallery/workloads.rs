//! Ten ordinary workloads.

use ilx_array::ndarray::Array1;
use ilx_array::*;

use crate::rust::data::{self, *};
use crate::subject::{Subject, matrix, subject, vector};

type Matrix = Array<f32, 2>;
type Vector = Array<f32, 1>;
/// Where each row of a sparse matrix starts, and the column of each entry.
type Pattern = (Array<i64, 1>, Array<i32, 1>);

pub fn all() -> Vec<Subject> {
    let rows = |rows| matrix(FEATURES, noise(rows * FEATURES, 1));
    let square = |side, seed| matrix(side, noise(side * side, seed));
    let pattern = |side| {
        let (offsets, columns) = sparse(side);
        (Array1::from(offsets), Array1::from(columns))
    };
    vec![
        subject("k-means", [200, 1 << 16, 1 << 21], k_means, |count| {
            matrix(DIMENSIONS, noise(count * DIMENSIONS, 1))
        }),
        subject("matrix-product", [37, 512, 4096], matrix_product, move |side| {
            (square(side, 1), square(side, 2))
        }),
        subject("sparse-product", [100, 1 << 17, 1 << 22], sparse_product, move |side| {
            let pattern = pattern(side);
            let values = vector(pattern.1.len(), 3);
            (pattern, values, vector(side, 4))
        }),
        subject("softmax", [3, 2048, 1 << 16], softmax, rows),
        subject("layer-norm", [3, 2048, 1 << 16], layer_norm, move |count| {
            (rows(count), vector(FEATURES, 2), vector(FEATURES, 3))
        }),
        subject("jacobi", [21, 512, 4096], jacobi, move |side| square(side, 1)),
        subject("life", [40, 1024, 8192], life, |side| matrix(side, cells(side * side))),
        subject("bfs", [300, 1 << 18, 1 << 22], bfs, |count| {
            matrix(DEGREE, indices(count * DEGREE, 1, count))
        }),
        subject("page-rank", [100, 1 << 16, 1 << 22], page_rank, pattern),
        subject("fft", [64, 1 << 18, 1 << 24], fft, |len| Array1::from(data::signal(len))),
    ]
}

/// Lloyd's algorithm, from the first points. The distances along each axis are never stored.
fn k_means(points: Matrix) -> Matrix {
    let [count, dimensions] = points.shape();
    let clusters = CLUSTERS as i64;
    repeat(K_MEANS_ROUNDS as i64, points.range::<0>(0, clusters), |_, centres| {
        let gaps = points.replicate::<1>(clusters) - centres.replicate::<0>(count);
        let distances = gaps.map(|gap| gap * gap).fold_last(0.0, |a, b| a + b);
        let numbers = Array::iota(clusters).replicate::<0>(count);
        let nearest = distances.zip_exact(numbers).fold_last((f32::INFINITY, 0), |a, b| {
            select::<(f32, i64)>(b.split().0.lt(a.split().0), b, a)
        });
        let cluster = |point: Exp<i64>| nearest.get([point]).split().1;
        let zeros = Array::fill(centres.shape(), 0.0);
        let sums = points.permute(|a, b| a + b, zeros, |[point, axis]| [cluster(point), axis]);
        let ones = Array::fill([count], 1_u32);
        let sizes = ones.permute(|a, b| a + b, Array::fill([clusters], 0), |[it]| [cluster(it)]);
        sums.map2(sizes.replicate::<1>(dimensions), |sum, size| sum / size.max(1).cast::<f32>())
    })
}

fn matrix_product((a, b): (Matrix, Matrix)) -> Matrix {
    let ([rows, _], [_, columns]) = (a.shape(), b.shape());
    (a.replicate::<1>(columns) * b.transpose().replicate::<0>(rows)).fold_last(0.0, |x, y| x + y)
}

fn sparse_product(((offsets, columns), values, xs): (Pattern, Vector, Vector)) -> Vector {
    let terms = values * xs.gather(columns.map(|column| column.cast::<i64>()));
    terms.fold_segments(offsets, 0.0, |a, b| a + b)
}

fn softmax(xs: Matrix) -> Matrix {
    let [_, width] = xs.shape();
    let most = xs.fold_last(least(), |a, b| a.max(b));
    let powers = (xs - most.replicate::<1>(width)).map(|x| x.exp());
    powers / powers.fold_last(0.0, |a, b| a + b).replicate::<1>(width)
}

fn layer_norm((xs, gains, biases): (Matrix, Vector, Vector)) -> Matrix {
    let [rows, width] = xs.shape();
    let means = |xs: Matrix| -> Vector {
        xs.fold_last(0.0, |a, b| a + b).map(|sum| sum / width.get().cast::<f32>())
    };
    let centred = xs - means(xs).replicate::<1>(width);
    let scales: Vector = means(centred * centred).map(|variance| (variance + 1e-5).sqrt().recip());
    centred * scales.replicate::<1>(width) * gains.replicate::<0>(rows)
        + biases.replicate::<0>(rows)
}

/// Steps toward the solution of Poisson's equation, with zero round the edge.
fn jacobi(sources: Matrix) -> Matrix {
    repeat(JACOBI_ROUNDS as i64, Array::fill(sources.shape(), 0.0), |_, grid| {
        let around = grid.stencil(Boundary::Constant(0.0), |at| {
            at([-1, 0]) + at([0, -1]) + at([0, 1]) + at([1, 0])
        });
        (around + sources) * 0.25
    })
}

/// Conway's game, on a torus.
fn life(cells: Array<u8, 2>) -> Array<u8, 2> {
    repeat(LIFE_ROUNDS as i64, cells, |_, cells| {
        cells.stencil(Boundary::Wrap, |at| {
            let row = |y| at([y, -1]) + at([y, 0]) + at([y, 1]);
            let around = row(-1) + at([0, -1]) + at([0, 1]) + row(1);
            (around.eq(3) | (around.eq(2) & at([0, 0]).eq(1))).cast::<u8>()
        })
    })
}

/// The fewest edges from the first vertex to each, or -1. Each row of `edges` leaves one vertex.
fn bfs(edges: Array<i32, 2>) -> Array<i32, 1> {
    let [count, degree] = edges.shape();
    let levels: Array<i32, 1> = Array::iota(count).map(|it| select::<i32>(it.eq(0), 0, i32::MAX));
    let start = (levels, Array::iota(1), Array::unit(|| 1));
    let goes_on =
        |(_, frontier, _): (_, Array<i64, 1>, _)| Array::unit(|| frontier.size().get().gt(0));
    let (levels, _, _) =
        repeat_while(start, goes_on, |(levels, frontier, level): (_, _, Scalar<i32>)| {
            let offers = level.replicate::<0>(frontier.size()).replicate::<1>(degree);
            let levels = offers.permute(
                |a, b| a.min(b),
                levels,
                |[i, edge]| [edges.get([frontier.get([i]), edge]).cast()],
            );
            (levels, Array::iota(count).filter(|it| levels.get([it]).eq(level)), level + 1)
        });
    levels.map(|level| select::<i32>(level.eq(i32::MAX), -1, level))
}

/// Each row of the pattern lists the pages that link to one.
fn page_rank((offsets, linkers): Pattern) -> Vector {
    let count = offsets.size() - 1;
    let linker = |link: Exp<i64>| linkers.get([link]).cast::<i64>();
    let ones = Array::fill(linkers.shape(), 1_u32);
    let degrees = ones.permute(|a, b| a + b, Array::fill([count], 0), |[link]| [linker(link)]);
    repeat(PAGE_RANK_ROUNDS as i64, Array::fill([count], 1.0), |_, ranks: Vector| {
        let shares: Vector = ranks.map2(degrees, |rank, degree| rank / degree.max(1).cast::<f32>());
        let given = shares.gather(linkers.map(|page| page.cast::<i64>()));
        given.fold_segments(offsets, 0.0, |a, b| a + b) * DAMPING + (1.0 - DAMPING)
    })
}

type Complex = (f32, f32);

/// Stockham's transform, of a length that is a power of two.
fn fft(signal: Array<Complex, 1>) -> Array<Complex, 1> {
    let len = signal.size();
    let half = len / 2;
    let roots: Array<Complex, 1> = Array::iota(half).map(|k| {
        let angle = k.cast::<f32>() * (-std::f32::consts::TAU / len.get().cast::<f32>());
        (angle.cos(), angle.sin())
    });
    let rounds = Array::iota(62).map(|power| (1_i64 << power).lt(len).cast::<i64>()).sum();
    repeat(rounds, signal, |round, xs| {
        Array::generate([len], |[i]| {
            // The transforms so far have `size` points each.
            let size = 1_i64 << round.get();
            let k = i & (size - 1);
            let from = ((i >> 1) & -size) | k;
            let (a, b) = (xs.get([from]).split(), xs.get([from + half]).split());
            let w = roots.get([k << (rounds.the() - 1 - round)]).split();
            let sign = (1 - ((i >> round.get()) & 1) * 2).cast::<f32>();
            (a.0 + sign * (b.0 * w.0 - b.1 * w.1), a.1 + sign * (b.0 * w.1 + b.1 * w.0))
        })
    })
}
