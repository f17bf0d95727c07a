//! Records operations on `Exp`s as an expression tree.
//!
//! Every operation binds its result at once, at the end of the innermost open scope, so operands
//! are always atoms and nothing is ever moved or repeated. The trace is never borrowed while a
//! user's closure runs.

use std::any::TypeId;
use std::cell::{OnceCell, RefCell};
use std::panic::Location as Caller;
use std::sync::atomic::{AtomicU64, Ordering};

use ilx::expr::{self, Builder, Expr};
use ilx::{FuncId, Literal, Location, Name, Type};
use rustc_hash::FxHashMap;

use crate::ty::{Declarer, KnownTypes};
use crate::{DefinitionError, Dyn, Exp, Ty};

/// The translator leaves values that have this name unnamed.
const TEMPORARY: &str = "_";

thread_local! {
    static CURRENT: RefCell<Option<Trace>> = const { RefCell::new(None) };
}

/// A value that takes no work to get.
#[derive(Clone, Copy, Debug)]
pub enum Atom {
    Unit,
    Literal(Literal),
    Bound(Handle),
}

/// An entry in a table of the trace, which may be used while `scope` is open.
#[derive(Clone, Copy, Debug)]
pub struct Handle {
    scope: u64,
    index: u32,
    made: &'static Caller<'static>,
}

impl Handle {
    pub fn is(self, other: Handle) -> bool {
        (self.scope, self.index) == (other.scope, other.index)
    }
}

#[derive(Clone)]
struct Binding {
    name: Name,
    ty: Type,
    /// Made on first use, so that the binding can be named until then.
    var: OnceCell<expr::Var>,
}

/// What a [`Var`](crate::Var) stands for: the field at `path` in `root`.
#[derive(Clone)]
pub struct Place {
    pub root: Root,
    pub path: Vec<PathStep>,
}

#[derive(Clone, Copy)]
pub enum Root {
    Variable(expr::Var),
    Element { slice: Atom, index: Atom },
}

/// Field number `index` of the struct `owner`, which has `count` of them.
#[derive(Clone, Copy)]
pub struct PathStep {
    pub owner: Type,
    pub index: u32,
    pub count: u32,
}

#[derive(Clone)]
enum Statement {
    Do(Expr),
    Let(Handle, Expr),
    Declare(expr::Var, Expr, Location),
}

#[derive(Clone)]
struct Scope {
    /// Unique in the process, and larger than those of the scopes around it.
    id: u64,
    statements: Vec<Statement>,
}

#[derive(Clone, Default)]
pub struct OpenFunction {
    pub params: Vec<Dyn>,
    pub loop_depth: usize,
    scopes: Vec<Scope>,
}

/// The module that is being built, and the function that is open in it.
#[derive(Clone, Default)]
pub struct Trace {
    pub builder: Builder,
    pub open: OpenFunction,
    pub imports: FxHashMap<(String, Vec<Type>, Type), FuncId>,
    /// The Rust types of each function's parameters and result. ILX takes a `char` for a `u32`.
    pub signatures: FxHashMap<FuncId, (Vec<TypeId>, TypeId)>,
    /// The position that stands in for the Rust caller's.
    pub position: Option<Location>,
    pub error: Option<DefinitionError>,
    /// Where the first step was recorded.
    pub first_step: Option<Location>,
    known_types: KnownTypes,
    bindings: Vec<Binding>,
    places: Vec<Place>,
    caller: Option<&'static Caller<'static>>,
}

/// Makes `trace` this thread's until the result is dropped.
pub fn enter(trace: &mut Trace) -> impl Drop {
    struct Entered<'a> {
        owner: &'a mut Trace,
        outer: Option<Trace>,
    }
    impl Drop for Entered<'_> {
        fn drop(&mut self) {
            *self.owner = CURRENT.replace(self.outer.take()).expect("traces nest");
        }
    }
    Entered { outer: CURRENT.replace(Some(std::mem::take(trace))), owner: trace }
}

/// Works on this thread's trace, at the position of the user's call.
#[track_caller]
pub fn with<R>(work: impl FnOnce(&mut Trace) -> R) -> R {
    let caller = Caller::caller();
    let result = CURRENT.with_borrow_mut(|trace| {
        let trace = trace.as_mut()?;
        trace.caller = Some(caller);
        let at = trace.here();
        trace.builder.at(at.file, at.line, at.column);
        Some(work(trace))
    });
    result.expect("an operation on an `Exp` needs a kernel or function that is being defined")
}

/// Adds a step that gives a `T`.
#[track_caller]
pub fn emit<T: Ty, const N: usize>(
    operands: [Atom; N],
    step: impl FnOnce(&Builder, [Expr; N]) -> Expr,
) -> Exp<T> {
    with(|trace| {
        let operands = operands.map(|atom| trace.get(atom));
        let step = step(&trace.builder, operands);
        trace.bind(step)
    })
}

/// Records `body` in a scope of its own, and gives it as one expression.
#[track_caller]
pub fn scoped<T: Ty, R: Into<Exp<T>>>(body: impl FnOnce() -> R) -> Expr {
    open_scope();
    close_scope(body())
}

/// The first half of [`scoped`]. This crate's own steps go between the halves, because inside a
/// Rust closure they would have its position and not the user's.
#[track_caller]
pub fn open_scope() {
    static SCOPES: AtomicU64 = AtomicU64::new(0);
    let scope = Scope { id: SCOPES.fetch_add(1, Ordering::Relaxed), statements: Vec::new() };
    with(|trace| trace.open.scopes.push(scope));
}

