//! Monomorphic SSA over scalars and references.
//!
//! No generics, structs or `unit` remain: an ILX value is a list of *slots*, each one SSA value
//! (see [`Repr`](crate::world::Repr)). An instruction has at most one result and is named by it.
//! Constants belong to no block; a back end makes each where it is used. Every call ends its block.
//! Control flow is always reducible, and the entry block has no predecessor.

mod aliases;
mod cfg;
mod copy;
mod edges;
mod edit;
mod exit;
mod op;
mod query;
mod text;
mod tidy;
mod variables;
mod verify;

pub use aliases::Aliases;
pub use cfg::Cfg;
pub use edges::{Edge, Edges};
pub use exit::{Call, Callee, Control, Exit, Target, Then};
pub use op::{BufferPart, Claim, Effect, Op, Trap, VectorOp, WeakPart};
#[cfg(test)]
pub(crate) use text::parse;
pub(crate) use text::{Listing, Symbols};
pub(crate) use tidy::tidy;
pub(crate) use variables::{Var, Variables};
pub(crate) use verify::verify;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use ilx::Name;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use crate::world::{Const, Ty, Tys};
use crate::world::{Position, Selector, Shape};

/// A function. Ids are unique across all the units of one program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Func(u32);
entity_impl!(Func, "f");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// A constant, a block parameter or an instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct ValueData {
    pub op: Op,
    pub args: Values,
    pub ty: Ty,
    pub position: Position,
    /// If known: the value is not null, and has this shape or a refinement of it.
    pub shape: Option<Shape>,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Values,
    pub insts: Vec<Value>,
    pub exit: Exit,
    /// Where `exit` came from.
    pub position: Position,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// For listings and profilers; not unique.
    pub name: Name,
    /// Any number of slots. A tail call's callee has the same list.
    pub results: Tys,
    /// The first is the entry, whose parameters are the function's. In a finished unit the blocks
    /// are all reachable and in reverse postorder.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub values: PrimaryMap<Value, ValueData>,
    /// The ILX variable that first held a value. Kept for a device only.
    pub names: SecondaryMap<Value, Option<Name>>,
    constants: FxHashMap<Const, Value>,
}

impl Function {
    pub const ENTRY: Block = Block(0);
}

/// Functions to compile together. They may call those of earlier units.
#[derive(Default)]
pub struct Unit {
    pub functions: Vec<(Func, Function)>,
    /// The function for each root that was asked for.
    pub roots: Vec<Func>,
    /// Methods to install before any of this code runs, on shapes of earlier units too. Together
    /// with earlier units', they cover every virtual call that can happen.
    pub methods: Vec<(Shape, Selector, Func)>,
}
