//! Shapes and programs for which a device has kernels of their own, where items share their work.

use ilx_array::ndarray::{Array1, Array2, Array3};
use ilx_array::*;

use crate::{Affine, Everywhere, compose};

type Grid = Array<i32, 2>;

fn numbers(shape: (usize, usize)) -> Array2<i32> {
    let mut random = fastrand::Rng::with_seed(shape.0 as u64);
    Array2::from_shape_simple_fn(shape, || random.i32(-99..99))
}

/// Checks that the program has a kernel with this role, if there is a device.
#[track_caller]
fn assert_kernel<I: Arrays, O: Arrays>(device: &Option<DeviceProgram<I, O>>, role: &str) {
    let Some(device) = device else { return };
    assert!(device.sources().any(|source| source.name().starts_with(role)));
}

#[test]
fn large_products_go_through_local_memory_in_each_tile() {
    let program = Everywhere::new(|(a, b): (Grid, Grid)| {
        let ([rows, _], [_, columns]) = (a.shape(), b.shape());
        (a.replicate::<1>(columns) * b.transpose().replicate::<0>(rows)).fold_last(3, |x, y| x + y)
    });
    assert_kernel(&program.device, "product");
    for (rows, inner, columns) in [(381, 33, 509), (2200, 16, 61), (9001, 9, 15)] {
        let (a, b) = (numbers((rows, inner)), numbers((inner, columns)));
        program.expect((&a, &b), &program.cpu.run((&a, &b)).unwrap());
    }
}

#[test]
fn a_product_may_be_batched_keep_its_order_and_have_other_operands() {
    let program = Everywhere::new(|(a, b): (Array<i32, 3>, Grid)| {
        let ([batches, rows, inner], [columns, _]) = (a.shape(), b.shape());
        let left = a.map(|x| x | 1).replicate::<2>(columns);
        let right = b.replicate::<0>(rows).replicate::<0>(batches);
        let places = Array::generate([batches, rows, columns, inner], |[n, i, j, k]| {
            (n + i * j - k).cast::<i32>()
        });
        left.zip_exact(right + places).fold_last((3, 7), compose)
    });
    assert_kernel(&program.device, "product");
    let a = numbers((3 * 250, 19)).into_shape_with_order((3, 250, 19)).unwrap();
    let b = numbers((190, 19));
    program.expect((&a, &b), &program.cpu.run((&a, &b)).unwrap());
}

#[test]
fn bands_of_a_stencil_meet_every_edge() {
    let program = Everywhere::new(|(xs, ys): (Array<i32, 3>, Array<i32, 3>)| {
        let [clamp, wrap, constant] =
            [Boundary::Clamp, Boundary::Wrap, Boundary::Constant(9)].map(|boundary| {
                xs.stencil(boundary, |at| at([0, -9, 1]) * 100 + at([1, 0, -2]) - at([0, 3, 0]))
            });
        clamp.zip3(wrap, constant).zip(ys)
    });
    assert_kernel(&program.device, "stencil");
    // The last band is whole or not, and in the last case the stencils are larger than the result.
    for (height, other) in [(64, 64), (67, 67), (74, 74), (70, 61)] {
        let planes = |height| {
            Array3::from_shape_fn((3, height, 701), |(n, i, j)| (n + i * i + j * j * i) as i32)
        };
        let (xs, ys) = (planes(height), planes(other));
        program.expect((&xs, &ys), &program.cpu.run((&xs, &ys)).unwrap());
    }
}

#[test]
fn segments_of_any_length_are_folded_in_order() {
    let program = Everywhere::new(|(xs, offsets): (Array<Affine, 1>, Array<i64, 1>)| {
        let totals = xs.fold_segments(offsets, (3, 7), compose);
        totals.zip_exact(Array::iota(totals.size()))
    });
    assert_kernel(&program.device, "segments");
    let mut random = fastrand::Rng::with_seed(3);
    // Groups have empty segments, short ones, one that spans chunks, and long ones.
    let most = [0, 1, 30, 30, 400, 5];
    let mut offsets = vec![2];
    for number in 0..256 * most.len() - 100 {
        let len = if number == 800 { 5000 } else { random.i64(0..=most[number / 256]) };
        offsets.push(offsets[number] + len);
    }
    let len = offsets[offsets.len() - 1] + 3;
    let xs = Vec::from_iter((0..len).map(|_| (random.i32(..) | 1, random.i32(..))));
    program.expect((&xs, &offsets), &program.cpu.run((&xs, &offsets)).unwrap());

    for bad in [[-1, 0, 1], [0, 2, 1], [0, 1, 4]] {
        assert!(program.fail((&xs[..3], &bad)).starts_with("`fold_segments` at HERE"));
    }
}

#[test]
fn a_bad_index_among_segments_stops_the_group() {
    let program = Everywhere::new(|(indices, offsets): (Array<i64, 1>, Array<i64, 1>)| {
        indices.gather(indices).fold_segments(offsets, 0, |a, b| a + b)
    });
    assert_eq!(
        program.fail((&[0, 1, 7, 2], &[0, 1, 4])),
        "`gather` at HERE: the index 7 is outside axis 0 of the shape [4]"
    );
}

/// Sends numbers of both signs to a few places and to many.
fn collide<T: Number + Element + std::fmt::Debug + PartialEq>(
    combine: fn(Exp<T>, Exp<T>) -> Exp<T>,
) {
    let program = Everywhere::new(|(xs, places): (Array<i32, 1>, Scalar<i64>)| {
        let defaults = Array::generate([Size::from(places)], |[i]| (i * 37 - 50).cast::<T>());
        xs.map(|x| x.cast::<T>()).permute(combine, defaults, |[i]| [i % places])
    });
    let xs = Array1::from_iter(numbers((1, 9000)));
    for places in [700, 3000] {
        program.expect((&xs, places), &program.cpu.run((&xs, places)).unwrap());
    }
}

#[test]
fn a_devices_own_atomics_respect_signs() {
    collide::<i32>(|a, b| a.min(b));
    collide::<i64>(|a, b| a.max(b));
    collide::<u16>(|a, b| a.max(b));
    collide::<i8>(|a, b| a.min(b));
    collide::<i16>(|a, b| a & b);
    collide::<u32>(|a, b| a ^ b);
}