/// The second half of [`scoped`].
#[track_caller]
pub fn close_scope<T: Ty>(result: impl Into<Exp<T>>) -> Expr {
    let result = result.into();
    with(|trace| trace.close(result.atom))
}

impl Trace {
    pub fn ty<T: Ty>(&mut self) -> Type {
        Declarer::new(&self.builder, &mut self.known_types).of::<T>()
    }

    /// Evaluates `value` here.
    pub fn bind<T: Ty>(&mut self, value: Expr) -> Exp<T> {
        let ty = self.ty::<T>();
        if ty == Type::UNIT {
            self.push(Statement::Do(value));
            return Exp::new(Atom::Unit);
        }
        let handle = self.add_binding(TEMPORARY, ty);
        self.push(Statement::Let(handle, value));
        Exp::new(Atom::Bound(handle))
    }

    /// A value that the caller will bind, as a parameter, around the innermost scope.
    pub fn parameter<T: Ty>(&mut self, name: &str) -> Exp<T> {
        let ty = self.ty::<T>();
        Exp::new(Atom::Bound(self.add_binding(name, ty)))
    }

    /// A parameter of the open function, which is in scope all through it.
    pub fn function_parameter<T: Ty>(&mut self, name: &str) -> Exp<T> {
        let ty = self.ty::<T>();
        let atom =
            Atom::Bound(Handle { scope: self.open.scopes[0].id, ..self.add_binding(name, ty) });
        self.open.params.push(Exp::<T>::new(atom).erase());
        Exp::new(atom)
    }

    /// The variable that a parameter is.
    pub fn variable(&self, parameter: Atom) -> expr::Var {
        match parameter {
            Atom::Bound(handle) => self.var_of(handle),
            Atom::Unit | Atom::Literal(_) => unreachable!("a parameter is never a constant"),
        }
    }

    /// Declares a mutable variable here.
    pub fn declare(&mut self, name: &str, ty: Type, initial: Expr) -> expr::Var {
        let variable = self.builder.mutable(name, ty);
        self.push(Statement::Declare(variable, initial, self.here()));
        variable
    }

    pub fn rename(&mut self, atom: Atom, name: &str) {
        if let Atom::Bound(handle) = atom
            && self.check(handle)
        {
            self.bindings[handle.index as usize].name = name.into();
        }
    }

    pub fn get(&mut self, atom: Atom) -> Expr {
        match atom {
            Atom::Unit => self.builder.unit(),
            Atom::Literal(literal) => self.builder.lit(literal),
            Atom::Bound(handle) if self.check(handle) => self.var_of(handle).get(),
            Atom::Bound(_) => self.builder.trap(),
        }
    }

    pub fn add_place(&mut self, place: Place) -> Handle {
        self.places.push(place);
        self.handle(self.places.len() - 1)
    }

    /// None if it is out of scope, which is then the trace's error.
    pub fn place(&mut self, handle: Handle) -> Option<Place> {
        self.check(handle).then(|| self.places[handle.index as usize].clone())
    }

    pub fn here(&self) -> Location {
        self.position.clone().unwrap_or_else(|| location(self.caller.expect("set by `with`")))
    }

    fn add_binding(&mut self, name: &str, ty: Type) -> Handle {
        self.bindings.push(Binding { name: name.into(), ty, var: OnceCell::new() });
        self.handle(self.bindings.len() - 1)
    }

    fn handle(&self, index: usize) -> Handle {
        let scope = self.open.scopes.last().expect("a function is open").id;
        Handle { scope, index: index as u32, made: self.caller.expect("set by `with`") }
    }

    fn var_of(&self, handle: Handle) -> expr::Var {
        let Binding { name, ty, var } = &self.bindings[handle.index as usize];
        *var.get_or_init(|| self.builder.var(&**name, *ty))
    }

    pub fn is_open(&self, handle: Handle) -> bool {
        self.open.scopes.binary_search_by_key(&handle.scope, |scope| scope.id).is_ok()
    }

    fn check(&mut self, handle: Handle) -> bool {
        let is_open = self.is_open(handle);
        if !is_open {
            let (made, used) =
                (location(handle.made), location(self.caller.expect("set by `with`")));
            self.error.get_or_insert(DefinitionError::OutOfScope { made, used });
        }
        is_open
    }

    fn push(&mut self, statement: Statement) {
        if self.first_step.is_none() {
            self.first_step = Some(self.here());
        }
        self.open.scopes.last_mut().expect("a function is open").statements.push(statement);
    }

    fn close(&mut self, result: Atom) -> Expr {
        let mut value = self.get(result);
        let mut statements = self.open.scopes.pop().expect("scopes nest").statements;
        // A last step that gives the result stays in tail position.
        match (statements.last(), result) {
            (Some(&Statement::Let(last, step)), Atom::Bound(result))
                if last.index == result.index =>
            {
                (value, _) = (step, statements.pop());
            }
            (Some(&Statement::Do(step)), Atom::Unit) => (value, _) = (step, statements.pop()),
            _ => {}
        }
        statements.into_iter().rfold(value, |rest, statement| match statement {
            Statement::Do(effect) => self.builder.seq(&[effect, rest]),
            Statement::Let(handle, value) => self.builder.let_(self.var_of(handle), value, rest),
            Statement::Declare(variable, value, at) => {
                self.builder.at(at.file, at.line, at.column).let_(variable, value, rest)
            }
        })
    }
}

fn location(caller: &Caller) -> Location {
    Location { file: caller.file().into(), line: caller.line(), column: caller.column() }
}
