//! The order of the passes, in three stages.
//!
//! 1. **Local.** Each function is optimised when a caller first needs it, so callees come first and
//!    only code that survives asks for more. Nothing is assumed of the rest of the program.
//! 2. **Whole unit.** The same again, now knowing how often each function is called and which
//!    shapes each virtual call may meet. Loops and recursion are reshaped here.
//! 3. **Finishing.** Each function is made ready for a back end, and is never simplified again.
//!
//! A device has no calls left for the second stage to improve, so it goes without.

#[cfg(test)]
mod tests;

use std::rc::Rc;

use crate::analysis::flow::Flow;
use crate::analysis::ranges::Effort;
use crate::analysis::reach::{Reached, reach};
use crate::budgets::rounds;
use crate::options::Platform;
use crate::pass::Pass;
use crate::passes::{self, use_ranges};
use crate::program::{self, Job, Program, Stage};
use crate::runner::lower_assertions;
use crate::ssa::{Callee, Func, Function, Op};

/// What the simplifier cannot do in one forward walk. These alternate with it until none applies.
const RESHAPE: &[Pass] = &[
    Pass::SelfTailCalls,
    Pass::RaiseArity,
    Pass::ScalarReplace,
    Pass::UnboxMerges,
    // Unboxing leaves a switch on a constant tag just after each merge.
    Pass::ThreadJumps,
];

/// These run once in the second stage, when inlining has given the function its final form. Each
/// leaves something to fold, so the simplifier follows it.
const LOOPS: &[Pass] = &[Pass::Ranges, Pass::RotateLoops, Pass::PeelLoops];

const FINISH: &[Pass] = &[
    // This writes to immutable objects, so the simplifier must never see its result.
    Pass::ModuloCons,
    Pass::HoistInvariants,
    Pass::Sink,
    // A closure that holds a continuation has now sunk to where it is needed.
    Pass::DeferCapture,
    Pass::Select,
    Pass::Straighten,
    Pass::Vectorise,
];

/// The others shape code for a CPU, and would only obscure OpenCL C.
const FINISH_FOR_DEVICE: &[Pass] = &[Pass::Sink, Pass::Select, Pass::Straighten];

/// What `roots` need, and the final body of each function. `is_closed` says that no other code
/// exists yet, and that the host will ask for none.
pub fn lower_unit(
    program: &mut Program,
    roots: &[Func],
    is_closed: bool,
) -> (Reached, Vec<Function>) {
    let options = program.options;
    let earlier = &program.shared.live;
    let mut reached = reach(program, roots, earlier);
    let mut flow = None;
    if options.optimise && options.platform != Platform::Device {
        let guess = analyse_flow(program, roots, &reached);
        program.enter_whole_unit(roots, reached, guess);
        reached = reach(program, roots, earlier);
        let calls_lazy_code =
            |id| program.body(id).calls().any(|(_, it)| it.callee == Callee::Code);
        if is_closed && !reached.functions.iter().copied().any(calls_lazy_code) {
            flow = analyse_flow(program, roots, &reached);
        }
    }

    let bodies: Vec<_> = reached.functions.iter().map(|&id| program.body(id)).collect();
    program.enter_finishing(flow, &reached);
    let finished = reached.functions.iter().zip(bodies).map(|(&id, body)| {
        let mut func = Rc::unwrap_or_clone(body);
        finish(&mut Job::new(program, id, &func), &mut func);
        func
    });
    let finished = finished.collect();
    (reached, finished)
}

fn analyse_flow(program: &mut Program, roots: &[Func], reached: &Reached) -> Option<Flow> {
    program.runner.start(Pass::Flow).then(|| {
        let bodies: Vec<_> = reached.functions.iter().map(|&id| program.body(id)).collect();
        let flow = Flow::new(program.catalog, &program.shared.statics, roots, reached, &bodies);
        program.runner.end_analysis();
        flow
    })
}

