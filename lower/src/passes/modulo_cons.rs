//! Tail recursion modulo cons: `return Cons(x, f(rest))` makes the cell first, with a hole for its
//! tail, and loops to fill it. A list is then built front to back in constant stack.
//!
//! The function gets a second copy of its body, which runs once there is a hole: where the first
//! returns a value, the second stores it in the hole and returns the first cell. Filling a hole is
//! a store with a barrier, since the cell may have grown old meanwhile. A list may be a value of
//! several slots, such as a packed union, if the first is the cell and the others are constants.
//!
//! A runaway recursion overflows the stack, and as a loop it would fill the heap. So the loop counts
//! its rounds, and traps after as many as the stack could hold frames. No recursion that works
//! without the optimiser gets that far.

use ilx::{BinaryOp, CompareOp};
use rustc_hash::FxHashMap;

use crate::budgets::recursion::MODULO_CONS;
use crate::catalog::Catalog;
use crate::options::Limits;
use crate::ssa::*;
use crate::world::{Position, Shape};

/// A self call in `block` whose results only become adjacent slots of the object that `next` returns.
#[derive(Clone, Copy)]
pub struct Site {
    block: Block,
    next: Block,
    cell: Value,
    /// The first of those slots.
    hole: (Shape, u32),
}

pub fn cons_sites(catalog: &Catalog, id: Func, func: &Function) -> impl Iterator<Item = Site> {
    let calls = func.calls().filter(move |(_, call)| call.callee == Callee::Direct(id));
    calls.filter_map(|(block, call)| {
        let Then::Next(next) = call.then else { return None };
        let next = forwarded(func, next).unwrap_or(next);
        let BlockData { params, insts, .. } = &func.blocks[next];
        let (&cell, others) = func.returned_by(next)?.split_first()?;
        let ValueData { op: Op::New(shape), ref args, .. } = func.values[cell] else { return None };
        let slot = args.windows(params.len().max(1)).position(|slots| *slots == params[..])?;
        let is_used_once =
            func.block_uses(next).filter(|value| params.contains(value)).count() == params.len();
        let is_list = others.iter().all(|&other| func.as_const(other).is_some());
        let can_come_first =
            insts.iter().all(|&inst| func.values[inst].op.effect() <= Effect::Allocates);
        // A refined shape promises something of its slots, which a hole would not keep.
        let is_plain = catalog.unrefined(shape) == shape && insts.last() == Some(&cell);
        let site = Site { block, next, cell, hole: (shape, slot as u32) };
        (is_list && is_used_once && can_come_first && is_plain).then_some(site)
    })
}

/// The block to which `block` merely passes its parameters. That is where a call that has been
/// devirtualised meets the virtual one.
fn forwarded(func: &Function, block: Block) -> Option<Block> {
    let BlockData { params, insts, exit: Exit::Jump(target), .. } = &func.blocks[block] else {
        return None;
    };
    (insts.is_empty() && target.args[..] == params[..]).then_some(target.block)
}

/// Gives each site a `next` that nothing else leads to.
fn separate(func: &mut Function, sites: &mut [Site]) {
    for site in sites {
        let Exit::Call(Call { then: Then::Next(from), .. }) = func.blocks[site.block].exit else {
            unreachable!("a site is a call")
        };
        if from != site.next {
            // It returns, so no other block uses its values.
            let mut values = FxHashMap::default();
            site.next = func.copy_blocks(&[site.next], &mut values)[&site.next];
            site.cell = values[&site.cell];
            func.target_mut(Edge { from, index: 0 }).block = site.next;
        }
    }
}

