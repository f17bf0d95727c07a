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
//!
//! A walk over a tree is treated in that way too. Its guard has the switch on a node's case, and the
//! arms that call nothing: those for the leaves, which are about half of the nodes.

use std::rc::Rc;

use cranelift_entity::EntitySet;

use super::Job;
use crate::analysis::summary::Summary;
use crate::budgets::large;
use crate::budgets::recursion::{GUARD, LEAVES, LEAVES_IN_ALL, TYPED_GUARD, UNROLLED};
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
    let growth =
        if program.is_module_large { large::LEAVES_IN_ALL } else { LEAVES_IN_ALL + func.size() };
    let (base, exits) =
        if let Some(exits) = exits_beside_leaves(func, LEAVES.min(growth / self_calls)) {
            (None, exits)
        } else if let Some(base) = base_case(func) {
            (Some(base), vec![Edge { from: Function::ENTRY, index: 1 - base }])
        } else if let Some(exits) = exits_before_typed_base_case(func) {
            (None, exits)
        } else {
            return false;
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

/// If the function starts with a switch, some of whose arms are small and call nothing, the edges to
/// its other arms. A test for null may come before it. Nothing on the way to them may have an
/// effect but a trap, since the rest starts again from the entry.
fn exits_beside_leaves(func: &Function, mut budget: usize) -> Option<Vec<Edge>> {
    let mut block = Function::ENTRY;
    let arms = loop {
        let BlockData { insts, exit, .. } = &func.blocks[block];
        let changes_nothing = |&inst: &Value| {
            let op = func.values[inst].op;
            op.effect() <= Effect::Guarded || matches!(op, Op::TrapIf { .. })
        };
        insts.iter().all(changes_nothing).then_some(())?;
        budget = budget.checked_sub(1 + func.inst_count(block))?;
        block = match exit {
            Exit::Switch(_, arms) => break arms,
            Exit::Jump(next) => next.block,
            Exit::Branch(_, targets) => {
                let leaf =
                    |index: usize| Some((index, leaf_size(func, targets[index].block, budget)?));
                let (index, size) = leaf(0).or_else(|| leaf(1))?;
                budget -= size;
                targets[1 - index].block
            }
            _ => return None,
        };
    };
    // Each copy has every target, though a back end tests only for the leaves.
    budget = budget.checked_sub(arms.len() / 4)?;
    let size_of = |arm: &Target| leaf_size(func, arm.block, budget);
    let mut arms: Vec<_> = arms.iter().map(size_of).zip(0..).collect();
    arms.sort_unstable();
    let (mut exits, mut has_leaf) = (Vec::new(), false);
    for (size, index) in arms {
        match size.and_then(|size| budget.checked_sub(size)) {
            Some(left) => (budget, has_leaf) = (left, true),
            None => exits.push(Edge { from: block, index }),
        }
    }
    has_leaf.then_some(exits)
}

/// The size of all that can follow `start`, if that is at most `budget`, may return, and calls nothing.
fn leaf_size(func: &Function, start: Block, budget: usize) -> Option<usize> {
    let (mut pending, mut seen) = (vec![start], EntitySet::new());
    let (mut size, mut returns) = (0, false);
    while let Some(block) = pending.pop() {
        let exit = &func.blocks[block].exit;
        if seen.insert(block) {
            size += func.inst_count(block) + exit.targets().len().max(1).div_ceil(2);
            (size <= budget && !matches!(exit, Exit::Call(_))).then_some(())?;
            returns |= matches!(exit, Exit::Return(_));
            pending.extend(exit.successors());
        }
    }
    returns.then_some(size)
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
