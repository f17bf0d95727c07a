//! Raises the arity of functions that return closures: `f(a)(b)` becomes `f.applied(a, b)`.
//!
//! `f.applied` is `f` with the application moved to each of its returns, where the closure is
//! usually made and so need not be. This is what flattens monadic and combinator code. The two
//! calls must be neighbours, with only effect-free code between, so no effect moves or repeats.

use ilx::CompareOp;

use crate::functions::Origin;
use crate::optimiser::Optimiser;
use crate::ssa::*;
use crate::world::{Position, Selector, SelectorData};

pub fn raise_arities(optimiser: &mut Optimiser, id: Func, func: &mut Function) -> bool {
    let mut uses = None;
    let mut changed = false;
    for block in func.blocks.keys() {
        while let Some(pair) = Pair::at(func, block) {
            let uses = uses.get_or_insert_with(|| func.use_counts());
            let is_private = uses[pair.closure] == 1 + u32::from(pair.check.is_some())
                && pair.check.is_none_or(|(is_null, _)| uses[is_null] == 1);
            let position =
                pair.check.map_or(Position::default(), |(_, trap)| func.values[trap].position);
            let origin =
                Origin::Applied(pair.maker, pair.selector, optimiser.catalog.innermost(position));
            let Some(applied) = is_private.then(|| optimiser.applied(origin, id)).flatten() else {
                break;
            };

            let BlockData { mut insts, exit, .. } = std::mem::take(&mut func.blocks[pair.next]);
            insts.retain(|&inst| {
                pair.check.is_none_or(|(is_null, trap)| inst != is_null && inst != trap)
            });
            func.blocks[block].insts.extend(insts);
            let (Exit::Call(first), Exit::Call(second)) = (&mut func.blocks[block].exit, exit)
            else {
                unreachable!("a pair is two calls");
            };
            first.args.extend_from_slice(&second.args[1..]);
            (first.callee, first.then) = (Callee::Direct(applied), second.then);
            changed = true;
        }
    }
    changed
}

/// A direct call of `maker`, and in `next` a virtual call on its result.
struct Pair {
    maker: Func,
    next: Block,
    closure: Value,
    selector: Selector,
    /// The test and the trap that check the closure for null.
    check: Option<(Value, Value)>,
}

impl Pair {
    fn at(func: &Function, block: Block) -> Option<Pair> {
        let Exit::Call(Call { callee: Callee::Direct(maker), then: Then::Next(next), .. }) =
            func.blocks[block].exit
        else {
            return None;
        };
        let BlockData { params, insts, exit, .. } = &func.blocks[next];
        let Exit::Call(Call { callee: Callee::Virtual(selector), ref args, then }) = *exit else {
            return None;
        };
        if params[..] != args[..1] || matches!(then, Then::Catch { .. }) {
            return None;
        }
        let mut check = None;
        for &inst in insts {
            let ValueData { op, args: operands, .. } = &func.values[inst];
            match op {
                Op::TrapIf(true, Trap::NullReference)
                    if check.is_none() && insts.contains(&operands[0]) =>
                {
                    let test = &func.values[operands[0]];
                    let is_null_test = test.op == Op::Compare(CompareOp::Eq)
                        && test.args[0] == params[0]
                        && func.as_const(test.args[1]) == Some(Const::Null);
                    check = Some(is_null_test.then_some((operands[0], inst))?);
                }
                Op::New(_) => {}
                _ if op.effect() <= Effect::Guarded => {}
                _ => return None,
            }
        }
        Some(Pair { maker, next, closure: params[0], selector, check })
    }
}

/// Makes `func` call `selector` on what it would return, with further parameters as arguments.
pub fn apply_results(
    func: &mut Function,
    selector: Selector,
    data: &SelectorData,
    position: Position,
) {
    let later = func.add_params(Function::ENTRY, &data.params[1..]);
    for block in func.blocks.keys() {
        let (block, closure) = match func.blocks[block].exit {
            Exit::Return(ref values) => (block, values[0]),
            Exit::Call(Call { then: Then::Return, .. }) => {
                let next = func.continue_after_tail_call(block);
                (next, func.blocks[next].params[0])
            }
            _ => continue,
        };
        let null = func.constant(Const::Null);
        let is_null =
            func.append(block, Op::Compare(CompareOp::Eq), &[closure, null], Ty::BOOL, position);
        func.append(block, Op::TrapIf(true, Trap::NullReference), &[is_null], Ty::Void, position);
        let args = [closure].into_iter().chain(later.iter().copied()).collect();
        func.set_exit(
            block,
            Exit::Call(Call { callee: Callee::Virtual(selector), args, then: Then::Return }),
            position,
        );
    }
    func.results = data.results.clone();
}

#[test]
fn a_returned_closure_is_applied_by_its_maker() {
    let text = "
        closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
        fn adder(n: i64): i64 -> i64 {
          ldarg n; ldc i64 0; ceq; brtrue done
          ldarg n; ldc i64 1; sub; call adder; pop
        done: ldarg n; newclo Add; ret
        }
        fn f(n: i64, x: i64): i64 { ldarg n; call adder; ldarg x; tail callfunc (i64) : i64 }";
    insta::assert_snapshot!(super::testing::before_and_after(text, &["simplify"], &["raise arity"]), @"
    f -> (i64) {
    b0(v0: i64, v1: i64):
      call adder(v0) then b1
    b1(v2: ref):
      v4 = ceq(v2, null)
      trap NullReference if(v4)
      tail call virtual Invoke(v2, v1)
    }

    becomes

    f -> (i64) {
    b0(v0: i64, v1: i64):
      tail call adder.applied(v0, v1)
    }
    ");
}
