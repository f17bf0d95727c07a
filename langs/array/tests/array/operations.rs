//! What each operation gives.

use ilx_array::ndarray::{Array1, Array2, arr0, arr1, arr2, arr3, s};
use ilx_array::*;

use crate::{Affine, Everywhere, compose, device};

/// Lengths around a vector, a team, a group, a device's tiles, a CPU's chunk, and tiles of tiles.
fn lengths() -> impl Iterator<Item = usize> {
    let edges = [1, 16, 128, 256, 1792, 2048, 3840, 16_384, 32_768, 65_536];
    edges.into_iter().flat_map(|edge| [edge - 1, edge, edge + 1])
}

fn affines(len: usize) -> Vec<Affine> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| (random.i32(..) | 1, random.i32(..))).collect()
}

fn then(first: Affine, then: Affine) -> Affine {
    (first.0.wrapping_mul(then.0), first.1.wrapping_mul(then.0).wrapping_add(then.1))
}

#[test]
fn shapes_change_without_moving_elements() {
    let program = Everywhere::new(|xs: Array<i32, 1>| {
        let grid = xs.reshape([2.into(), xs.size() / 2]).map(|x| x * 10);
        let cube = grid.replicate::<0>(2).replicate::<3>(3).slice::<1>(1);
        let places = Array::generate([5, 2, 2], |[i, j, k]| (i * 4 + j * 2 + k).cast::<i32>());
        cube.zip_with(places, |a, b| a + b)
    });
    let expected = arr3(&[[[40, 41], [52, 53]], [[44, 45], [56, 57]]]);
    assert_eq!(program.run(&[1, 2, 3, 4, 5, 6]), expected);
    assert_eq!(program.run(&[0; 0]).shape(), [2, 0, 2]);
}

#[test]
fn inputs_may_be_strided_or_reordered_and_results_come_in_tuples() {
    type Padded = (u8, (f64, bool), char);
    let program = Program::new(|(xs, ps): (Array<i32, 2>, Array<Padded, 1>)| {
        let [rows, columns] = xs.shape();
        let turned = xs.backpermute([columns, rows], |[i, j]| [j, i]);
        let next = ps.map(|p| {
            let (byte, pair, letter) = p.split();
            (byte + 1, pair, Exp::from_code(letter.code() + 1))
        });
        (turned, (next, turned), ps, Array::unit(|| xs.size()))
    });
    let (program, grid) = (program.unwrap(), arr2(&[[1, 2, 3], [4, 5, 6]]));
    let inputs = (grid.slice(s![.., ..;-2]), &[(255, (0.5, true), 'é')]);
    let turned = arr2(&[[3, 6], [1, 4]]);
    let next: Array1<Padded> = arr1(&[(0, (0.5, true), 'ê')]);
    let expected = (turned.clone(), (next, turned), arr1(inputs.1), arr0(4_i64));
    assert_eq!(program.interpret(inputs).unwrap(), expected);
    assert_eq!(program.cpu().unwrap().run(inputs).unwrap(), expected);
    let Some(device) = device() else { return };
    let (_, (next, turned), _, _) = program.opencl(device).unwrap().run(inputs).unwrap();
    assert_eq!((next.to_host().unwrap(), turned.to_host().unwrap()), expected.1);
}

#[test]
fn division_rounding_and_bounds() {
    let program = Everywhere::new(|pairs: Array<(i8, i8), 1>| {
        pairs.map(|pair| {
            let (a, b) = pair.split();
            let half = a.cast::<f32>() * Exp::<f32>::from(2.0).recip();
            let rounded = (half.round::<i8>(), half.truncate::<i8>(), a.signum());
            ((a / b, a % b), (a.div_floor(b), a.mod_floor(b)), rounded)
        })
    });
    let expected = [
        ((3, 1), (3, 1), (4, 3, 1)),
        ((-2, -1), (-3, 1), (-2, -2, -1)),
        ((-3, 1), (-4, -1), (4, 3, 1)),
        ((-128, 0), (-128, 0), (-64, -64, -1)),
        ((0, 0), (0, 0), (0, 0, 0)),
    ];
    assert_eq!(program.run(&[(7, 2), (-5, 2), (7, -2), (-128, -1), (0, -3)]), arr1(&expected));

    let bounds = || {
        (
            least::<i16>(),
            greatest::<i16>(),
            least::<u64>(),
            greatest::<u64>(),
            least::<f32>(),
            pi::<f64>(),
        )
    };
    let expected = (i16::MIN, i16::MAX, 0, u64::MAX, f32::NEG_INFINITY, std::f64::consts::PI);
    assert_eq!(Everywhere::on_host(|()| Array::unit(bounds)).run(()), arr0(expected));
}

