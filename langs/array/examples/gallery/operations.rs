//! Single operations, each of a kind that a compiler can make needlessly slow.

use ilx_array::ndarray::arr0;
use ilx_array::*;

use crate::rust::data::noise;
use crate::subject::{Subject, matrix, subject, vector};

type Matrix = Array<f32, 2>;
type Vector = Array<f32, 1>;

pub fn all() -> Vec<Subject> {
    let row = |len| vector(len, 1);
    let square = |side| matrix(side, noise(side * side, 1));
    let count = |count| arr0(count as i64);
    let lengths = [1000, 1 << 22, 1 << 26];
    vec![
        subject("map", [1000, 1 << 22, 1 << 28], |xs: Vector| xs * 2.0 + 1.0, row),
        subject(
            "short-rows",
            [100, 1 << 21, 1 << 25],
            |xs: Matrix| xs * 2.0 + 1.0,
            |rows| matrix(3, noise(3 * rows, 1)),
        ),
        subject("flatten", [37, 2048, 8192], |xs: Matrix| (xs * 2.0 + 1.0).flatten(), square),
        subject("column-sums", [37, 2000, 8192], column_sums, square),
        subject("filter", lengths, |xs: Vector| xs.filter(|x| x.lt(0.5)), row),
        subject("hash-32", lengths, hash_32, count),
        subject("hash-64", lengths, hash_64, count),
        subject("costly-sum", [50, 3000, 300_000], costly_sum, count),
        subject("exp", lengths, |xs: Vector| xs.map(|x| x.exp()), row),
        subject("several-folds", lengths, several_folds, row),
    ]
}

fn column_sums(xs: Matrix) -> Vector {
    xs.fold_axis::<0>(0.0, |a, b| a + b)
}

fn hash_32(count: Scalar<i64>) -> Array<u32, 1> {
    Array::iota(count).map(|i| {
        let x = i.cast::<u32>() * 0x9E37_79B1_u32;
        ((x ^ (x >> 15)) * 0x85EB_CA6B_u32) >> 8
    })
}

fn hash_64(count: Scalar<i64>) -> Array<u32, 1> {
    Array::iota(count).map(|i| {
        let x = i.cast::<u64>() * 0x9E37_79B9_7F4A_7C15_u64;
        let x = (x ^ (x >> 30)) * 0xBF58_476D_1CE4_E5B9_u64;
        (((x ^ (x >> 27)) * 0x94D0_49BB_1331_11EB_u64) >> 40).cast::<u32>()
    })
}

fn costly_sum(count: Scalar<i64>) -> Scalar<f64> {
    let paths: Array<f64, 1> = Array::iota(count).map(|i| {
        let x = var::<f64>("x", i.cast::<f64>());
        for_range(0, 1000, |_: Exp<i32>| x.update(|x| (x + 1.0).sqrt()));
        x.get()
    });
    paths.sum()
}

/// The three folds share one loop.
fn several_folds(xs: Vector) -> Scalar<(f32, f32, f32)> {
    let (least, most, sum) = (xs.minimum(), xs.maximum(), xs.sum());
    least.map3(most, sum, |least, most, sum| (least, most, sum / xs.size().get().cast::<f32>()))
}
