//! What an instruction does, and what that lets a pass do to it.

use std::fmt;

use ilx::host::TrapKind;
use ilx::{
    AtomicOp, BinaryOp, CheckedOp, CompareOp, MathOp, Scalar, Space, Type, UnaryOp, WorkItem,
};

use crate::pass::Pass;
use crate::world::{Const, Global, Lazy, Selector, Shape, Table, Ty};

/// The traps that SSA raises itself. The runtime adds those for frames, heap and exceptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trap {
    NullReference,
    InvalidCast,
    IndexOutOfRange,
    DivideByZero,
    Unreachable,
    /// A loop that stands for a recursion has gone round more often than the stack would allow.
    StackOverflow,
    /// What this pass assumed is false.
    Recheck(Pass),
}

impl Trap {
    /// What the host sees.
    pub fn kind(self) -> TrapKind {
        match self {
            Trap::NullReference => TrapKind::NullReference,
            Trap::InvalidCast => TrapKind::InvalidCast,
            Trap::IndexOutOfRange => TrapKind::IndexOutOfRange,
            Trap::DivideByZero => TrapKind::DivideByZero,
            Trap::Unreachable => TrapKind::Unreachable,
            Trap::StackOverflow => TrapKind::StackOverflow,
            Trap::Recheck(_) => TrapKind::FailedRecheck,
        }
    }

    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Trap> {
        use Trap::*;
        let plain =
            [NullReference, InvalidCast, IndexOutOfRange, DivideByZero, Unreachable, StackOverflow];
        plain.into_iter().chain(Pass::ALL.iter().copied().map(Recheck))
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Trap::Recheck(pass) => write!(f, "recheck.{pass}"),
            _ => f.write_str(&self.kind().name().replace(' ', "_")),
        }
    }
}

/// What an [`Op::Assert`] says of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// (a, b): two integers, `bool`s or references are the same.
    Equal,
    /// (object): it is not null, and has this shape or a refinement of it.
    Shape(Shape),
}

/// One scalar inside the elements of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferPart {
    /// The element's ILX type, which `ilx::flat` lays out.
    pub element: Type,
    /// The size of an element, in bytes.
    pub stride: u32,
    /// The scalar's offset in the element, in bytes.
    pub offset: u32,
}

