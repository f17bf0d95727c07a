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

/// Checks that the optimiser left no call and no object in `kernel`, and made vectors.
#[track_caller]
fn assert_one_vector_loop<I: Arrays, O: Arrays>(program: &CpuProgram<I, O>, kernel: &str) {
    let options = Options::default().entry_points([kernel]).verify(true);
    let listing = ilx_jit::Program::listing(program.module(), &options, Stage::Ssa).unwrap();
    let listing = listing.to_lowercase();
    assert!(!listing.contains("call ") && !listing.contains("= new "), "{listing}");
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
    let (chain, xs) = (chain.unwrap(), vec![2; LEN]);
    assert!(chain.explain().ends_with("1 loop, 0 temporaries"));
    let (cpu, expected) = (chain.cpu().unwrap(), (1..=10).fold(2, |x, i| (x ^ 1) + i));
    assert!(allocated(|| assert_eq!(cpu.run(&xs).unwrap()[LEN - 1], expected)) < 4 * LEN + 8192);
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
    insta::assert_snapshot!(text.lines().filter_map(without_marks).collect::<String>());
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
    let program =
        Everywhere::on_host(|xs: Array<i32, 1>| (0..200).fold(xs, |xs, _| xs.map(|x| x + 1)));
    assert!(program.program.explain().ends_with("4 loops, 3 temporaries"));
    assert_eq!(program.run(&[1]).to_vec(), [201]);
}
