//! Each error names the operation and the values, alike on every back end.

use ilx_array::ndarray::{arr1, arr2};
use ilx_array::*;

use crate::{Everywhere, without_positions};

#[test]
fn bad_shapes() {
    let reshape = Everywhere::on_host(|(xs, n): (Array<u8, 1>, Scalar<i64>)| {
        xs.reshape([Size::from(n) * 2, 3.into()]).slice::<0>(1)
    });
    let xs = &[1, 2, 3, 4, 5, 6];
    assert_eq!(reshape.run((xs, 1)), arr1(&[4, 5, 6]));
    for (n, message) in [
        (2, "`reshape` at HERE: the shapes [6] and [4, 3] differ in size"),
        (-1, "`reshape` at HERE: the shape [-2, 3] has a negative extent"),
        (1 << 61, "`reshape` at HERE: the size of the shape [4611686018427387904, 3] overflows"),
        (1 << 62, "`*` at HERE has no result for the sizes 4611686018427387904 and 2"),
    ] {
        assert_eq!(reshape.fail((xs, n)), message);
    }
    let message = "`slice` at HERE: the index 1 is outside axis 0 of the shape [0, 3]";
    assert_eq!(reshape.fail((&[0; 0], 0)), message);

    let huge = Everywhere::on_host(|()| Array::fill([1 << 58], 0_u64));
    assert_eq!(huge.fail(()), "cannot allocate 288230376151711744 elements of `u64`");
}

#[test]
fn bad_indices_and_traps() {
    let grid = arr2(&[[1, 2, 3], [4, 5, 6]]);
    let gather = Everywhere::new(|(grid, places): (Array<i32, 2>, Array<i64, 1>)| {
        places.map(|place| grid.get([1.into(), 6 / place])).sum()
    });
    let outside = |name, index| {
        format!("`{name}` at HERE: the index {index} is outside axis 1 of the shape [2, 3]")
    };
    assert_eq!(gather.fail((&grid, &[6, 2])), outside("get", 3_i64));
    assert_eq!(gather.fail((&grid, &[-6])), outside("get", -1));
    assert_eq!(gather.fail((&grid, &[0])), "HERE: trap: divide by zero, in `map` at HERE");
    assert_eq!(gather.run((&grid, &[6, 3])).into_scalar(), 11);

    let back =
        Everywhere::new(|grid: Array<i32, 2>| grid.backpermute([2], |[i]| [i, i * i64::MIN]));
    assert_eq!(back.fail(&grid), outside("backpermute", i64::MIN));
    let forth = Everywhere::on_host(|grid: Array<i32, 2>| {
        grid.permute(|new, _| new, grid, |[i, j]| [i, i + j])
    });
    assert_eq!(forth.fail(&grid), outside("permute", 3));
}

fn refusal<O: Arrays>(define: impl FnOnce(Array<f32, 1>) -> O) -> String {
    without_positions(&Program::new(define).unwrap_err().to_string())
}

#[test]
fn arrays_do_not_nest() {
    assert_eq!(
        refusal(|xs| xs.map(|x| xs.map(|y| x * y).sum().the())),
        "`map` at HERE depends on a value of the scalar function around it, and arrays do not nest; \
         use a loop there, or `replicate` and `fold_last`"
    );
    assert!(
        refusal(|xs| xs.map(|x| xs.fold(x, |a, b| a + b).the()))
            .starts_with("`fold` at HERE depends")
    );

    // One that does not depend on the argument is computed once, beforehand.
    let shares = Everywhere::on_host(|xs: Array<f32, 1>| xs.map(|x| x / xs.sum().the()));
    assert_eq!(shares.run(&[1.0, 3.0]), arr1(&[0.25, 0.75]));
}

#[test]
fn scalar_code_cannot_reach_the_kernel_around_it() {
    let waits = |x| {
        ilx_kernel::barrier();
        x
    };
    assert_eq!(refusal(|xs| xs.map(waits)), "HERE: scalar code cannot use a barrier");
    let takes = |_| ilx_kernel::param::<f32>("more");
    assert_eq!(refusal(|xs| xs.map(takes)), "HERE: scalar code cannot use parameters of its own");
}

#[test]
fn scalar_code_cannot_make_a_bad_char_or_write_to_an_input() {
    use ilx_kernel::{Slice, call, define, param};
    let surrogate = |_| call::<char>(define::<u32, _>("code", || 0xD800).unwrap(), &[]);
    let message = "HERE: the types of this call are not its function's";
    assert_eq!(refusal(|xs| xs.map(surrogate)), message);

    let overwrite = |xs: Array<f32, 1>| {
        xs.map(|x| {
            define::<f32, _>("first", || xs.get([0])).unwrap();
            param::<Slice<f32>>("xs").set(0, x);
            param::<Slice<u32>>("faults").len()
        })
    };
    let message = "HERE: scalar code cannot use an array or size inside a function that it defines";
    assert_eq!(refusal(overwrite), message);
}