pub fn build_in_place(catalog: &Catalog, id: Func, func: &mut Function, limits: Limits) -> bool {
    let sites = cons_sites(catalog, id, func).filter(|site| overflows_first(func, site, limits));
    let mut sites: Vec<Site> = sites.collect();
    if sites.is_empty()
        || func.size() > MODULO_CONS
        || !func.blocks.keys().all(|block| func.is_copyable(block))
    {
        return false;
    }
    separate(func, &mut sites);
    let originals: Vec<Block> = func.blocks.keys().collect();
    let mut values = FxHashMap::default();
    let copies = func.copy_blocks(&originals, &mut values);
    let header = copies[&Function::ENTRY];
    let first = func.add_params(header, &func.results.clone());
    let [rounds, last, offset] = [Ty::I64, Ty::Ref, Ty::I64].map(|ty| func.add_param(header, ty));
    // If the hole is always the same slot, its offset is a dead parameter.
    let only_hole = Some(sites[0].hole).filter(|&hole| sites.iter().all(|site| site.hole == hole));
    let fill = |func: &mut Function, block, values: &[Value]| {
        for (&value, index) in values.iter().zip(0..) {
            let (op, args) = match only_hole {
                Some((shape, slot)) => (Op::Store(shape, slot + index), &[last, value][..]),
                None => (Op::StoreAt(index), &[last, offset, value][..]),
            };
            func.append(block, op, args, Ty::Void, Position::default());
        }
    };

    for site in sites {
        let mut list = Values::from_slice(func.returned_by(site.next).expect("a site returns"));
        let start = func.literal(most_rounds(limits) as i64);
        leave_hole(func, site, header, &list, start);
        let (block, next) = (copies[&site.block], copies[&site.next]);
        let copy = Site { block, next, cell: values[&site.cell], ..site };
        let left = take_round(func, block, rounds);
        leave_hole(func, copy, header, &first, left);
        list[0] = copy.cell;
        fill(func, block, &list);
    }
    for mut block in originals.iter().map(|block| copies[block]) {
        let results = match func.blocks[block].exit {
            Exit::Return(ref values) => values.clone(),
            Exit::Call(Call { then: Then::Return, .. }) => {
                block = func.continue_after_tail_call(block);
                Values::from_slice(&func.blocks[block].params)
            }
            _ => continue,
        };
        fill(func, block, &results);
        func.blocks[block].exit = Exit::Return(first.clone());
    }
    true
}

/// The deepest that any recursion can get: a frame holds a return address and a frame pointer.
fn most_rounds(limits: Limits) -> usize {
    limits.stack / 16
}

/// Takes one of the rounds that are `left`, at the end of `block`, and gives those left after it.
fn take_round(func: &mut Function, block: Block, left: Value) -> Value {
    let position = func.blocks[block].position;
    let [zero, minus_one] = [0i64, -1].map(|number| func.literal(number));
    let left = func.append(block, Op::Binary(BinaryOp::Add), &[left, minus_one], Ty::I64, position);
    let is_over = func.append(block, Op::Compare(CompareOp::Lt), &[left, zero], Ty::BOOL, position);
    let check = Op::TrapIf { when: true, trap: Trap::StackOverflow };
    func.append(block, check, &[is_over], Ty::Void, position);
    left
}

/// Whether the cells of a runaway recursion would leave half of the heap free. As the function is
/// written it makes none of them before it overflows the stack, so they must not use up the heap.
fn overflows_first(func: &Function, site: &Site, limits: Limits) -> bool {
    const WORD: usize = 8;
    let bytes = func.blocks[site.next].insts.iter().map(|&inst| match func.values[inst] {
        ValueData { op: Op::New(_), ref args, .. } => WORD * (1 + args.len()),
        _ => 0,
    });
    bytes.sum::<usize>().saturating_mul(most_rounds(limits)) <= limits.heap / 2
}

/// Makes the cell ahead of the call, and replaces the call by a jump to `header`, which carries the
/// whole `list` and the `rounds` that are left.
fn leave_hole(func: &mut Function, site: Site, header: Block, list: &[Value], rounds: Value) {
    let (shape, slot) = site.hole;
    for (index, ty) in func.results.clone().into_iter().enumerate() {
        func.values[site.cell].args[slot as usize + index] = func.constant(Const::zero(ty));
    }
    let insts = std::mem::take(&mut func.blocks[site.next]).insts;
    func.blocks[site.block].insts.extend(insts);
    let offset =
        func.append(site.block, Op::SlotOffset(shape, slot), &[], Ty::I64, Position::default());
    let mut args = Values::from_slice(func.blocks[site.block].exit.operands());
    args.extend(list.iter().copied().chain([rounds, site.cell, offset]));
    func.blocks[site.block].exit = Exit::Jump(Target { block: header, args });
}
