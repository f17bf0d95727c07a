//! What a host can ask of a program, and what it is told.

use std::sync::Arc;

use ilx::{Module, Name, Span, Symbol};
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
    /// The names of the statics that the host may read and write, in order.
    pub statics: Deferred<Vec<Name>>,
    /// The names of the other functions, for a better message.
    pub private_functions: Deferred<Vec<Name>>,
    /// Whether the host may ask for more code, and pass objects in.
    pub is_open: bool,
    /// Whether its instances take new modules.
    pub is_live: bool,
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

#[derive(Clone, Serialize, Deserialize)]
pub struct Export {
    pub name: Name,
    pub type_param_count: usize,
    pub param_names: Vec<Name>,
}

impl Export {
    /// For a function, or for the code that writes a static.
    pub fn new(module: &Module, symbol: Symbol) -> Export {
        let function = symbol.as_function().map(|id| &module[id]);
        let params = function.iter().flat_map(|function| &function.params);
        Export {
            name: module.name(symbol).clone(),
            type_param_count: function.map_or(0, |function| function.generics.len()),
            param_names: params.map(|param| param.name.clone()).collect(),
        }
    }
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
    /// An [`Answer::Callable`] that gives the value of the static with this index.
    Load(usize),
    /// An [`Answer::Callable`] that takes a value for it.
    Store(usize),
    /// A module that was added to a fork.
    Add,
    /// The [`Answer::Code`] of a method that a table lacks, which only a fork's can.
    Method { shape: u32, selector: u32 },
}

/// What a number in a [`Request`] stands for.
#[derive(Clone, Copy)]
pub enum Sort {
    Type,
    Function,
    Static,
    Lazy,
    Shape,
    Selector,
}

impl Request {
    /// The same request with each number changed.
    pub fn renumber(&self, mut change: impl FnMut(Sort, u32) -> u32) -> Request {
        let mut index = |sort, number: usize| change(sort, number as u32) as usize;
        let mut ty =
            |ty: Type| Type::of(ilx::Type::new(index(Sort::Type, ty.in_compiler().index())));
        match *self {
            Request::Start | Request::Objects | Request::Add => self.clone(),
            Request::Function(function, ref args) => {
                let args = args.iter().copied().map(ty).collect();
                Request::Function(index(Sort::Function, function), args)
            }
            Request::Apply(function, count) => Request::Apply(ty(function), count),
            Request::Lazy(lazy) => Request::Lazy(index(Sort::Lazy, lazy)),
            Request::Type(ref kind) => Request::Type(kind.map(ty)),
            Request::Layout(it) => Request::Layout(ty(it)),
            Request::Class(shape) => Request::Class(change(Sort::Shape, shape)),
            Request::Box(it) => Request::Box(ty(it)),
            Request::HostClosure(it) => Request::HostClosure(ty(it)),
            Request::New(class) => Request::New(ty(class)),
            Request::Invoke(class, ref name, ref args) => {
                Request::Invoke(ty(class), name.clone(), args.iter().copied().map(ty).collect())
            }
            Request::Load(it) => Request::Load(index(Sort::Static, it)),
            Request::Store(it) => Request::Store(index(Sort::Static, it)),
            Request::Method { shape, selector } => Request::Method {
                shape: change(Sort::Shape, shape),
                selector: change(Sort::Selector, selector),
            },
        }
    }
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
