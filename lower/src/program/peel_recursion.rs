//! Tests the base case of a recursion at the call site, where it costs no call and no frame. This is
//! partial inlining.
//!
//! The function becomes a *guard*, small enough to inline everywhere, which handles the base case
//! and calls a new function for the *rest*. A small function is first inlined into itself.
//!
//! The rest computes the instructions of the entry again, and takes the guard's test for granted.
//! So each of them must give the same result both times.
//!
//! In a dynamic language the base case comes after tests of the arguments' types. Then the guard has
//! all the tests on the way to it, and the rest is the whole function, which makes them again.

use std::rc::Rc;

use super::Job;
use crate::analysis::summary::Summary;
use crate::budgets::recursion::{GUARD, TYPED_GUARD, UNROLLED};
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
    let base = base_case(func);
    let exits = match base {
        Some(base) => vec![Edge { from: Function::ENTRY, index: 1 - base }],
        None if let Some(exits) = exits_before_typed_base_case(func) => exits,
        None => return false,
    };
    let rest_id = program.derive(id, func);

    let mut guard = func.clone();
    let call = Call::new(Callee::Direct(rest_id), guard.params().into(), Then::Return);
    redirect(&mut guard, &exits, Exit::Call(call));
    tidy(&mut guard);

    let mut rest = func.clone();
    if let Some(index) = base {
        redirect(&mut rest, &[Edge { from: Function::ENTRY, index }], Exit::Impossible);
    }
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

/// The edges that leave a short path from the entry to a quick return, if that path changes nothing
/// and starts by testing the type of a value: by comparing it with a constant object.
fn exits_before_typed_base_case(func: &Function) -> Option<Vec<Edge>> {
    let mut exits = Vec::new();
    find_base_case(func, Function::ENTRY, TYPED_GUARD, &mut exits).then_some(())?;
    let Exit::Branch(test, _) = func.blocks[exits.first()?.from].exit else { return None };
    let ValueData { op: Op::Compare(_), args, .. } = &func.values[test] else { return None };
    // A function whose first test leads straight to its base case is left to `base_case`.
    (exits.len() > 1 && matches!(func.as_const(args[1]), Some(Const::Object(_)))).then_some(exits)
}

/// Searches depth first for such a path from `block` that costs at most `budget`, and adds its exits.
fn find_base_case(func: &Function, block: Block, budget: usize, exits: &mut Vec<Edge>) -> bool {
    let data = &func.blocks[block];
    let changes_nothing =
        data.insts.iter().all(|&it| func.values[it].op.effect() <= Effect::Guarded);
    let Some(budget) = budget.checked_sub(1 + func.inst_count(block)) else { return false };
    if !changes_nothing || exits.iter().any(|exit| exit.from == block) {
        return false;
    }
    match &data.exit {
        Exit::Return(_) => true,
        Exit::Jump(next) => find_base_case(func, next.block, budget, exits),
        Exit::Branch(_, targets) => (0..2).any(|taken| {
            exits.push(Edge { from: block, index: 1 - taken });
            let is_found = find_base_case(func, targets[taken].block, budget, exits);
            exits.truncate(exits.len() - usize::from(!is_found));
            is_found
        }),
        _ => false,
    }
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

/// Makes each of `edges` end in `exit`.
fn redirect(func: &mut Function, edges: &[Edge], exit: Exit) {
    // With no position, the call of the rest adds no frame to a backtrace where it is inlined.
    let block = func.add_block();
    func.blocks[block].exit = exit;
    for &edge in edges {
        *func.target_mut(edge) = Target::to(block);
    }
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
