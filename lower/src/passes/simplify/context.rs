//! What the simplifier asks about the rest of the program.

use std::rc::Rc;

use crate::analysis::summary::Summary;
use crate::catalog::Catalog;
use crate::ssa::{Func, Function, Op, Ty, Value};
use crate::world::{Global, Selector, Shape};

/// Where an answer has a default, that is the one which leaves the code as it is.
pub trait Context {
    fn catalog(&self) -> &Catalog;
    fn catalog_mut(&mut self) -> &mut Catalog;
    /// Whether to assert each fact that is relied on.
    fn rechecks(&self) -> bool;

    /// Whether new objects may get refined shapes.
    fn may_refine(&self) -> bool {
        false
    }

    /// Whether the function's own store to `global` is the only one, and precedes every load.
    fn initialises(&self, _global: Global) -> bool {
        false
    }

    /// What `selector` runs on an object of `shape`.
    fn method(&mut self, _shape: Shape, _selector: Selector) -> Option<Func> {
        None
    }

    /// The shapes to test `receiver` for, a value of the function as it was before this run.
    fn likely_receivers(&mut self, _selector: Selector, _receiver: Value) -> Vec<Shape> {
        Vec::new()
    }

    /// The copy of `callee` that suits `args`, and what is known of it.
    fn best_version(&mut self, callee: Func, _args: &[Argument]) -> (Func, Option<Rc<Summary>>) {
        (callee, None)
    }

    /// The body to put in place of a call, which is inside the inlined bodies of `inlining`.
    fn body_to_inline(
        &mut self,
        callee: Func,
        summary: Option<&Summary>,
        args: &[Argument],
        inlining: &[Func],
    ) -> Option<Rc<Function>>;

    /// Follows each body that was given, once it has been inlined.
    fn end_inlining(&mut self) {}

    fn worker(&mut self, _callee: Func, _args: &[Argument]) -> Option<Worker> {
        None
    }
}

/// What a call site knows of one argument.
#[derive(Clone, Copy, Default)]
pub struct Argument {
    pub shape: Option<Shape>,
    pub is_constant: bool,
    /// Whether the caller allocates it.
    pub is_fresh: bool,
    /// Whether it has identity and other code has been given it, so that it must be allocated anyway.
    pub has_escaped: bool,
    /// Whether the caller has just captured it, which it may not have to if it sees every use.
    pub is_continuation: bool,
}

/// A private copy of a function, and what to pass it.
#[derive(Clone)]
pub struct Worker {
    pub id: Func,
    pub parts: Rc<[Part]>,
}

/// One parameter of a worker, by the index of the original's that it comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole(usize),
    Slot { index: usize, shape: Shape, slot: u32 },
}

impl Part {
    /// The one of the original's `args` that it comes from, and any load that gets it from there.
    pub fn source(self, catalog: &Catalog, args: &[Value]) -> (Value, Option<(Op, Ty)>) {
        match self {
            Part::Whole(index) => (args[index], None),
            Part::Slot { index, shape, slot } => {
                let shape = catalog.unrefined(shape);
                let ty = catalog.world.shapes[shape].slots[slot as usize];
                (args[index], Some((Op::Load { shape, slot, is_mutable: false }, ty)))
            }
        }
    }
}
