//! Tail recursion modulo cons: `return Cons(x, f(rest))` makes the cell first, with a hole for its
//! tail, and loops to fill it. A list is then built front to back in constant stack.
//!
//! The function gets a second copy of its body, which runs once there is a hole: where the first
//! returns a value, the second stores it in the hole and returns the first cell. Filling a hole is
//! a store with a barrier, since the cell may have grown old meanwhile.

use rustc_hash::FxHashMap;

use crate::catalog::Catalog;
use crate::ssa::*;
use crate::world::{Position, Shape};

/// The largest function that is copied.
const MAX_SIZE: usize = 400;

/// A self call in `block` whose result only becomes a slot of the object that `next` returns.
#[derive(Clone, Copy)]
pub struct Site {
    block: Block,
    next: Block,
    cell: Value,
    hole: (Shape, u32),
}

pub fn sites(catalog: &Catalog, id: Func, func: &Function) -> impl Iterator<Item = Site> {
    let calls = func.calls().filter(move |(_, call)| call.callee == Callee::Direct(id));
    calls.filter_map(|(block, call)| {
        let Then::Next(next) = call.then else { return None };
        let BlockData { params, insts, .. } = &func.blocks[next];
        let (&[result], &[cell]) = (&params[..], func.returned_by(next)?) else { return None };
        let Op::New(shape) = func.values[cell].op else { return None };
        let slot = func.values[cell].args.iter().position(|&arg| arg == result)?;
        let uses = func.block_uses(next).filter(|&value| value == result).count();
        let can_come_first =
            insts.iter().all(|&inst| func.values[inst].op.effect() <= Effect::Allocates);
        let is_plain = catalog.unrefined(shape) == shape && insts.last() == Some(&cell);
        (uses == 1 && can_come_first && is_plain).then_some(Site {
            block,
            next,
            cell,
            hole: (shape, slot as u32),
        })
    })
}

pub fn build_in_place(catalog: &Catalog, id: Func, func: &mut Function) -> bool {
    if sites(catalog, id, func).next().is_none()
        || func.size() > MAX_SIZE
        || !func.blocks.keys().all(|block| func.is_copyable(block))
    {
        return false;
    }
    let originals: Vec<Block> = func.blocks.keys().collect();
    let first_sites: Vec<Site> = sites(catalog, id, func).collect();
    let mut values = FxHashMap::default();
    let copies = func.copy_blocks(&originals, &mut values);
    let header = copies[&Function::ENTRY];
    let [first, last, offset] = [Ty::Ref, Ty::Ref, Ty::I64].map(|ty| func.add_param(header, ty));
    let only_hole =
        Some(first_sites[0].hole).filter(|&hole| first_sites.iter().all(|site| site.hole == hole));
    let fill = |func: &mut Function, block, value| match only_hole {
        Some((shape, slot)) => func.append(
            block,
            Op::Store(shape, slot),
            &[last, value],
            Ty::Void,
            Position::default(),
        ),
        None => func.append(
            block,
            Op::StoreAt(0),
            &[last, offset, value],
            Ty::Void,
            Position::default(),
        ),
    };

    for site in first_sites {
        leave_hole(func, site, header, site.cell);
        let copy = Site {
            block: copies[&site.block],
            next: copies[&site.next],
            cell: values[&site.cell],
            ..site
        };
        leave_hole(func, copy, header, first);
        fill(func, copy.block, copy.cell);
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

/// Makes the cell ahead of the call, and replaces the call by a jump to `header`.
fn leave_hole(func: &mut Function, site: Site, header: Block, first: Value) {
    let (shape, slot) = site.hole;
    func.values[site.cell].args[slot as usize] = func.constant(Const::Null);
    let insts = std::mem::take(&mut func.blocks[site.next]).insts;
    func.blocks[site.block].insts.extend(insts);
    let offset =
        func.append(site.block, Op::SlotOffset(shape, slot), &[], Ty::I64, Position::default());
    let mut args = Values::from_slice(func.blocks[site.block].exit.operands());
    args.extend([first, site.cell, offset]);
    func.blocks[site.block].exit = Exit::Jump(Target { block: header, args });
}

#[test]
fn a_range_is_built_front_to_back() {
    let text = "
        union List { Nil, Cons [head: i64, tail: List] }
        fn f(n: i64): List {
          ldarg n; ldc i64 0; ceq; brtrue done
          ldarg n; ldarg n; ldc i64 1; sub; call f; newdata List::Cons; ret
        done: newdata List::Nil; ret
        }";
    insta::assert_snapshot!(super::testing::before_and_after(text, &["simplify"], &["lists in place"]), @"
    f -> (ref) {
    b0(v0: i64):
      v2 = ceq(v0, 0)
      branch v2, b1(), b2()
    b1():
      return(null)
    b2():
      v5 = add(v0, -1)
      call f(v5) then b3
    b3(v6: ref):
      v7 = new Cons(v0, v6)
      return(v7)
    }

    becomes

    f -> (ref) {
    b0(v0: i64):
      v2 = ceq(v0, 0)
      branch v2, b1(), b2()
    b1():
      return(null)
    b2():
      v5 = add(v0, -1)
      v6 = new Cons(v0, null)
      jump b3(v5, v6)
    b3(v7: i64, v8: ref):
      v9 = ceq(v7, 0)
      branch v9, b4(), b5()
    b4():
      store Cons.1(v8, null)
      return(v6)
    b5():
      v11 = add(v7, -1)
      v12 = new Cons(v7, null)
      store Cons.1(v8, v12)
      jump b3(v11, v12)
    }
    ");
}
