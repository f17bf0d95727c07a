//! The types that each operation takes and gives.

use ilx::{AtomicOp, BinaryOp, CompareOp, Scalar, Space, UnaryOp};

use crate::ssa::*;
use crate::world::{Shape, ShapeKind, World};

/// Whether what the operation itself names exists, and is of the right kind.
pub fn immediates_fit(inst: &ValueData, args: &[Ty], world: &World) -> bool {
    let kind = |shape: Shape| world.shapes[shape].kind;
    let is_sequence = |shape| matches!(kind(shape), ShapeKind::Array | ShapeKind::Str);
    let mutability =
        |shape: Shape, slot: u32| world.shapes[shape].mutable.get(slot as usize).copied();
    let has_lane = |lane: u8| match args.first() {
        Some(&Ty::Vector(scalar)) => u32::from(lane) < Ty::lanes(scalar),
        _ => true,
    };
    match inst.op {
        Op::New(shape) => !is_sequence(shape),
        Op::Load { shape, slot, is_mutable } => {
            !is_sequence(shape) && mutability(shape, slot) == Some(is_mutable)
        }
        // Tail recursion modulo cons fills in a slot that is otherwise immutable.
        Op::Store(shape, slot) | Op::SlotOffset(shape, slot) => {
            !is_sequence(shape) && mutability(shape, slot).is_some()
        }
        Op::NewArray(shape)
        | Op::ElementOffset(shape)
        | Op::CopyElements(shape)
        | Op::FillElements(shape) => kind(shape) == ShapeKind::Array,
        Op::NewCopy { shape, from } => {
            is_sequence(shape)
                && is_sequence(from)
                && world.shapes[shape].slots == world.shapes[from].slots
        }
        Op::NewWeak(shape) => !is_sequence(shape) && world.shapes[shape].slots[..] == [Ty::I64; 3],
        Op::ShortTag(bytes) => (1..=2).contains(&bytes),
        Op::Hash(tag_bytes) => tag_bytes <= 2,
        Op::LoadElement { shape, slot, is_mutable } => {
            is_sequence(shape) && mutability(shape, slot) == Some(is_mutable)
        }
        Op::StoreElement(shape, slot) => {
            is_sequence(shape) && mutability(shape, slot) == Some(true)
        }
        Op::LoadGlobal(global) | Op::StoreGlobal(global) => world.globals.is_valid(global),
        Op::ConstBuffer(table) => world.tables.is_valid(table),
        Op::NewBuffer { space, .. } => matches!(space, Space::Local | Space::Private),
        Op::WorkItem(_, dimension) => dimension < 3,
        Op::Vector(VectorOp::Insert(lane) | VectorOp::Extract(lane)) => has_lane(lane),
        _ => true,
    }
}

