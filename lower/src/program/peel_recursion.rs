//! Tests the base case of a recursion at the call site, where it costs no call and no frame. This is
//! partial inlining.
//!
//! The function becomes a *guard*, small enough to inline everywhere, which handles the base case
//! and calls a new function for the *rest*. A small function is first inlined into itself.
//!
//! The rest computes the instructions of the entry again, and takes the guard's test for granted.
//! So each of them must give the same result both times.

use std::rc::Rc;

use super::Job;
use crate::analysis::summary::Summary;
use crate::budgets::recursion::{GUARD, UNROLLED};
use crate::catalog::Catalog;
use crate::functions::Origin;
use crate::pass::Pass;
use crate::passes::{Argument, Context, cons_sites, simplify};
use crate::runner::Changed;
use crate::ssa::*;

pub fn peel_recursion(job: &mut Job, func: &mut Function) -> bool {
    let (id, program) = (job.id, &mut *job.program);
    let self_calls = func.calls().filter(|(_, call)| call.callee == Callee::Direct(id)).count();
    // If every call is about to become a loop, there is no frame to save.
    if self_calls == cons_sites(program.catalog, id, func).count()
        || matches!(program.functions.entries[id].origin, Origin::Derived(_))
        || !func.blocks.keys().all(|block| func.is_copyable(block))
    {
        return false;
    }
    let Some(base) = base_case(func) else { return false };
    let rest_id = program.derive(id, func);

    let mut guard = func.clone();
    let call = Call::new(Callee::Direct(rest_id), guard.params().into(), Then::Return);
    redirect(&mut guard, 1 - base, Exit::Call(call));
    tidy(&mut guard);

    let mut rest = func.clone();
    redirect(&mut rest, base, Exit::Impossible);
    let is_unrolled = func.size() * (1 + self_calls) <= UNROLLED;
    let bodies = [is_unrolled.then_some(&*func), Some(&guard)];
    let accept = |program: &mut super::Program, func: &mut Function| {
        let mut made =
            Changed { catalog: program.catalog, functions: &program.functions, id: rest_id, func };
        program.runner.accept(Pass::PeelRecursion, &mut made);
    };
    accept(program, &mut rest);
    for body in bodies.into_iter().flatten() {
        let recheck = program.runner.rechecks();
        let body = Rc::new(body.clone());
        simplify(
            &mut Substitute { catalog: program.catalog, recheck, callee: id, body },
            &mut rest,
        );
        accept(program, &mut rest);
    }
    program.install(rest_id, rest);
    *func = guard;
    true
}

/// Which way the entry branches to a quick return.
fn base_case(func: &Function) -> Option<usize> {
    let entry = &func.blocks[Function::ENTRY];
    let Exit::Branch(_, targets) = &entry.exit else { return None };
    if func.inst_count(Function::ENTRY) > GUARD
        || !entry.insts.iter().all(|&it| func.is_repeatable(it))
    {
        return None;
    }
    targets.iter().position(|target| returns_quickly(func, target.block))
}

fn returns_quickly(func: &Function, mut block: Block) -> bool {
    let mut cost = 0;
    loop {
        cost += 1 + func.inst_count(block);
        match &func.blocks[block].exit {
            Exit::Jump(next) if cost < GUARD => block = next.block,
            exit => return cost <= GUARD && matches!(exit, Exit::Return(_)),
        }
    }
}

/// Makes one way of the entry's branch end in `exit`.
fn redirect(func: &mut Function, index: usize, exit: Exit) {
    // With no position, the call of the rest adds no frame to a backtrace where it is inlined.
    let block = func.add_block();
    func.blocks[block].exit = exit;
    *func.target_mut(Edge { from: Function::ENTRY, index }) = Target::to(block);
}

/// Has the simplifier put `body` in place of each call of `callee`, and leave all other calls.
struct Substitute<'a> {
    catalog: &'a mut Catalog,
    recheck: bool,
    callee: Func,
    body: Rc<Function>,
}

impl Context for Substitute<'_> {
    fn catalog(&self) -> &Catalog {
        self.catalog
    }

    fn catalog_mut(&mut self) -> &mut Catalog {
        self.catalog
    }

    fn rechecks(&self) -> bool {
        self.recheck
    }

    fn body_to_inline(
        &mut self,
        callee: Func,
        _: Option<&Summary>,
        _: &[Argument],
        inlining: &[Func],
    ) -> Option<Rc<Function>> {
        (callee == self.callee && inlining.is_empty()).then(|| self.body.clone())
    }
}
