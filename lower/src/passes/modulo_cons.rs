//! Tail recursion modulo cons: `return Cons(x, f(rest))` makes the cell first, with a hole for its
//! tail, and loops to fill it. A list is then built front to back in constant stack.
//!
//! The function gets a second copy of its body, which runs once there is a hole: where the first
//! returns a value, the second stores it in the hole and returns the first cell. Filling a hole is
//! a store with a barrier, since the cell may have grown old meanwhile.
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

/// A self call in `block` whose result only becomes a slot of the object that `next` returns.
#[derive(Clone, Copy)]
pub struct Site {
    block: Block,
    next: Block,
    cell: Value,
    hole: (Shape, u32),
}

pub fn cons_sites(catalog: &Catalog, id: Func, func: &Function) -> impl Iterator<Item = Site> {
    let calls = func.calls().filter(move |(_, call)| call.callee == Callee::Direct(id));
    calls.filter_map(|(block, call)| {
        let Then::Next(next) = call.then else { return None };
        let BlockData { params, insts, .. } = &func.blocks[next];
        let (&[result], &[cell]) = (&params[..], func.returned_by(next)?) else { return None };
        let Op::New(shape) = func.values[cell].op else { return None };
        let slot = func.values[cell].args.iter().position(|&arg| arg == result)?;
        let is_used_once = func.block_uses(next).filter(|&value| value == result).count() == 1;
        let can_come_first =
            insts.iter().all(|&inst| func.values[inst].op.effect() <= Effect::Allocates);
        // A refined shape promises something of its slots, which a hole would not keep.
        let is_plain = catalog.unrefined(shape) == shape && insts.last() == Some(&cell);
        let site = Site { block, next, cell, hole: (shape, slot as u32) };
        (func.ty(result) == Ty::Ref && is_used_once && can_come_first && is_plain).then_some(site)
    })
}

pub fn build_in_place(catalog: &Catalog, id: Func, func: &mut Function, limits: Limits) -> bool {
    let sites = cons_sites(catalog, id, func).filter(|site| overflows_first(func, site, limits));
    let sites: Vec<Site> = sites.collect();
    if sites.is_empty()
        || func.size() > MODULO_CONS
        || !func.blocks.keys().all(|block| func.is_copyable(block))
    {
        return false;
    }
    let originals: Vec<Block> = func.blocks.keys().collect();
    let mut values = FxHashMap::default();
    let copies = func.copy_blocks(&originals, &mut values);
    let header = copies[&Function::ENTRY];
    let [first, rounds, last, offset] =
        [Ty::Ref, Ty::I64, Ty::Ref, Ty::I64].map(|ty| func.add_param(header, ty));
    // If the hole is always the same slot, its offset is a dead parameter.
    let only_hole = Some(sites[0].hole).filter(|&hole| sites.iter().all(|site| site.hole == hole));
    let fill = |func: &mut Function, block, value| {
        let (op, args) = match only_hole {
            Some((shape, slot)) => (Op::Store(shape, slot), &[last, value][..]),
            None => (Op::StoreAt(0), &[last, offset, value][..]),
        };
        func.append(block, op, args, Ty::Void, Position::default());
    };

    for site in sites {
        let start = func.literal(most_rounds(limits) as i64);
        leave_hole(func, site, header, [site.cell, start]);
        let (block, next) = (copies[&site.block], copies[&site.next]);
        let copy = Site { block, next, cell: values[&site.cell], ..site };
        let left = take_round(func, block, rounds);
        leave_hole(func, copy, header, [first, left]);
        fill(func, block, copy.cell);
    }
    for mut block in originals.iter().map(|block| copies[block]) {
        let result = match func.blocks[block].exit {
            Exit::Return(ref values) => values[0],
            Exit::Call(Call { then: Then::Return, .. }) => {
                block = func.continue_after_tail_call(block);
                func.blocks[block].params[0]
            }
            _ => continue,
        };
        fill(func, block, result);
        func.blocks[block].exit = Exit::Return([first][..].into());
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

/// Makes the cell ahead of the call, and replaces the call by a jump to `header`. `carried` are the
/// list's first cell and the rounds that are left.
fn leave_hole(func: &mut Function, site: Site, header: Block, carried: [Value; 2]) {
    let (shape, slot) = site.hole;
    func.values[site.cell].args[slot as usize] = func.constant(Const::Null);
    let insts = std::mem::take(&mut func.blocks[site.next]).insts;
    func.blocks[site.block].insts.extend(insts);
    let offset =
        func.append(site.block, Op::SlotOffset(shape, slot), &[], Ty::I64, Position::default());
    let mut args = Values::from_slice(func.blocks[site.block].exit.operands());
    args.extend(carried.into_iter().chain([site.cell, offset]));
    func.blocks[site.block].exit = Exit::Jump(Target { block: header, args });
}
