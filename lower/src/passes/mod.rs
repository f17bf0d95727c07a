//! The passes, one to a file, and the order that they run in.
//!
//! A pass takes a tidy function and tells whether it changed it. The runner tidies up after it, so
//! a pass may leave dead code, and blocks in any order.

mod accumulate;
mod bounds;
pub mod decide_tests;
mod hoist_invariants;
mod lists_in_place;
mod peel_recursion;
pub mod raise_arity;
mod rotate_loops;
mod scalar_replace;
mod select;
mod self_tail_calls;
mod simplify;
mod sink;
mod small_switches;
pub mod split_parameters;
mod straighten;
#[cfg(test)]
pub mod testing;
mod thread_jumps;
pub mod tidy;
mod unbox_merges;

use crate::optimiser::Optimiser;
use crate::ssa::{Func, Function};

pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Optimiser, Func, &mut Function) -> bool,
    /// False for a pass that shapes code for a CPU, and would only obscure OpenCL C.
    pub suits_device: bool,
}

const fn pass(name: &'static str, run: fn(&mut Optimiser, Func, &mut Function) -> bool) -> Pass {
    Pass { name, run, suits_device: true }
}

const fn cpu_pass(
    name: &'static str,
    run: fn(&mut Optimiser, Func, &mut Function) -> bool,
) -> Pass {
    Pass { name, run, suits_device: false }
}

pub const SIMPLIFY: &[Pass] = &[pass("simplify", simplify::simplify)];

/// What the simplifier cannot do in one forward walk. These alternate with it until none applies.
pub const RESHAPE: &[Pass] = &[
    pass("self tail calls", |_, id, func| self_tail_calls::loop_self_tail_calls(id, func)),
    pass("raise arity", raise_arity::raise_arities),
    pass("scalar replace", |it, _, func| scalar_replace::replace_objects(it.catalog, func)),
    pass("unbox merges", |it, _, func| {
        unbox_merges::unbox_merges(it.catalog, func, !it.is_kernel())
    }),
    // Unboxing leaves a switch on a constant tag just after each merge.
    pass("thread jumps", |_, _, func| thread_jumps::thread_jumps(func)),
];

/// Run once in the second stage. They grow code, so they wait until its final form is known.
pub const WHOLE: &[Pass] = &[
    cpu_pass("accumulate", |_, id, func| accumulate::accumulate(id, func)),
    cpu_pass("bounds", |it, id, func| {
        bounds::remove_bounds_tests(func) && resimplify(it, id, func)
    }),
    cpu_pass("rotate loops", |it, id, func| {
        rotate_loops::rotate_loops(func) && resimplify(it, id, func)
    }),
    // Rotation has brought the first test of a function that also loops to its entry.
    cpu_pass("peel recursion", peel_recursion::peel_recursion),
];

pub const FINISH: &[Pass] = &[
    // This writes to immutable objects, so the simplifier must never see its result.
    cpu_pass("lists in place", |it, id, func| lists_in_place::build_in_place(it.catalog, id, func)),
    cpu_pass("hoist invariants", |it, _, func| {
        hoist_invariants::hoist_invariants(it.catalog, func)
    }),
    pass("sink", |_, _, func| sink::sink(func)),
    cpu_pass("small switches", |_, _, func| small_switches::branch_on_small_switches(func)),
    pass("select", |_, _, func| select::use_selects(func)),
    pass("straighten", |_, _, func| straighten::straighten(func)),
    cpu_pass("vectorise", |_, _, func| crate::vector::vectorise(func)),
];

/// For a back end that has edited `func`: drops what is dead, and joins the blocks that remain.
pub fn clean_up(func: &mut Function) {
    tidy::tidy(func);
    straighten::straighten(func);
    tidy::tidy(func);
}

/// Follows a pass that leaves tests to fold. Always true, since that pass changed `func`.
fn resimplify(optimiser: &mut Optimiser, id: Func, func: &mut Function) -> bool {
    tidy::tidy(func);
    simplify::simplify(optimiser, id, func);
    true
}
