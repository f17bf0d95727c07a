//! Chooses the version of a function that a call gets, and whether to inline it.
//!
//! Every kind of growth here has a budget, so compile time stays near linear. A device has no
//! calls to spare, so there only recursion stops the growth.

use std::rc::Rc;

use super::{Optimiser, Template};
use crate::functions::Origin;
use crate::ssa::Func;
use crate::world::{Selector, Shape};

/// Sizes up to which a function is inlined: whatever the budget; anywhere; if that may save
/// allocating its result; if that may save allocating an argument; if nothing else calls it.
const TINY: usize = 8;
const SMALL: usize = 24;
const MAKER: usize = 80;
const CONSUMER: usize = 160;
const SINGLE_USE: usize = 300;
/// What each constant argument adds to those.
const PER_CONSTANT: usize = 6;
/// How much code one function may get from inlining another again and again.
const MAX_REPEATED: usize = 300;
/// The largest function that is copied for the shapes of its arguments.
const MAX_SPECIALISED: usize = 1500;
/// How many copies of one function may each have asked for the next.
const MAX_NESTED_COPIES: usize = 10;
/// How many refinements that come of a class's own methods get methods of their own.
const MAX_BRED: usize = 2;

/// What a call site knows of one argument.
#[derive(Clone, Copy, Default)]
pub struct Argument {
    pub shape: Option<Shape>,
    pub is_constant: bool,
    /// Whether the caller allocates it.
    pub is_fresh: bool,
}

impl Optimiser<'_> {
    pub fn method(&mut self, shape: Shape, selector: Selector, caller: Func) -> Func {
        self.functions.method(self.catalog, shape, selector, Some(caller))
    }

    /// The function to call in place of `func`, with its template unless that is being made.
    pub fn best_version(
        &mut self,
        func: Func,
        args: &[Argument],
        caller: Func,
    ) -> (Func, Option<Rc<Template>>) {
        let is_callable =
            |arg: &Argument| arg.shape.filter(|&shape| self.catalog.info(shape).has_code);
        let mut shapes: Box<[Option<Shape>]> = args.iter().map(is_callable).collect();
        if shapes.iter().all(Option::is_none) {
            return (func, self.template(func));
        }
        let mut general = func;
        if let Origin::Specialised(original, earlier) = &self.functions.entries[func].origin {
            general = *original;
            for (shape, &earlier) in shapes.iter_mut().zip(earlier) {
                let weight =
                    |shape: Option<Shape>| shape.map(|shape| self.catalog.info(shape).weight);
                *shape = if weight(*shape) > weight(earlier) { *shape } else { earlier };
            }
        }
        let is_kernel = self.is_kernel();
        let is_worth_copying = |template: &Rc<Template>| {
            let is_trivial = template.size <= TINY && template.is_leaf;
            !is_trivial && (template.size <= MAX_SPECIALISED || is_kernel)
        };
        // A closure that is known while its callee is in progress was made by the recursion.
        let Some(template) = self.first_template(general).filter(is_worth_copying) else {
            return (func, self.template(func));
        };
        for (index, shape) in shapes.iter_mut().enumerate() {
            let assumed = template.body.values[template.body.params()[index]].shape;
            shape.take_if(|shape| !template.wants_shape[index] || Some(*shape) == assumed);
        }
        let origin = Origin::Specialised(general, shapes.clone());
        let version = match self.functions.get(&origin) {
            Some(existing) => existing,
            None if shapes.iter().all(Option::is_none) => func,
            None if !self.may_copy() || self.keeps_growing(general, &shapes, caller) => func,
            None => self.functions.request(self.catalog, origin, Some(caller)),
        };
        (version, self.template(version))
    }

    /// Whether a copy of `general` for `shapes` looks like one more of an endless series, as when
    /// each level of a recursion wraps the continuation that it was given.
    fn keeps_growing(&self, general: Func, shapes: &[Option<Shape>], caller: Func) -> bool {
        let earlier =
            self.functions.lineage(Some(caller)).filter_map(|entry| match &entry.origin {
                Origin::Specialised(original, shapes) if *original == general => Some(shapes),
                _ => None,
            });
        earlier.enumerate().any(|(count, earlier)| {
            let wraps = |pair: (&Option<Shape>, &Option<Shape>)| {
                pair.0.zip(*pair.1).is_some_and(|(now, before)| self.catalog.encloses(now, before))
            };
            count >= MAX_NESTED_COPIES || shapes.iter().zip(earlier).any(wraps)
        })
    }

    /// What the methods of `shape`, which `maker` allocates, are specialised on. A class whose
    /// refinements breed may have ever more of them, so all but the first few share its own code.
    pub(super) fn shape_for_methods(&mut self, shape: Shape, maker: Option<Func>) -> Shape {
        let class = self.catalog.unrefined(shape);
        let is_kin = |other: Shape| other != shape && self.catalog.unrefined(other) == class;
        let is_bred = self.functions.lineage(maker).any(|entry| {
            matches!(&entry.origin, Origin::Specialised(_, shapes) if shapes[0].is_some_and(is_kin))
        });
        let bred = self.bred.entry(class).or_default();
        bred.extend((is_bred && self.census.is_none()).then_some(shape));
        if bred.get_index_of(&shape).is_some_and(|index| index >= MAX_BRED) { class } else { shape }
    }

    /// The function for an [`Origin::Applied`], if it is worth having.
    pub fn applied(&mut self, origin: Origin, caller: Func) -> Option<Func> {
        let Origin::Applied(maker, ..) = origin else {
            unreachable!("the origin is an application")
        };
        self.functions.get(&origin).or_else(|| {
            let is_useful = match self.finished(maker) {
                Some(template) => {
                    template.returns_fresh && template.size <= MAX_SPECIALISED
                        || template.tail_calls_maker
                }
                None => true,
            };
            let has_room = self.functions.entries[maker].signature.params.len() < 16;
            (is_useful && has_room && self.may_copy())
                .then(|| self.functions.request(self.catalog, origin, Some(caller)))
        })
    }

    /// Charges the caller's budget if the answer is yes.
    pub fn should_inline(
        &mut self,
        func: Func,
        template: &Template,
        args: &[Argument],
        caller: Func,
    ) -> bool {
        if template.calls_itself || func == caller {
            return false;
        }
        let is_only_call = self.census.as_ref().is_some_and(|census| census.is_called_once(func));
        let limit = match () {
            _ if self.is_kernel() => usize::MAX,
            _ if !template.returns => TINY / 2,
            _ if is_only_call && !template.has_loop => SINGLE_USE,
            _ if args
                .iter()
                .zip(&template.wants_shape)
                .any(|(arg, &wants)| arg.is_fresh && wants) =>
            {
                CONSUMER
            }
            _ if template.returns_fresh => MAKER,
            _ => SMALL + PER_CONSTANT * args.iter().filter(|arg| arg.is_constant).count(),
        };
        let job = self.jobs.last_mut().expect("a function is being optimised");
        let is_free = template.size <= TINY && template.is_leaf;
        let spent = job.inlined.entry(func).or_default();
        let is_overused = *spent > MAX_REPEATED && !template.returns_fresh && !job.is_kernel;
        let fits = is_free || template.size <= limit.min(job.room) && !is_overused;
        if fits && !is_free {
            *spent += template.size;
            job.room = job.room.saturating_sub(template.size.max(1));
        }
        fits
    }
}
