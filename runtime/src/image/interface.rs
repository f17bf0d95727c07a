//! What a host can ask of a program, and what it is told.

use std::sync::Arc;

use ilx::{Name, Span};
use serde::{Deserialize, Serialize};

use super::{Class, CodeOffset, Convention, Deferred, Layout, Type, TypeKind, remote};
use crate::vm::object::Header;

/// What is fixed when a program is first compiled.
#[derive(Serialize, Deserialize)]
pub struct Interface {
    pub source_name: Name,
    /// Compiled code calls them by their indices here.
    pub imports: Vec<Import>,
    /// The entry points, by name.
    pub exports: Vec<Export>,
    /// The names of the other functions, for a better message.
    pub private_functions: Deferred<Vec<Name>>,
    /// Whether the host may ask for more code, and pass objects in.
    pub is_open: bool,
    pub settings: Settings,
}

/// The options that matter to an instance.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    pub heap_limit: usize,
    pub stack_limit: usize,
    /// Whether the code tests for an interrupt.
    pub interruptible: bool,
    /// Whether it spends fuel.
    pub fuel: bool,
    /// Whether to list the functions for `perf`.
    pub perf_map: bool,
    /// Whether the code is described to a debugger.
    pub is_debugged: bool,
    /// For tests: collect at every allocation, and poison what is freed.
    pub collect_always: bool,
    /// For tests: keep the nursery at this size.
    pub nursery_size: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Import {
    pub name: Name,
    pub convention: Convention,
    pub file: Name,
    #[serde(with = "remote::Span")]
    pub span: Span,
}

#[derive(Serialize, Deserialize)]
pub struct Export {
    pub name: Name,
    pub type_param_count: usize,
    pub param_names: Vec<Name>,
}

/// Why a unit is compiled. A loaded program replays its units' requests to rebuild its compiler.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Request {
    /// The entry points that are not generic. It is the first unit's.
    Start,
    /// The classes of all the objects that the code so far can make, and the layouts inside them.
    /// It comes before saving, for the sake of a host without a compiler.
    Objects,
    /// An [`Answer::Callable`] for the entry point with this index, at these type arguments.
    Function(usize, Box<[Type]>),
    /// An [`Answer::Callable`] that applies a function of this type to so many values.
    Apply(Type, usize),
    /// An [`Answer::Callable`] that makes an object of this class from its fields, unless it is abstract.
    New(Type),
    /// An [`Answer::Callable`] that runs the method of this name, at these type arguments, on an object
    /// of exactly this class; if it has one that a host can call.
    Invoke(Type, Name, Box<[Type]>),
    /// The [`Answer::Code`] of the function with this number, which is compiled on first use.
    Lazy(usize),
    /// An [`Answer::Type`], unless the module declares none such.
    Type(TypeKind),
    /// An [`Answer::Layout`], unless the type is an address.
    Layout(Type),
    /// The [`Answer::Class`] of the shape with this number.
    Class(u32),
    /// The [`Answer::Header`] of a box of this type.
    Box(Type),
    /// The [`Answer::Header`] of a Rust closure of this function type. Its one slot is the index of
    /// a host function.
    HostClosure(Type),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Answer {
    Nothing,
    Callable(Arc<Callable>),
    Code(CodeOffset),
    Type(Type),
    Layout(Arc<Layout>),
    Class(Arc<Class>),
    Header(Header),
}

/// Code that the host can call.
#[derive(Serialize, Deserialize)]
pub struct Callable {
    /// Takes the address of the code and that of a buffer of slots.
    pub thunk: CodeOffset,
    pub code: CodeOffset,
    /// How many of the program's units an instance must have started to run it.
    pub units: usize,
    pub convention: Convention,
}

/// What one unit tells the host.
#[derive(Default, Serialize, Deserialize)]
pub struct HostTables {
    pub answers: Vec<(Request, Answer)>,
    /// The types that they are the first to mention, and the parts of those.
    pub types: Vec<(Type, TypeKind)>,
}