/// An operation. Each comment starts with the operands. None checks anything but [`Op::TrapIf`]:
/// the checks that make it safe come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A block parameter.
    Param,
    Const(Const),

    /// (a), as in ILX.
    Unary(UnaryOp),
    /// (a, b), as in ILX, so `MIN / -1` is `MIN`. An integer divisor is not zero.
    Binary(BinaryOp),
    /// (a, b): whether the true result on two integers does not fit their type.
    Overflows(CheckedOp),
    /// (a, b) on two scalars of one type, or `Eq` and `Ne` on the addresses of two references.
    Compare(CompareOp),
    /// (a, b): whether `a < b` with both `i64`s read as unsigned. This is a bounds test.
    Below,
    /// (a) to the result's type, as in ILX.
    Convert,
    /// (a) to the result's type, as in ILX.
    Bitcast,
    /// (a) or (a, b)
    Math(MathOp),
    /// (condition, if true, if false)
    Select,
    /// (a): the same, though no pass may know it. It is never dead.
    Opaque,
    /// (condition): traps if the condition is `when`.
    TrapIf {
        when: bool,
        trap: Trap,
    },
    /// What a pass assumed, in a program that is compiled to be rechecked. It can be moved and
    /// shared like a guarded load, but is never dead. A back end gets an [`Op::TrapIf`] in its place.
    Assert(Claim, Pass),

    /// (slots…): a new object.
    New(Shape),
    /// (object): a slot of an object of this shape or one that extends it.
    Load {
        shape: Shape,
        slot: u32,
        is_mutable: bool,
    },
    /// (object, value), with the write barrier.
    Store(Shape, u32),
    /// (object): the `tag` of its shape. Not for null.
    Tag,
    /// (object): likewise, for a union with identity. Only this many bytes of the header hold its
    /// tag, and the rest its hash.
    ShortTag(u8),
    /// (object): its identity hash, given how many bytes of its header hold a tag. Not for null.
    Hash(u8),
    /// (object): whether its shape is this one or extends it. Not for null.
    Extends(Shape),
    /// (object): whether its shape is exactly this one. Not for null. A refinement can stand for its
    /// class anywhere, so a pass may answer true for one.
    HasShape(Shape),

    /// (length, slots…): a new array of copies of one element. The length is not negative, but
    /// may be more than memory holds.
    NewArray(Shape),
    /// (sequence, start, count), once or twice: a new array or string with the elements of those
    /// valid ranges, whose sequences have the shape `from`.
    NewCopy {
        shape: Shape,
        from: Shape,
    },
    /// (array or string or buffer): the number of elements. These are never null. Memory
    /// bounds the number only if each element takes room, which a `unit` does not.
    Length {
        takes_room: bool,
    },
    /// (array or string, index): a slot of an element. A string's are not mutable.
    LoadElement {
        shape: Shape,
        slot: u32,
        is_mutable: bool,
    },
    /// (array, index, value), with the write barrier.
    StoreElement(Shape, u32),
    /// (string, string): whether the contents are equal.
    StrEqual,
    /// (string, string): -1, 0 or 1, by the order of the contents.
    StrCompare,
    /// (array, at, sequence, start, count), on valid ranges that may overlap, with the write barrier.
    CopyElements(Shape),
    /// (array, start, count, slots…), on a valid range, with the write barrier.
    FillElements(Shape),

    /// (key, value): a new ephemeron. Each is null or an object.
    NewWeak(Shape),
    /// (ephemeron): a part of it. Any allocation may clear all three, so no two loads are one.
    LoadWeak(WeakPart),
    /// (reference): does nothing, but is never dead.
    KeepAlive,
    /// (): frees every dead object.
    Collect,
    /// (): the `i64` that stands for the origin of an exception that is thrown at this position.
    Origin,

    /// (object): the code that it has for this selector. Not for null.
    Method(Selector),
    /// (): the continuation of the suspension that this function serves. Only the adapter of a
    /// `suspended` has it, and on each path exactly one of this, [`Op::Abandon`] and a reply.
    Capture,
    /// (): drops that continuation without making it.
    Abandon,
    /// (continuation): whether it is null or has been resumed.
    IsSpent,

    /// (): the `i64` that, with an object, makes the address of this slot.
    SlotOffset(Shape, u32),
    /// (index): the `i64` that, with an array, makes the address of this element.
    ElementOffset(Shape),
    /// (object, offset): the slot that comes this many slots after the address. So a back end must
    /// space the slots of a value alike in objects and in arrays.
    LoadAt(u32),
    /// (object, offset, value), with the write barrier.
    StoreAt(u32),

    LoadGlobal(Global),
    /// (value)
    StoreGlobal(Global),

    /// (): a new local or private buffer of this many zeroed elements of this ILX type and size.
    NewBuffer {
        space: Space,
        element: Type,
        stride: u32,
        length: u32,
    },
    /// (): a constant buffer.
    ConstBuffer(Table),
    /// (buffer): its memory. On a CPU a buffer is an object that holds a length and an address.
    BufferMemory,
    /// (buffer): its length, where any call may change that. The host zeroes the length when a loan
    /// ends, and a frame that a continuation keeps can go on after that.
    LentLength,
    /// (memory, index). A `bool` is one byte, and any value but 0 is true.
    LoadBuffer(BufferPart),
    /// (memory, index, value)
    StoreBuffer(BufferPart),
    /// (memory, index, value) or (memory, index, expected, value), on elements of this type.
    Atomic(AtomicOp, Scalar),
    WorkItem(WorkItem, u8),
    Barrier,
    /// Marks for the vectoriser the loop whose header defines its operand. A back end ignores it.
    Independent,
    /// Only the vectoriser makes these.
    Vector(VectorOp),

    /// (): the code of an instance that is compiled on first use, from [`Root::Lazy`].
    ///
    /// [`Root::Lazy`]: crate::world::Root::Lazy
    Resolve(Lazy),
}

/// A slot of an ephemeron, in order. Once it is cleared, the key and the value are null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WeakPart {
    Key,
    Value,
    IsAlive,
}

impl WeakPart {
    pub const ALL: [WeakPart; 3] = [WeakPart::Key, WeakPart::Value, WeakPart::IsAlive];

    pub fn name(self) -> &'static str {
        ["key", "value", "is_alive"][self as usize]
    }

    pub fn ty(self) -> Ty {
        if self == WeakPart::IsAlive { Ty::BOOL } else { Ty::Ref }
    }
}

/// An operation on vectors. Each comment starts with the operands. A *mask* is a vector of signed
/// integers, each 0 or -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    /// (scalar), in every lane.
    Splat,
    /// (vector, scalar), with the scalar in this lane.
    Insert(u8),
    /// (vector): this lane.
    Extract(u8),
    /// (memory, index): adjacent scalars from this part of an element on, however aligned.
    Load(BufferPart),
    /// (memory, index, vector)
    Store(BufferPart),
    /// (a), in each lane.
    Unary(UnaryOp),
    /// (a, b), in each lane; but a shift's `b` is one scalar. No integer is divided.
    Binary(BinaryOp),
    /// (a, b): a mask.
    Compare(CompareOp),
    /// (mask, if true, if false)
    Select,
    /// (a), between `i32` and `f32`, from `u32` to `f32`, or from `i64` to `f64`.
    Convert,
    /// (a): its low half, 0, or its high half, 1, converted to the wider type.
    Widen(u8),
    /// (low, high): both, converted to the narrower type.
    Narrow,
    /// (mask): whether any lane is set.
    Any,
    /// (a), as another type of the same width.
    Bitcast,
}

