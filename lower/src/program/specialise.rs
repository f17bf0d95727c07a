//! Copies a function for the shapes of its arguments, so that a recursive `map` calls the closure
//! that it was given directly. This is call-pattern specialisation (Peyton Jones, 2007), with
//! shapes as the patterns.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Program, Stage, inline};
use crate::analysis::reach::{Bodies, NeededMethod};
use crate::analysis::summary::Summary;
use crate::budgets::{large, specialise::*};
use crate::catalog::Catalog;
use crate::functions::Origin;
use crate::options::Platform;
use crate::pass::Pass;
use crate::passes::Argument;
use crate::ssa::{Func, Function};
use crate::world::Shape;

/// What keeps the number of copies in proportion to the program.
pub struct Copies {
    /// The size that the copies may have in all, and that they have.
    budget: usize,
    spent: usize,
    is_module_large: bool,
    /// How many each function has.
    counts: SecondaryMap<Func, usize>,
    /// For each class, the refinements that the methods of its other refinements allocate.
    self_made: FxHashMap<Shape, IndexSet<Shape, FxBuildHasher>>,
}

impl Copies {
    pub fn new(platform: Platform, is_module_large: bool) -> Copies {
        Copies {
            budget: if platform == Platform::Device { usize::MAX / 2 } else { GROWTH },
            spent: 0,
            is_module_large,
            counts: SecondaryMap::new(),
            self_made: FxHashMap::default(),
        }
    }

    /// Whether the budget has room for code that is not known to repeat.
    pub fn has_room(&self) -> bool {
        self.spent < self.budget / if self.is_module_large { large::SHARE } else { 1 }
    }

    /// Whether the function `id` may have another copy.
    fn admits(&self, id: Func, original: &Summary) -> bool {
        let duplicated = self.counts[id] * original.size.saturating_sub(large::FREE_COPY);
        if !self.is_module_large {
            self.has_room()
        } else if original.has_loop || original.calls_itself {
            self.spent < self.budget && duplicated <= large::DUPLICATED
        } else {
            self.has_room() && duplicated == 0
        }
    }

    /// Counts a new function of this size: one of the user's earns, and a copy spends.
    pub fn account(&mut self, origin: &Origin, size: usize) {
        match origin {
            Origin::Instance(_) => self.budget += GROWTH_FACTOR * size,
            _ => self.spent += OVERHEAD + size,
        }
    }
}