#[test]
fn characters_are_ordered_by_code() {
    let program = Everywhere::on_host(|text: Array<char, 1>| {
        let letters = text.filter(|c| c.ne(' ') & c.ge('A'));
        letters.fold(greatest(), |a, b| a.min(b)).zip(letters.fold(least(), |a, b| a.max(b)))
    });
    assert_eq!(program.run(&['z', ' ', 'é', '1', 'b']), arr0(('b', 'é')));
}

#[test]
fn a_seed_may_be_a_bound_or_another_scalar() {
    let program = Everywhere::on_host(|xs: Array<i64, 1>| {
        let most = xs.fold(least(), |a, b| a.max(b));
        xs.map(|x| x - most).fold(most, |a, b| a + b).zip(most)
    });
    assert_eq!(program.run(&[-3, -1, -2]), arr0((-4, -1)));
    assert_eq!(program.run(&[0; 0]), arr0((i64::MIN, i64::MIN)));
}

#[test]
fn folds_and_scans_keep_order_and_use_the_seed_once() {
    let seed = (3, 7);
    let fold = Everywhere::new(|xs: Array<Affine, 1>| xs.fold(seed, compose));
    // The total goes after the prefixes.
    let scan = Everywhere::new(|xs: Array<Affine, 1>| {
        let (prefixes, total) = xs.scan(seed, compose);
        Array::generate([xs.size() + 1], |[i]| {
            if_else::<Affine, _, _>(i.lt(xs.size()), || prefixes.get([i]), || total.the())
        })
    });
    for len in lengths() {
        let (xs, mut expected) = (affines(len), vec![seed]);
        xs.iter().for_each(|&x| expected.push(then(expected[expected.len() - 1], x)));
        fold.expect(&xs, &arr0(expected[len]));
        scan.expect(&xs, &expected.into());
    }
    assert_eq!(fold.run(&[(2, 1), (10, 0)]), arr0((60, 150)));
    assert_eq!(scan.run(&[(2, 1), (10, 0)]), arr1(&[(3, 7), (6, 15), (60, 150)]));
}

#[test]
fn large_elements_are_scanned_in_smaller_groups() {
    type Row = (i64, i64, i64, i64, i64, i64, i64, i64);
    let program = Everywhere::new(|xs: Array<(Row, Row), 1>| {
        let seed = (-1, 0, 0, 0, 0, 0, 0, -2);
        xs.scan((seed, seed), |first, last| (first.split().0, last.split().1)).0
    });
    let row = |i: i64| (i, 1, 2, 3, 4, 5, 6, -i);
    let found = program.run(&(0..100).map(|i| (row(i), row(2 * i))).collect::<Vec<_>>());
    assert_eq!(found[99], ((-1, 0, 0, 0, 0, 0, 0, -2), row(196)));
}

#[test]
fn rows_of_any_length_are_folded_and_scanned() {
    let program = Everywhere::new(|xs: Array<i32, 2>| {
        let ([_, width], (prefixes, totals)) = (xs.shape(), xs.scan(5, |a, b| a + b));
        let extremes = xs.zip(xs).fold_last((0, 0), |a, b| {
            let (a, b) = (a.split(), b.split());
            (a.0.min(b.0), a.1.max(b.1))
        });
        prefixes.zip(totals.zip(extremes).replicate::<1>(width))
    });
    for (rows, width) in lengths().map(|width| (2, width)).chain([(0, 5), (300, 3), (70, 33)]) {
        let numbers = affines(rows * width).into_iter().map(|(x, _)| x >> 20).collect();
        let xs = Array2::from_shape_vec((rows, width), numbers).unwrap();
        let mut expected = Array2::default((rows, width));
        for (row, mut out) in xs.rows().into_iter().zip(expected.rows_mut()) {
            let extremes = row.iter().fold((0, 0), |(low, high), &x| (x.min(low), x.max(high)));
            let (total, mut prefix) = (row.sum() + 5, 5);
            for (out, x) in out.iter_mut().zip(row) {
                (*out, prefix) = ((prefix, (total, extremes)), prefix + x);
            }
        }
        program.expect(&xs, &expected);
    }
}