impl VectorOp {
    /// Each type, before that of its kind which is twice as wide.
    const WIDENINGS: [[Scalar; 2]; 7] = {
        use Scalar::*;
        [[I8, I16], [I16, I32], [I32, I64], [U8, U16], [U16, U32], [U32, U64], [F32, F64]]
    };

    pub(crate) fn wider(lane: Scalar) -> Option<Scalar> {
        Self::WIDENINGS.iter().find(|pair| pair[0] == lane).map(|pair| pair[1])
    }

    pub(crate) fn narrower(lane: Scalar) -> Option<Scalar> {
        Self::WIDENINGS.iter().find(|pair| pair[1] == lane).map(|pair| pair[0])
    }

    /// What it does in each lane, unless it moves values out of their lanes.
    pub(crate) fn in_each_lane(self) -> Option<Op> {
        Some(match self {
            VectorOp::Splat | VectorOp::Insert(_) | VectorOp::Extract(_) => return None,
            VectorOp::Widen(_) | VectorOp::Narrow | VectorOp::Any => return None,
            VectorOp::Load(part) => Op::LoadBuffer(part),
            VectorOp::Store(part) => Op::StoreBuffer(part),
            VectorOp::Unary(op) => Op::Unary(op),
            VectorOp::Binary(op) => Op::Binary(op),
            VectorOp::Compare(op) => Op::Compare(op),
            VectorOp::Select => Op::Select,
            VectorOp::Convert => Op::Convert,
            VectorOp::Bitcast => Op::Bitcast,
        })
    }
}

/// What a pass must respect, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Depends on its operands alone, and is safe anywhere.
    Pure,
    /// Depends on its operands alone, but is safe only after the tests that lead to it.
    Guarded,
    /// Makes a fresh object. It may be dropped or delayed, but two are never one.
    Allocates,
    /// Reads memory that can change.
    Reads,
    Traps,
    Writes,
    /// Involves other work-items: it is never copied, and what guards it never changes.
    Convergent,
}

impl Op {
    /// Whether it may run the collector.
    pub fn may_collect(self) -> bool {
        use Op::*;
        matches!(
            self,
            New(_)
                | NewArray(_)
                | NewCopy { .. }
                | NewBuffer { .. }
                | NewWeak(_)
                | Collect
                | Capture
                | Abandon
                | Resolve(_)
        )
    }

    pub fn effect(self) -> Effect {
        match self {
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => Effect::Guarded,
            Op::Param | Op::Const(_) | Op::Unary(_) | Op::Binary(_) | Op::Compare(_) => {
                Effect::Pure
            }
            Op::Below | Op::Convert | Op::Bitcast | Op::Math(_) | Op::Select => Effect::Pure,
            Op::SlotOffset(..) | Op::ElementOffset(_) => Effect::Pure,
            Op::Overflows(_) | Op::WorkItem(..) | Op::ConstBuffer(_) => Effect::Pure,
            Op::Load { is_mutable: false, .. } | Op::LoadElement { is_mutable: false, .. } => {
                Effect::Guarded
            }
            Op::Tag | Op::Extends(_) | Op::HasShape(_) | Op::Assert(..) => Effect::Guarded,
            Op::Length { .. } | Op::StrEqual | Op::BufferMemory | Op::Resolve(_) => Effect::Guarded,
            Op::ShortTag(_) | Op::Hash(_) | Op::StrCompare => Effect::Guarded,
            Op::New(_) | Op::NewBuffer { .. } | Op::NewWeak(_) | Op::Origin => Effect::Allocates,
            Op::LoadWeak(_) | Op::KeepAlive | Op::IsSpent | Op::LentLength => Effect::Reads,
            Op::Method(_) => Effect::Guarded,
            Op::Capture | Op::Abandon | Op::Opaque => Effect::Writes,
            Op::CopyElements(_) | Op::FillElements(_) | Op::Collect => Effect::Writes,
            Op::Load { is_mutable: true, .. }
            | Op::LoadElement { is_mutable: true, .. }
            | Op::NewCopy { .. } => Effect::Reads,
            Op::LoadAt(_) | Op::LoadGlobal(_) | Op::LoadBuffer(_) => Effect::Reads,
            // An array's length is the program's to choose, and may exhaust the heap.
            Op::TrapIf { .. } | Op::NewArray(_) => Effect::Traps,
            Op::Store(..) | Op::StoreElement(..) | Op::StoreAt(_) | Op::StoreGlobal(_) => {
                Effect::Writes
            }
            Op::StoreBuffer(_) | Op::Atomic(..) | Op::Independent => Effect::Writes,
            Op::Vector(VectorOp::Load(_)) => Effect::Reads,
            Op::Vector(VectorOp::Store(_)) => Effect::Writes,
            Op::Vector(_) => Effect::Pure,
            Op::Barrier => Effect::Convergent,
        }
    }
}