/// Optimises one function, in the first stage or the second.
pub fn optimise(job: &mut Job, func: &mut Function) {
    // The second stage knows more only about the program's own calls.
    let is_own = |callee| !matches!(callee, Callee::Import(_) | Callee::Code);
    if job.program.first_summary(job.id).is_none() || func.calls().any(|(_, it)| is_own(it.callee))
    {
        for round in 1.. {
            job.notice_kernel(func);
            let most = if job.is_kernel() { rounds::KERNEL } else { rounds::ORDINARY };
            let has_more = job.simplify(func);
            if round == most || !(run_all(job, RESHAPE, func) || has_more) {
                break;
            }
        }
    }
    if matches!(job.program.stage, Stage::WholeUnit(_)) {
        for &pass in LOOPS {
            if run(job, pass, func) {
                job.simplify(func);
            }
        }
        // Rotation has brought the first test of a function that also loops to its entry.
        run(job, Pass::PeelRecursion, func);
    }
}

fn finish(job: &mut Job, func: &mut Function) {
    let options = job.program.options;
    if options.optimise {
        // The flow is true of exactly the code that it was found in, so this comes first. A length
        // that it makes constant may settle a bounds test.
        let before = constant_bounds(func);
        if options.platform != Platform::Device
            && run(job, Pass::DecideTests, func)
            && constant_bounds(func) > before
        {
            job.notice_kernel(func);
            run(job, Pass::Ranges, func);
        }
        let passes = if options.platform == Platform::Device { FINISH_FOR_DEVICE } else { FINISH };
        run_all(job, passes, func);
    }
    if options.diagnostics.recheck {
        lower_assertions(job.program.catalog, func);
    }
}

/// How many bounds tests have a constant limit.
fn constant_bounds(func: &Function) -> usize {
    let tests = func.insts().filter(|(_, inst)| inst.op == Op::Below);
    tests.filter(|(_, test)| func.as_const(test.args[1]).is_some()).count()
}

/// Tells whether any of them changed `func`.
fn run_all(job: &mut Job, passes: &[Pass], func: &mut Function) -> bool {
    passes.iter().fold(false, |changed, &pass| run(job, pass, func) | changed)
}

fn run(job: &mut Job, pass: Pass, func: &mut Function) -> bool {
    job.run(pass, func, |job, func| {
        let (id, catalog) = (job.id, &*job.program.catalog);
        let recheck = job.program.runner.rechecks();
        match pass {
            Pass::SelfTailCalls => passes::loop_self_tail_calls(id, func),
            Pass::RaiseArity => program::raise_arities(job, func),
            Pass::ScalarReplace => passes::replace_objects(catalog, func),
            Pass::UnboxMerges => program::unbox_merges(job, func),
            Pass::ThreadJumps => passes::thread_jumps(func),
            Pass::Ranges => {
                let settings = passes::RangeSettings {
                    known: &|_| None,
                    effort: Effort::Quick,
                    // A vector cannot divide, with a sign or without.
                    reduces_division: !job.is_kernel(),
                    recheck,
                };
                use_ranges(func, &settings)
            }
            Pass::RotateLoops => passes::rotate_loops(func),
            Pass::PeelLoops => passes::peel_loops(catalog, func, recheck),
            Pass::PeelRecursion => program::peel_recursion(job, func),
            Pass::DecideTests => match &job.program.stage {
                Stage::Finishing(Some((flow, methods))) => {
                    passes::decide_tests(flow, methods, id, func, recheck)
                }
                _ => false,
            },
            Pass::ModuloCons => match job.program.options.platform {
                Platform::Cpu(limits) => passes::build_in_place(catalog, id, func, limits),
                Platform::Device => false,
            },
            Pass::HoistInvariants => passes::hoist_invariants(catalog, func),
            Pass::Sink => passes::sink(func),
            Pass::DeferCapture => passes::defer_capture(func, || job.sole_receiver()),
            Pass::Select => passes::use_selects(func),
            Pass::Straighten => passes::straighten(func),
            Pass::Vectorise => passes::vectorise(func),
            Pass::Build | Pass::Tidy | Pass::TieMarks | Pass::Flow | Pass::Simplify => {
                unreachable!("`{pass}` has its own place in every stage")
            }
            Pass::Specialise | Pass::Inline | Pass::Devirtualise | Pass::WorkerWrapper => {
                unreachable!("the simplifier runs `{pass}` at each call")
            }
        }
    })
}