/// `inst` has passed [`immediates_fit`], and `args` are the types of its operands.
pub fn is_well_typed(inst: &ValueData, args: &[Ty], world: &World) -> bool {
    use Ty::{Ref, Void};
    const RANGE: &[Ty] = &[Ref, Ty::I64, Ty::I64];
    let own = inst.ty;
    let first = args.first().copied().unwrap_or(Void);
    let is = |params: &[Ty], result: Ty| args == params && own == result;
    let slot = |shape, index: u32| world.shapes[shape].slots[index as usize];
    let is_slot = |ty| matches!(ty, Ty::Scalar(_) | Ref);
    match inst.op {
        Op::Param | Op::Const(_) => args.is_empty() && own != Void,
        Op::Unary(op) => is(&[own], own) && own.as_scalar().is_some_and(|it| unary_takes(op, it)),
        Op::Binary(op) => {
            is(&[own, own], own) && own.as_scalar().is_some_and(|it| binary_takes(op, it))
        }
        Op::Math(op) => {
            is(&[own, own][..op.arity()], own) && own.as_scalar().is_some_and(Scalar::is_float)
        }
        Op::Compare(CompareOp::Eq | CompareOp::Ne) => {
            is(&[first, first], Ty::BOOL) && is_slot(first)
        }
        Op::Compare(_) => is(&[first, first], Ty::BOOL) && first.as_scalar().is_some(),
        Op::Overflows(_) => is(&[first, first], Ty::BOOL) && first.as_integer().is_some(),
        Op::Below => is(&[Ty::I64, Ty::I64], Ty::BOOL),
        Op::Convert => matches!((args, own), ([Ty::Scalar(_)], Ty::Scalar(to)) if is_number(to)),
        Op::Bitcast => {
            matches!((args, own), (&[Ty::Scalar(from)], Ty::Scalar(to)) if is_as_wide(from, to))
        }
        Op::Select => is(&[Ty::BOOL, own, own], own) && !matches!(own, Void | Ty::Vector(_)),
        Op::Opaque => is(&[own], own) && !matches!(own, Void | Ty::Vector(_)),
        Op::TrapIf { .. } => is(&[Ty::BOOL], Void),
        Op::Assert(Claim::Equal, _) => is(&[first, first], Void) && is_slot(first),
        Op::Assert(Claim::Shape(_), _) => is(&[Ref], Void),

        Op::New(shape) => is(&world.shapes[shape].slots, Ref),
        Op::Load { shape, slot: index, .. } => is(&[Ref], slot(shape, index)),
        Op::Store(shape, index) => is(&[Ref, slot(shape, index)], Void),
        Op::Tag | Op::ShortTag(_) => is(&[Ref], Ty::TAG),
        Op::Hash(_) => is(&[Ref], Ty::I64),
        Op::Extends(_) | Op::HasShape(_) => is(&[Ref], Ty::BOOL),

        Op::NewArray(shape) => is(&[&[Ty::I64], &world.shapes[shape].slots[..]].concat(), Ref),
        Op::NewCopy { .. } => is(RANGE, Ref) || is(&RANGE.repeat(2), Ref),
        Op::Length { .. } | Op::LentLength => is(&[Ref], Ty::I64),
        Op::LoadElement { shape, slot: index, .. } => is(&[Ref, Ty::I64], slot(shape, index)),
        Op::StoreElement(shape, index) => is(&[Ref, Ty::I64, slot(shape, index)], Void),
        Op::StrEqual => is(&[Ref, Ref], Ty::BOOL),
        Op::StrCompare => is(&[Ref, Ref], Ty::I64),
        Op::CopyElements(_) => is(&[&[Ref, Ty::I64], RANGE].concat(), Void),
        Op::FillElements(shape) => is(&[RANGE, &world.shapes[shape].slots].concat(), Void),

        Op::NewWeak(_) => is(&[Ref, Ref], Ref),
        Op::LoadWeak(part) => is(&[Ref], part.ty()),
        Op::KeepAlive => is(&[Ref], Void),
        Op::Collect | Op::Abandon => is(&[], Void),
        Op::Method(_) => is(&[Ref], Ty::Code),
        Op::Capture => is(&[], Ref),
        Op::IsSpent => is(&[Ref], Ty::BOOL),
        Op::Origin => is(&[], Ty::I64),

        Op::SlotOffset(..) => is(&[], Ty::I64),
        Op::ElementOffset(_) => is(&[Ty::I64], Ty::I64),
        Op::LoadAt(_) => is(&[Ref, Ty::I64], own) && is_slot(own),
        Op::StoreAt(_) => own == Void && matches!(args, &[Ref, Ty::I64, stored] if is_slot(stored)),
        Op::LoadGlobal(global) => is(&[], world.globals[global].0),
        Op::StoreGlobal(global) => is(&[world.globals[global].0], Void),

        Op::NewBuffer { .. } | Op::ConstBuffer(_) => is(&[], Ref),
        Op::BufferMemory => is(&[Ref], own) && matches!(own, Ty::Memory(_)),
        Op::LoadBuffer(_) => matches!((args, own), ([Ty::Memory(_), Ty::I64], Ty::Scalar(_))),
        Op::StoreBuffer(_) => {
            is_writable(first) && matches!((args, own), ([_, Ty::I64, Ty::Scalar(_)], Void))
        }
        Op::Atomic(op, scalar) => {
            let ty = Ty::Scalar(scalar);
            let count = if op == AtomicOp::CompareExchange { 4 } else { 3 };
            is(&[first, Ty::I64, ty, ty][..count], ty) && is_writable(first)
        }
        Op::WorkItem(..) => is(&[], Ty::I64),
        Op::Barrier => is(&[], Void),
        Op::Independent => is(&[], Void) || is(&[Ty::BOOL], Void),
        Op::Vector(op) => is_well_typed_vector(op, args, own),
        Op::Resolve(_) => is(&[], Ty::Code),
    }
}