impl Program<'_> {
    /// The function that `caller` should call in place of `callee`, with its summary unless that is
    /// being made.
    pub(super) fn best_version(
        &mut self,
        callee: Func,
        args: &[Argument],
        caller: Func,
        is_kernel: bool,
    ) -> (Func, Option<Rc<Summary>>) {
        let has_code = |shape: &Shape| self.catalog.info(*shape).has_code;
        let shapes: Box<[_]> = args.iter().map(|arg| arg.shape.filter(has_code)).collect();
        let mut version = callee;
        if shapes.iter().any(Option::is_some) {
            let copy =
                self.timed(Pass::Specialise, |it| it.copy_for(callee, shapes, caller, is_kernel));
            version = copy.unwrap_or(callee);
        }
        (version, self.summary(version))
    }

    fn copy_for(
        &mut self,
        callee: Func,
        mut shapes: Box<[Option<Shape>]>,
        caller: Func,
        is_kernel: bool,
    ) -> Option<Func> {
        // A copy of a copy is made from the original, for all that is known by now.
        let mut general = callee;
        if let Origin::Specialised(original, earlier) = &self.functions.entries[callee].origin {
            general = *original;
            let weight = |shape: Option<Shape>| shape.map(|shape| self.catalog.info(shape).weight);
            for (shape, &earlier) in shapes.iter_mut().zip(earlier) {
                if weight(earlier) >= weight(*shape) {
                    *shape = earlier;
                }
            }
        }
        // If the callee is in progress then its own recursion made the closure, and a copy would
        // only make the next one.
        let original = self.original(general)?;
        if inline::is_free(&original) || original.size > SIZE && !is_kernel {
            return None;
        }
        for (index, shape) in shapes.iter_mut().enumerate() {
            let assumed = original.body.values[original.body.params()[index]].shape;
            shape.take_if(|shape| !original.wants_shape[index] || Some(*shape) == assumed);
        }
        shapes.iter().flatten().next()?;
        let origin = Origin::Specialised(general, shapes.clone());
        self.functions.get(&origin).or_else(|| {
            let is_made = (self.copies.admits(general, &original) || is_kernel)
                && !self.keeps_growing(general, &shapes, caller)
                && self.allows(Pass::Specialise, general);
            self.copies.counts[general] += usize::from(is_made);
            is_made.then(|| self.functions.request(self.catalog, origin, Some(caller)))
        })
    }

    /// Whether a copy of `general` for `shapes` looks like one more of an endless series, as when
    /// each level of a recursion wraps the continuation that it was given.
    fn keeps_growing(&self, general: Func, shapes: &[Option<Shape>], caller: Func) -> bool {
        let earlier =
            self.functions.ancestry(Some(caller)).filter_map(|entry| match &entry.origin {
                Origin::Specialised(original, shapes) if *original == general => Some(shapes),
                _ => None,
            });
        let wraps = |(now, before): (&Option<Shape>, &Option<Shape>)| {
            now.zip(*before).is_some_and(|(now, before)| self.catalog.encloses(now, before))
        };
        let mut series = earlier.enumerate();
        series.any(|(count, earlier)| count >= NESTED || shapes.iter().zip(earlier).any(wraps))
    }

    /// The shape that the methods of `shape`, which `allocator` allocates, are specialised on.
    ///
    /// A method of `Next{A}` may allocate a `Next{B}`, whose method allocates a `Next{C}`, and so on
    /// for as long as the budget lasts. So all but the first few that come about in this way share
    /// the methods of plain `Next`.
    fn shape_for_methods(&mut self, shape: Shape, allocator: Option<Func>) -> Shape {
        let class = self.catalog.unrefined(shape);
        let is_sibling = |other: Shape| other != shape && self.catalog.unrefined(other) == class;
        let is_self_made = self.functions.ancestry(allocator).any(|entry| {
            matches!(&entry.origin, Origin::Specialised(_, shapes) if shapes[0].is_some_and(is_sibling))
        });
        let self_made = self.copies.self_made.entry(class).or_default();
        if is_self_made && matches!(self.stage, Stage::Local) {
            self_made.insert(shape);
        }
        if self_made.get_index_of(&shape).is_some_and(|index| index >= SELF_MADE) {
            class
        } else {
            shape
        }
    }

    /// The version of `method` for a receiver of `shape`, and its summary.
    pub(super) fn method_for(
        &mut self,
        method: Func,
        shape: Shape,
        caller: Func,
        is_kernel: bool,
    ) -> (Func, Option<Rc<Summary>>) {
        let mut args =
            vec![Argument::default(); self.functions.entries[method].signature.params.len()];
        args[0].shape = Some(shape);
        self.best_version(method, &args, caller, is_kernel)
    }
}

impl Bodies for Program<'_> {
    fn catalog(&self) -> &Catalog {
        self.catalog
    }

    fn body(&mut self, id: Func) -> Rc<Function> {
        Program::body(self, id)
    }

    fn method(
        &mut self,
        &NeededMethod { shape, selector, allocator, caller }: &NeededMethod,
    ) -> Func {
        let parent = self.functions.deeper(allocator, caller);
        let method = self.functions.table_entry(self.catalog, shape, selector, parent);
        if !self.options.optimise {
            return method;
        }
        let shape = self.shape_for_methods(shape, allocator);
        let (version, summary) = self.method_for(method, shape, allocator.unwrap_or(method), false);
        summary.and_then(|summary| summary.forwards_to()).unwrap_or(version)
    }
}