#[test]
fn float_sums_are_close_and_repeat_on_any_number_of_threads() {
    let sum = Everywhere::new(|xs: Array<f32, 1>| xs.sum());
    let xs: Vec<f32> = (1..200_000).map(|i| 1.0 / i as f32).collect();
    let exact: f64 = xs.iter().copied().map(f64::from).sum();
    let on_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| sum.cpu.run(&xs).unwrap().into_scalar())
    };
    let all =
        || sum.compiled(&xs).into_iter().map(|sum| sum.unwrap().into_scalar()).collect::<Vec<_>>();
    assert!(all().into_iter().all(|sum| (f64::from(sum) - exact).abs() < 1e-5 * exact));
    assert_eq!(all(), all());
    assert_eq!([on_threads(1), on_threads(3), on_threads(7)], [all()[0]; 3]);
}

#[test]
fn permute_combines_new_with_old_and_can_drop() {
    let program = Everywhere::new(|xs: Array<i32, 1>| {
        let defaults = Array::generate([2, 2], |[i, j]| (i * 2 + j + 1).cast());
        xs.permute(|new, old| new * 10 - old, defaults, |[i]| (i.ne(1), [i & 1, 1 - i / 2]))
    });
    assert_eq!(program.run(&[5, 6, 7, 8]), arr2(&[[69, 48], [77, 4]]));
    assert_eq!(program.run(&[0; 0]), arr2(&[[1, 2], [3, 4]]));
}

/// Sends copies of `times(1)` to a few places and to many, dropping every other one, and checks
/// that `times(n)` arrives.
fn collide<T: Element + std::fmt::Debug + PartialEq>(
    times: fn(u16) -> T,
    combine: fn(Exp<T>, Exp<T>) -> Exp<T>,
) {
    let program = Everywhere::new(|(kept, places): (Scalar<i64>, Scalar<i64>)| {
        let (source, defaults) =
            (Array::fill([Size::from(kept) * 2], times(1)), Array::fill([places], times(0)));
        source.permute(combine, defaults, |[i]| ((i & 1).eq(0), [i / 2 * 7 % places]))
    });
    for (kept, places) in [(10_000, 4), (10_000, 2500), (0, 3), (0, 0)] {
        let expected = Array1::from_elem(usize::from(places), times(kept / places.max(1)));
        program.expect((i64::from(kept), i64::from(places)), &expected);
    }
}

#[test]
fn colliding_updates_are_whole() {
    collide(|n| n as u8, |a, b| a + b);
    collide(
        |n| (f32::from(n), n),
        |a, b| {
            let (a, b) = (a.split(), b.split());
            (a.0 + b.0, a.1 + b.1).into()
        },
    );
    // An update that read the halves of two others would break the square.
    collide(
        |n| (i64::from(n), i64::from(n).pow(2)),
        |new, old| {
            let (new, old) = (new.split(), old.split());
            (old.0 + new.0, old.1 + old.0 * 2 + new.1).into()
        },
    );
}

#[test]
fn scalar_code_may_index_any_number_of_times() {
    let chase = |next: Array<i64, 1>| next.map(|x| (0..60).fold(x, |x, _| next.get([x])));
    let program = Everywhere::on_host(chase);
    assert_eq!(program.run(&[1, 2, 3, 4, 5, 6, 0]), arr1(&[5, 6, 0, 1, 2, 3, 4]));
    device().iter().for_each(|device| drop(program.program.opencl(device).unwrap()));
}