#[test]
fn an_array_belongs_to_one_program() {
    let mut kept = None;
    Program::new(|xs: Array<f32, 1>| *kept.insert(xs.map(|x| -x))).unwrap();
    let message = "`zip` at HERE uses an array or size of another program";
    assert_eq!(refusal(|xs| xs.zip(kept.unwrap())), message);
}

#[test]
fn unequal_shapes_and_bad_ranges() {
    let grid = arr2(&[[1, 1, 2], [2, 2, 4]]);
    let slip = Everywhere::on_host(|xs: Array<i32, 2>| {
        xs / xs.fold_last(0, |a, b| a + b).replicate::<0>(xs.shape()[1])
    });
    assert_eq!(slip.fail(&grid), "`/` at HERE: the shapes [2, 3] and [3, 2] do not match");
    let join = Everywhere::on_host(|xs: Array<i32, 2>| xs.concatenate::<0>(xs.transpose()));
    assert_eq!(
        join.fail(&grid),
        "`concatenate` at HERE: the shapes [2, 3] and [3, 2] do not match"
    );

    let parts = Everywhere::on_host(|(offsets, end): (Array<i64, 1>, Scalar<i64>)| {
        Array::iota(4).fold_segments(offsets.range::<0>(1, end), 0, |a, b| a + b)
    });
    assert_eq!(parts.run((&[9, 1, 4], 3)), arr1(&[6]));
    for end in [0, 4] {
        let message =
            format!("`range` at HERE: 1..{end} is not a range of axis 0 of the shape [3]");
        assert_eq!(parts.fail((&[9, 1, 4], end)), message);
    }
    for (offsets, bad) in [([9, -1, 2], -1), ([9, 3, 2], 2), ([9, 0, 5], 5)] {
        let message = format!("the offset {bad} is out of order, or outside 0..=4");
        assert_eq!(parts.fail((&offsets, 3)), format!("`fold_segments` at HERE: {message}"));
    }
}

#[test]
fn a_bad_index_inside_a_vector_is_the_first_in_order() {
    let gather =
        Everywhere::on_host(|(xs, places): (Array<f32, 1>, Array<i64, 1>)| xs.gather(places));
    let mut places = [1; 70];
    (places[37], places[38]) = (2, -1);
    let message = "`gather` at HERE: the index 2 is outside axis 0 of the shape [2]";
    assert_eq!(gather.fail((&[0.0, 1.0], &places)), message);
}

#[test]
fn scalar_code_outside_a_scalar_function_is_an_error() {
    let message = "HERE: scalar code belongs inside a scalar function, such as that of `map` or `Array::unit`";
    assert_eq!(refusal(|xs| xs.fold(xs.get([0]), |a, b| a + b)), message);
    assert_eq!(refusal(|xs| xs.fold(Exp::from(1.0) + 2.0, |a, b| a + b)), message);
    let mean = |xs: Array<f32, 1>| {
        let mean = xs.sum().the() / xs.size().get().cast::<f32>();
        xs.map(|x| x - mean)
    };
    assert_eq!(refusal(mean), message);
}

#[test]
fn only_a_device_calls_opencl_c() {
    let call = |name| {
        Program::new(|xs: Array<f32, 1>| xs.map(|x| ilx_kernel::call_c::<f32>(name, &[x.erase()])))
    };
    let erf = call("erf").unwrap();
    for error in [erf.cpu().unwrap_err(), erf.interpret(&[0.5]).unwrap_err()] {
        let message = "HERE: `erf` is a function of OpenCL C, which only a device can call";
        assert_eq!(without_positions(&error.to_string()), message);
    }
    let Some(device) = crate::device() else { return };
    let message = call("nonsense").unwrap().opencl(device).unwrap_err().to_string();
    let message = without_positions(&message);
    assert!(message.contains("`nonsense`") && message.ends_with(", in `map` at HERE"), "{message}");
}

#[test]
fn an_array_does_not_outlive_its_loop() {
    let leak = |xs: Array<f32, 1>| {
        let mut kept = None;
        repeat(2, xs, |_, xs| *kept.insert(-xs)) + kept.unwrap()
    };
    assert_eq!(
        refusal(leak),
        "`+` at HERE uses an array or size from a loop or branch that has ended"
    );
}

#[test]
fn a_scatter_refuses_more_elements_than_it_can_count() {
    let program = Program::new(|side: Scalar<i64>| {
        let ones: Array<u8, 2> = Array::fill([Size::from(side); 2], 1);
        ones.scatter(Array::fill([1], 0), |_| [Exp::from(0_i64)])
    });
    let cpu = program.unwrap().cpu().unwrap();
    assert_eq!(cpu.run(1).unwrap(), arr1(&[1]));
    assert_eq!(
        without_positions(&cpu.run(1 << 16).unwrap_err().to_string()),
        "`scatter` at HERE: 4294967296 elements are more than the limit of 4294967295; \
         `permute` has none"
    );
}