fn is_well_typed_vector(op: VectorOp, args: &[Ty], own: Ty) -> bool {
    use Ty::{Scalar as One, Vector};
    let is_vector = |ty: &Ty| matches!(ty, Vector(_));
    let Some(&Vector(lane)) = args.iter().rev().chain([&own]).find(|ty| is_vector(ty)) else {
        return false;
    };
    let (vector, mask) = (Vector(lane), Vector(Ty::mask_lane(lane)));
    let is = |params: &[Ty], result: Ty| args == params && own == result && is_number(lane);
    match op {
        VectorOp::Splat => is(&[One(lane)], vector),
        VectorOp::Insert(_) => is(&[vector, One(lane)], vector),
        VectorOp::Extract(_) => is(&[vector], One(lane)),
        VectorOp::Load(_) => {
            matches!(args, &[memory @ Ty::Memory(_), _] if is(&[memory, Ty::I64], vector))
        }
        VectorOp::Store(_) => {
            matches!(args, &[memory, ..] if is_writable(memory) && is(&[memory, Ty::I64, vector], Ty::Void))
        }
        VectorOp::Unary(UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcnt)
        | VectorOp::Binary(BinaryOp::MulHigh | BinaryOp::Rotl | BinaryOp::Rotr) => false,
        VectorOp::Unary(op) => is(&[vector], vector) && unary_takes(op, lane),
        VectorOp::Binary(BinaryOp::Shl | BinaryOp::Shr) => {
            is(&[vector, One(lane)], vector) && lane.is_integer()
        }
        VectorOp::Binary(op @ (BinaryOp::Div | BinaryOp::Rem)) => {
            is(&[vector, vector], vector) && lane.is_float() && binary_takes(op, lane)
        }
        VectorOp::Binary(op) => is(&[vector, vector], vector) && binary_takes(op, lane),
        VectorOp::Compare(_) => is(&[vector, vector], mask),
        VectorOp::Select => is(&[mask, vector, vector], vector),
        VectorOp::Convert => {
            use Scalar::{F32, F64, I32, I64, U32};
            let pairs = [(I32, F32), (F32, I32), (U32, F32), (I64, F64)];
            pairs.into_iter().any(|(from, to)| is(&[Vector(from)], Vector(to)))
        }
        VectorOp::Widen(half) => {
            half < 2 && VectorOp::wider(lane).is_some_and(|to| is(&[vector], Vector(to)))
        }
        VectorOp::Narrow => {
            VectorOp::narrower(lane).is_some_and(|to| is(&[vector, vector], Vector(to)))
        }
        VectorOp::Any => is(&[mask], Ty::BOOL),
        VectorOp::Bitcast => {
            matches!(own, Vector(to) if is(&[vector], own) && is_as_wide(lane, to))
        }
    }
}

fn unary_takes(op: UnaryOp, scalar: Scalar) -> bool {
    match op {
        UnaryOp::Neg | UnaryOp::Abs => is_number(scalar),
        UnaryOp::Not => !scalar.is_float(),
        UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcnt => scalar.is_integer(),
        _ => scalar.is_float(),
    }
}

fn binary_takes(op: BinaryOp, scalar: Scalar) -> bool {
    match op {
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => !scalar.is_float(),
        BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr => scalar.is_integer(),
        BinaryOp::MulHigh | BinaryOp::Rotl | BinaryOp::Rotr => scalar.is_integer(),
        _ => is_number(scalar),
    }
}

fn is_number(scalar: Scalar) -> bool {
    scalar != Scalar::Bool
}

fn is_as_wide(a: Scalar, b: Scalar) -> bool {
    is_number(a) && is_number(b) && a.size() == b.size()
}

fn is_writable(memory: Ty) -> bool {
    matches!(memory, Ty::Memory(space) if space != Space::Constant)
}
