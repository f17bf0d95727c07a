//! Typed expression trees, for a compiler that would rather not think about stacks or captures.
//!
//! A [`Builder`] makes [`Expr`]s from the leaves up and checks each one's type as it goes.
//! [`Builder::finish`] then translates the lot to a verified module. `docs/tutorial.md` builds a
//! small language with it.
//!
//! ```
//! use ilx::expr::Builder;
//! use ilx::{BinaryOp, Type};
//!
//! // fn main(): i64 = let n = 40 in let add = fun x -> x + n in add 2
//! let b = Builder::new();
//! let main = b.declare("main", &[], &[], Type::I64);
//! let body = b.bind("n", b.lit(40i64), |n| {
//!     let x = b.var("x", Type::I64);
//!     let add = b.lambda(&[x], Type::I64, b.binary(BinaryOp::Add, x.get(), n));
//!     b.bind("add", add, |add| b.apply(add, &[b.lit(2i64)]))
//! });
//! b.define(main, body);
//! let module = b.finish()?;
//! assert!(module.to_string().contains("fn main.add(n: i64, x: i64): i64"));
//! # Ok::<(), ilx::expr::Error>(())
//! ```
//!
//! # Meaning
//!
//! - Operands are evaluated left to right: a function before its arguments, and all the arguments
//!   of one application before any call that it makes.
//! - An [`Expr`] is code, not a value. Used twice, it is evaluated twice; [`Builder::bind`] names
//!   its value.
//! - A jump, a throw and a trap have no type, and fit wherever any type is expected. So does a
//!   subtype.
//! - A variable, type variable or target may be bound in many places, but not inside its own scope.
//! - Every call in tail position, outside a `try`, is a tail call.
//! - A variable that is not assigned is equal to itself wherever it is read, even if it stands for
//!   a function. So is a top-level function at the same type arguments. So is a local one, at types that
//!   are in scope where it is bound, and outside its own recursive group.
//!
//! # Mistakes
//!
//! No method returns an error. An ill-typed expression is noted, with the position last given to
//! [`Builder::at`], and stands in for any type so that one mistake is reported once.
//! [`Builder::finish`] returns them all, each with a [kind](crate::Error::kind). Handles and ids are indices into the builder that made
//! them, and like other indices they may panic if used with another.
//!
//! # The code that comes out
//!
//! | in the tree | in the module |
//! |---|---|
//! | lambdas and type lambdas, directly nested | one closure with many binders |
//! | a function bound by `let` or `let rec` | a `fn`, generic if it is polymorphic, that takes its captures as parameters, or as one immutable environment when there are many |
//! | such a function used as a value, or partly applied | a closure that calls the `fn` |
//! | a lone function that captures and is used as a value | a closure, called by `callclo`, that recurses through `self` |
//! | any other function that captures and is used as a value, if the module compares references | a closure that is made once and is its group's environment |
//! | the body of a [guard](Builder::guard) | a `fn` that takes its captures as parameters |
//! | a variable that is both assigned and captured | a cell |
//! | any other variable | a local with its name |

mod captures;
mod continuations;
mod control;
mod data;
mod declare;
mod device;
mod emit;
mod error;
mod functions;
mod linking;
mod members;
mod names;
mod objects;
mod recursion;
mod sequences;
mod tree;
mod types;
mod weak;

use std::cell::RefCell;

pub use control::Arm;
pub use error::Error;
pub use members::Member;
pub(crate) use names::Names;
pub use objects::Method;

use crate::{ErrorKind, Module, Name, Type, Verified};
use tree::{Checked, Fault, Node, Tree};

/// An expression in a [`Builder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "an expression does nothing until it is part of a definition"]
pub struct Expr(u32);

/// A variable with a name and a type, which a `let`, a parameter list or a pattern can bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var {
    index: u32,
    read: Expr,
}

impl Var {
    /// The expression that reads it.
    pub fn get(self) -> Expr {
        self.read
    }
}

/// Somewhere to [jump](Builder::jump) to, which a [block](Builder::block) or a
/// [loop](Builder::loop_) places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target(u32);

/// Builds a module from expression trees. See the [module's documentation](self).
///
/// Its methods take `&self`, so that calls can nest as the expressions do.
#[derive(Clone)]
pub struct Builder {
    tree: RefCell<Tree>,
}

impl Default for Builder {
    fn default() -> Builder {
        Builder::new()
    }
}

impl From<Module> for Builder {
    /// A builder that adds to `module`, whose declarations its expressions can use.
    fn from(module: Module) -> Builder {
        Builder { tree: RefCell::new(Tree::new(module)) }
    }
}

impl From<&Verified> for Builder {
    /// A builder that adds to a copy of `library`. Ids carry over, so [`Verified::function_named`]
    /// and its kin find what to use.
    fn from(library: &Verified) -> Builder {
        Builder::from(Module::clone(library))
    }
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}

impl Builder {
    /// A builder of a new module.
    pub fn new() -> Builder {
        Builder::from(Module::new())
    }

    /// Sets the source position of whatever is made next, for mistakes, traps and backtraces.
    /// Call it after making an expression's parts and just before making the expression.
    pub fn at(&self, file: impl Into<Name>, line: u32, column: u32) -> &Builder {
        self.tree.borrow_mut().move_to(file.into(), line, column);
        self
    }

    /// The type of `expr`, or `None` if it never gives a value or was a mistake.
    pub fn type_of(&self, expr: Expr) -> Option<Type> {
        self.tree.borrow()[expr].ty
    }

    /// Notes a mistake of the caller's own finding, such as an unknown name, and gives an
    /// expression to carry on with.
    pub fn mistake(&self, message: impl Into<String>) -> Expr {
        self.make(&[], |_| Err(Fault::Mistake(ErrorKind::Other, message.into())))
    }

    /// Translates every definition and verifies the result.
    pub fn finish(self) -> Result<Verified, Error> {
        let mut tree = self.tree.into_inner();
        tree.check_all_defined();
        tree.take_mistakes()?;
        let captures = captures::analyse(&mut tree);
        tree.take_mistakes()?;
        tree.privately(|tree| emit::definitions(tree, &captures));
        // The rules about whole declarations are left to the verifier.
        tree.module.verify().map_err(|error| Error { mistakes: vec![error] })
    }

    /// Adds the node that `check` gives. `operands` are what it would evaluate first, which is all
    /// that is left of it if one of them never gives the value whose type `check` needs.
    fn make(
        &self,
        operands: &[Expr],
        check: impl FnOnce(&mut Tree) -> Checked<(Node, Option<Type>)>,
    ) -> Expr {
        let tree = &mut *self.tree.borrow_mut();
        let checked = check(tree);
        let (node, ty) = tree.recover(checked).unwrap_or((Node::Seq(operands.into()), None));
        tree.add(node, ty)
    }

    /// Runs `change`, and notes the mistake if it finds one.
    fn edit<T>(&self, change: impl FnOnce(&mut Tree) -> Checked<T>) -> Option<T> {
        let tree = &mut *self.tree.borrow_mut();
        let checked = change(tree);
        tree.recover(checked)
    }
}
