//! What an instruction does, and what that lets a pass do to it.

use ilx::{AtomicOp, BinaryOp, CompareOp, Literal, MathOp, Scalar, Space, Type, UnaryOp, WorkItem};

use super::VectorOp;
use crate::world::{Global, Lazy, Object, Shape, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Const {
    Scalar(Literal),
    Null,
    /// An immutable object that exists before the program runs and never moves.
    Object(Object),
}

/// The traps that SSA raises itself. The runtime adds those for stack, heap and exceptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trap {
    NullReference,
    InvalidCast,
    IndexOutOfRange,
    DivideByZero,
    Unreachable,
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
    /// (condition): traps if the condition is this `bool`.
    TrapIf(bool, Trap),

    /// (slots…): a new object.
    New(Shape),
    /// (object): a slot of an object of this shape or one that extends it. The flag says that the
    /// slot is mutable.
    Load(Shape, u32, bool),
    /// (object, value), with the write barrier.
    Store(Shape, u32),
    /// (object): the `tag` of its shape. Not for null.
    Tag,
    /// (object): whether its shape is this one or extends it. Not for null.
    Extends(Shape),
    /// (object): whether its shape is exactly this one. Not for null. A refinement can stand for its
    /// class anywhere, so a pass may answer true for one.
    HasShape(Shape),

    /// (length, slots…): a new array of copies of one element. The length is not negative, but
    /// may be more than memory holds.
    NewArray(Shape),
    /// (array, start, length): a new string, of this shape, from a valid range of an `array<u8>`.
    NewStr(Shape),
    /// (array or string or buffer): the number of elements. These are never null.
    Length,
    /// (array or string, index): a slot of an element. The flag is false for a string.
    LoadElement(Shape, u32, bool),
    /// (array, index, value), with the write barrier.
    StoreElement(Shape, u32),
    /// (string, string): whether the contents are equal.
    StrEqual,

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
    /// The host zeroes the length when a loan ends, which no running function can see happen.
    BufferMemory,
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
    pub fn effect(self) -> Effect {
        match self {
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => Effect::Guarded,
            Op::Param | Op::Const(_) | Op::Unary(_) | Op::Binary(_) | Op::Compare(_) => {
                Effect::Pure
            }
            Op::Below | Op::Convert | Op::Bitcast | Op::Math(_) | Op::Select => Effect::Pure,
            Op::SlotOffset(..) | Op::ElementOffset(_) => Effect::Pure,
            Op::WorkItem(..) | Op::ConstBuffer(_) => Effect::Pure,
            Op::Load(_, _, false) | Op::LoadElement(_, _, false) => Effect::Guarded,
            Op::Tag | Op::Extends(_) | Op::HasShape(_) => Effect::Guarded,
            Op::Length | Op::StrEqual | Op::BufferMemory | Op::Resolve(_) => Effect::Guarded,
            Op::New(_) | Op::NewBuffer { .. } => Effect::Allocates,
            Op::Load(_, _, true) | Op::LoadElement(_, _, true) | Op::NewStr(_) => Effect::Reads,
            Op::LoadAt(_) | Op::LoadGlobal(_) | Op::LoadBuffer(_) => Effect::Reads,
            // An array's length is the program's to choose, and may exhaust the heap.
            Op::TrapIf(..) | Op::NewArray(_) => Effect::Traps,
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