#[test]
fn truth_values_fold_and_collide() {
    let program = Everywhere::on_host(|xs: Array<u8, 2>| {
        let large = xs.map(|x| x.gt(100));
        let (all, any) =
            (large.fold_last(true, |a, b| a & b), large.fold_last(false, |a, b| a | b));
        let none = Array::fill([xs.shape()[0]], false);
        all.zip(any).zip(large.permute(|a, b| a ^ b, none, |[row, _]| [row]))
    });
    let xs = Array2::from_shape_fn((3, 301), |(row, i)| [200, i as u8, 100][row]);
    assert_eq!(
        program.run(&xs),
        arr1(&[((true, true), true), ((false, true), true), ((false, false), false)])
    );
}

#[test]
fn arrays_have_up_to_six_axes() {
    let program = Everywhere::on_host(|xs: Array<i32, 1>| {
        let cube = xs.reshape([2, 1, 2, 1, 1, 3]);
        let turned = cube.permute(|new, _| new, cube, |[a, b, c, d, e, f]| [c, b, a, d, e, f]);
        let (_, totals) =
            turned.stencil(Boundary::Wrap, |at| at([0, 1, 0, 0, 0, 1])).scan(0, |a, b| a + b);
        totals.reshape([4])
    });
    assert_eq!(program.run(&(1..=12).collect::<Vec<_>>()), arr1(&[6, 24, 15, 33]));
}

#[test]
fn filter_keeps_order() {
    let program = Everywhere::new(|xs: Array<i32, 1>| xs.filter(|x| (x % 3).eq(0)));
    assert_eq!(program.run(&[3, 1, 0, 9, 5]), arr1(&[3, 0, 9]));
    assert_eq!(program.run(&[1, 2]), arr1(&[]));
    for len in [0, 40_000] {
        let xs: Vec<i32> = affines(len).into_iter().map(|(_, x)| x).collect();
        program.expect(&xs, &xs.iter().copied().filter(|x| x % 3 == 0).collect());
    }
}

#[test]
fn stencils_have_three_boundaries() {
    let program = Everywhere::new(|xs: Array<i32, 2>| {
        let [clamp, wrap, constant] =
            [Boundary::Clamp, Boundary::Wrap, Boundary::Constant(9)].map(|boundary| {
                xs.stencil(boundary, |at| at([-1, 1]) * 100 + at([0, -1]) * 10 + at([0, 4]))
            });
        clamp.zip(wrap).zip(constant)
    });
    let expected = [
        [((213, 532), 999), ((313, 613), 919), ((323, 421), 929)],
        [((246, 265), 299), ((346, 346), 349), ((356, 154), 959)],
    ];
    assert_eq!(program.run(&arr2(&[[1, 2, 3], [4, 5, 6]])), arr2(&expected));
    program.run(&Array2::from_shape_fn((3, 41), |(i, j)| (i * 41 + j) as i32));
    program.run(&Array2::zeros((3, 0)));
}

#[test]
fn rows_of_bytes_end_anywhere_in_a_vector() {
    let program = Everywhere::on_host(|xs: Array<u8, 2>| {
        xs.stencil(Boundary::Wrap, |at| at([0, -2]) - at([1, 0]) + at([0, 1]))
    });
    for width in [3, 20, 21, 35, 36, 70] {
        program.run(&Array2::from_shape_fn((2, width), |(i, j)| (i * 100 + j * j) as u8));
    }
}

#[test]
fn arrays_stay_on_the_device_and_are_never_overwritten() {
    let Some(device) = device() else { return };
    let double = Program::new(|xs: Array<f32, 1>| xs.map(|x| x * 2.0)).unwrap();
    let on_device = double.opencl(device).unwrap();
    assert!(on_device.sources().any(|source| source.to_string().contains("* 2.0f")));
    let first = on_device.run(&DeviceArray::new(device, &[1.0, 3.0]).unwrap()).unwrap();
    let last = (0..5).fold(first.clone(), |xs, _| on_device.run(&xs).unwrap());
    assert_eq!((first.shape(), first.to_host().unwrap()), ([2], arr1(&[2.0, 6.0])));
    assert_eq!(double.cpu().unwrap().run(&last).unwrap(), arr1(&[128.0, 384.0]));
}
