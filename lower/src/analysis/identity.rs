//! Whether a program could notice that an immutable object was made twice.
//!
//! A value is always `ceq` to itself. So an object may be taken apart and built again only where no
//! `ceq` can meet both copies, and that is certain in a module that compares no objects at all.

use ilx::{BodyId, CompareOp, Instr, TypeKind, Verified};

/// Whether any `ceq` or `cne` of `module` has operands that are, or may hold, immutable objects.
pub fn compares_objects(module: &Verified) -> bool {
    module.all_function_ids().filter_map(|id| Some((id, module[id].body.as_ref()?))).any(
        |(id, body)| {
            let stacks = module.stacks(BodyId::Function(id));
            body.code.iter().enumerate().any(|(index, (instr, _))| {
                matches!(instr, Instr::Compare(CompareOp::Eq | CompareOp::Ne))
                    && stacks
                        .before(index)
                        .is_some_and(|stack| may_hold_object(&module.types[stack.peek(0)]))
            })
        },
    )
}

/// Arrays and buffers are compared by address, so their elements do not count.
fn may_hold_object(kind: &TypeKind) -> bool {
    use TypeKind::{Array, Buffer, FnPtr, Scalar, Str, Unit};
    !matches!(kind, Unit | Scalar(_) | Str | Array(_) | Buffer(..) | FnPtr(..))
}
