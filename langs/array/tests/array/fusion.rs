//! What programs become: their loops, their memory and their code.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ilx_array::*;
use ilx_jit::{Options, Stage};

use crate::Everywhere;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get().saturating_add(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    /// What a block gives back by shrinking no longer counts.
    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get().saturating_add(size).saturating_sub(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.realloc(address, layout, size) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes that a second `run` allocates on this thread, which is where arrays are made.
fn allocated<R>(run: impl Fn() -> R) -> usize {
    run();
    let before = ALLOCATED.get();
    run();
    ALLOCATED.get() - before
}

fn listing<I: Arrays, O: Arrays>(program: &CpuProgram<I, O>, kernel: &str) -> String {
    let options = Options::default().entry_points([kernel]).verify(true);
    ilx_jit::Program::listing(program.module(), &options, Stage::Ssa).unwrap()
}

#[track_caller]
fn assert_no_closure(listing: &str) {
    assert!(!listing.contains("call ") && !listing.contains("= new "), "{listing}");
}

#[track_caller]
fn assert_one_vector_loop<I: Arrays, O: Arrays>(program: &CpuProgram<I, O>, kernel: &str) {
    let listing = listing(program, kernel);
    assert_no_closure(&listing);
    assert!(listing.contains("vector store"), "{listing}");
}

const LEN: usize = 1 << 18;

#[test]
fn a_dot_product_is_one_pass_without_a_temporary() {
    let dot = Program::new(|(xs, ys): (Array<f32, 1>, Array<f32, 1>)| {
        xs.zip_with(ys, |x, y| x * y).sum()
    });
    let (dot, xs) = (dot.unwrap(), vec![2.0; LEN]);
    assert!(dot.explain().ends_with("= fold(zip_with(a0, a1))  // result\n1 loop, 0 temporaries"));
    let cpu = dot.cpu().unwrap();
    assert!(
        allocated(|| assert_eq!(cpu.run((&xs, &xs)).unwrap().into_scalar(), 4.0 * LEN as f32))
            < 8192
    );
    assert_one_vector_loop(&cpu, "fold_a3");
}

#[test]
fn ten_maps_are_one_pass_without_a_temporary() {
    let chain =
        Program::new(|xs: Array<i32, 1>| (1..=10).fold(xs, |xs, i| xs.map(|x| (x ^ 1) + i)));
    let (chain, xs) = (chain.unwrap(), ndarray::Array1::from_elem(LEN, 2));
    assert!(chain.explain().ends_with("1 loop, 0 temporaries"));
    let (cpu, expected) = (chain.cpu().unwrap(), (1..=10).fold(2, |x, i| (x ^ 1) + i));
    assert!(allocated(|| assert_eq!(cpu.run(&xs).unwrap()[LEN - 1], expected)) < 4 * LEN + 16_384);
    assert_one_vector_loop(&cpu, "store_a10");
}

#[test]
fn stencils_and_branches_are_vectorised() {
    for boundary in [Boundary::Clamp, Boundary::Wrap, Boundary::Constant(0.0)] {
        let program = Program::new(|xs: Array<f64, 2>| {
            xs.stencil(boundary, |at| {
                let (a, b) = (at([-1, -1]), at([2, 2]));
                if_else::<f64, _, _>(a.lt(b).and(|| a.gt(0.0)), || a.sqrt() / b, || a * b + 1.0)
            })
        });
        assert_one_vector_loop(&program.unwrap().cpu().unwrap(), "store_a1");
    }
}

#[test]
fn delayed_arrays_are_closures_before_erasure() {
    let program = Program::new(|(xs, ys): (Array<f32, 1>, Array<f32, 1>)| {
        xs.map(|x| x.abs()).zip_with(ys, |x, y| x * y)
    });
    let text = program.unwrap().cpu().unwrap().module().to_string();
    let without_marks = |line: &str| {
        let indent = &line[..line.len() - line.trim_start().len()];
        let parts: Vec<_> =
            line.trim_start().split("; ").filter(|part| !part.starts_with("loc ")).collect();
        (!parts.is_empty()).then(|| format!("{indent}{}\n", parts.join("; ")))
    };
    assert_eq!(text.matches("newclo").count(), 4, "one for each of the four arrays");
    let closures = text.split("\n\n").filter(|item| item.starts_with("private closure "));
    let lines = closures.flat_map(str::lines).filter_map(without_marks);
    insta::assert_snapshot!(lines.collect::<String>());
}

#[test]
fn what_is_costly_and_reused_is_computed_once() {
    let program = Program::new(|xs: Array<f32, 1>| {
        let (shared, repeated, indexed) =
            (xs.map(|x| x.exp()), xs.map(|x| x.sin()), xs.map(|x| -x));
        let _unused = xs.map(|x| x.cos());
        let cheap = xs.reshape([xs.size()]);
        let square = repeated.replicate::<0>(xs.size()).fold_last(0.0, |a, b| a + b);
        (
            shared.zip_with(shared, |a, b| a + b),
            square.zip(cheap).zip(cheap),
            Array::unit(|| indexed.get([0])),
        )
    });
    insta::assert_snapshot!(program.unwrap().explain());
}

#[test]
fn a_long_chain_is_cut_into_loops() {
    let chain = |xs: Array<i32, 3>| (0..70).fold(xs, |xs, _| xs.map(|x| x + 1));
    let program = Everywhere::new(chain);
    assert!(program.program.explain().ends_with("2 loops, 1 temporary"));
    assert_eq!(program.run(&ndarray::arr3(&[[[1]]]))[[0, 0, 0]], 71);
}

#[test]
fn closures_vanish_from_loops_that_are_not_vectorised() {
    let program = Program::new(|xs: Array<i32, 1>| {
        let chain = || (0..40).fold(xs, |xs, i| xs.map(|x| (x ^ i) * x + (x >> 3) - x.min(i)));
        (chain().fold(0, |_, last| last), chain().permute(|new, _| new, xs, |i| i))
    });
    let cpu = program.unwrap().cpu().unwrap();
    for kernel in ["fold_a41", "route_a82"] {
        assert_no_closure(&listing(&cpu, kernel));
    }
}

#[test]
fn short_rows_and_reshapes_leave_one_flat_loop() {
    let program =
        Program::new(|xs: Array<f32, 3>| xs.zip_with(xs * 2.0, |a, b| a + b).flatten() + 1.0);
    let listing = listing(&program.unwrap().cpu().unwrap(), "store_a4");
    assert!(listing.contains("vector store") && !listing.contains("div("), "{listing}");
}

#[test]
fn gathers_inner_loops_and_exp_are_vectorised() {
    let program = Program::new(|(xs, places): (Array<f32, 1>, Array<i64, 1>)| {
        xs.gather(places).map(|x| {
            let sum = var::<f32>("sum", 0.0);
            for_range(0, xs.size(), |k: Exp<i64>| sum.update(|sum| sum + (x * xs.get([k])).exp()));
            sum.get()
        })
    });
    let listing = listing(&program.unwrap().cpu().unwrap(), "store_a3");
    assert!(listing.contains("vector mul") && !listing.contains("exp("), "{listing}");
}

#[test]
fn loads_under_a_branch_on_the_index_are_vectorised_both_ways() {
    let program = Everywhere::on_host(|xs: Array<i32, 1>| {
        let before = |[i]: [Exp<i64>; 1]| if_else::<i32, _, _>(i.gt(20), || xs.get([i - 21]), || 7);
        xs.concatenate::<0>(-xs).zip(Array::generate([xs.size() + 21], before))
    });
    program.run(&Vec::from_iter(0..50));
    let joined = Program::new(|xs: Array<i32, 1>| xs.concatenate::<0>(-xs)).unwrap();
    let listing = listing(&joined.cpu().unwrap(), "store_a2");
    assert!(listing.matches("vector store").count() > listing.matches("vector neg").count());
    assert!(listing.contains("vector neg"), "{listing}");
}

#[test]
fn a_choice_of_floats_just_before_the_store_is_vectorised() {
    let rectify = Program::new(|xs: Array<f32, 1>| xs.map(|x| select::<f32>(x.gt(0.0), x, 0.0)));
    assert_one_vector_loop(&rectify.unwrap().cpu().unwrap(), "store_a1");
}

#[test]
fn costly_tuples_are_computed_in_vectors() {
    let program = Program::new(|xs: Array<f32, 1>| xs.map(|x| (x.exp(), x.log())));
    let listing = listing(&program.unwrap().cpu().unwrap(), "store_a1");
    assert!(listing.contains("vector mul"), "{listing}");
}

#[test]
fn a_loop_uses_its_buffers_again() {
    let program = Program::new(|xs: Array<i32, 1>| repeat(50, xs, |_, xs| xs.reverse::<0>() + 1));
    let (cpu, xs) = (program.unwrap().cpu().unwrap(), vec![2; 10_000]);
    assert!(allocated(|| assert_eq!(cpu.run(&xs).unwrap()[0], 52)) < 4 * size_of_val(&xs[..]));
}

#[test]
fn shared_zips_make_code_in_step_with_their_number() {
    let program = Program::new(|(mut a, mut b): (Array<i32, 1>, Array<i32, 1>)| {
        for _ in 0..11 {
            (b, a) = a.zip_exact(b).reverse::<0>().unzip();
        }
        a
    });
    let cpu = program.unwrap().cpu().unwrap();
    assert_eq!(cpu.run((&[1, 2], &[3, 4])).unwrap().to_vec(), [4, 3]);
    // Without a cut there would be over 8,000 closures.
    assert!(cpu.module().type_ids().count() < 1_000);
}
