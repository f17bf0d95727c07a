//! The functions of the unit being lowered, each named by how it comes about.
//!
//! Asking for a function only gives it an id; its body is built when somebody needs it.

mod reuse;

use cranelift_entity::PrimaryMap;
use ilx::{Dispatch, FunctionKind, Name, Role, StaticId, Type};
use rustc_hash::FxHashMap;

pub use self::reuse::HeavyInstances;
use crate::budgets::instances as budget;
use crate::catalog::{Catalog, Instance, SelectorKey, ShapeKey, Signature};
use crate::ssa::{Callee, Func, Function, Ty};
use crate::world::{Lazy, Position, Selector, Shape};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// ILX code, or an import, at given type arguments.
    Instance(Instance),
    /// Has an instance compiled, if it has not been, and calls it.
    Stub(Lazy),
    /// `ceq` on a boxed struct.
    Equal(Type),
    /// `newobj` of a class.
    New(Type),
    /// Applies a function value of this type to this many values.
    Apply(Type, u32),
    /// Reads a static, for the host.
    Load(StaticId),
    /// Writes a static, for the host.
    Store(StaticId),
    /// Calls a function without its first argument: the method of an `fnptr`.
    Pointer(Func),
    /// Calls a method in its role for the runtime, which passes a value of this type as one word.
    Adapter(Role, Func, Type),
    /// A copy for arguments of these shapes.
    Specialised(Func, Box<[Option<Shape>]>),
    /// Calls a function, then this method of its result with further arguments. A null result traps
    /// at this position.
    Applied(Func, Selector, Position),
    /// The optimiser made it from another, and keeps its body.
    Derived(u32),
}

/// A function without its body.
pub struct Declaration {
    pub origin: Origin,
    pub name: Name,
    pub signature: Signature,
    /// The function whose code first asked for it.
    pub parent: Option<Func>,
    /// How often, along its parents, a function asked for itself at a deeper type.
    expansions: u32,
    /// Whether it is the last of those itself.
    expands: bool,
    /// Its size once optimised, with that of each function that it calls.
    pub weight: usize,
    /// Whether later units should [`reuse`] it.
    pub is_heavy: bool,
    /// Whether most callers would inline it, once it has been optimised.
    pub is_small: Option<bool>,
}

impl Declaration {
    fn new(origin: Origin, name: Name, signature: Signature) -> Declaration {
        Declaration {
            origin,
            name,
            signature,
            parent: None,
            expansions: 0,
            expands: false,
            weight: 0,
            is_heavy: false,
            is_small: None,
        }
    }
}

#[derive(Default)]
pub struct Functions {
    pub entries: PrimaryMap<Func, Declaration>,
    ids: FxHashMap<Origin, Func>,
    expanded: usize,
    speculated: usize,
    /// How often a function has gone a second level into polymorphic recursion through a generic
    /// virtual method.
    branches: usize,
    /// Whether the unit is compiled on first use.
    pub is_lazy: bool,
    /// Those of the earlier units.
    pub heavy: HeavyInstances,
}

impl Functions {
    pub fn get(&self, origin: &Origin) -> Option<Func> {
        self.ids.get(origin).copied()
    }

    pub fn request(&mut self, catalog: &mut Catalog, origin: Origin, parent: Option<Func>) -> Func {
        if let Some(func) = self.get(&origin) {
            return func;
        }
        let (name, signature) = self.describe(catalog, &origin);
        let expansions = parent.map_or(0, |parent| self.entries[parent].expansions);
        let func = self.entries.push(Declaration {
            parent,
            expansions,
            ..Declaration::new(origin.clone(), name, signature)
        });
        self.ids.insert(origin, func);
        func
    }

    /// A new function that the optimiser gives a body.
    pub fn derive(&mut self, from: Func, signature: Signature) -> Func {
        let origin = Origin::Derived(self.entries.len() as u32);
        let name = self.entries[from].name.clone();
        self.entries
            .push(Declaration { parent: Some(from), ..Declaration::new(origin, name, signature) })
    }

    /// A function whose body a test writes by hand.
    #[cfg(test)]
    pub fn declare(&mut self, name: &str, signature: Signature) -> Func {
        self.entries.push(Declaration::new(Origin::Equal(Type::UNIT), name.into(), signature))
    }

    /// The function to call for `instance`: its case, if it is a generic with one for this type;
    /// and a stub, if instantiating ahead might never end, or another unit is to have its code.
    pub fn instance(
        &mut self,
        catalog: &mut Catalog,
        instance: Instance,
        parent: Option<Func>,
    ) -> Func {
        let instance = catalog.choose_case(instance);
        let origin = Origin::Instance(instance.clone());
        if let Some(func) = self.get(&origin) {
            return func;
        }
        if self.heavy.is_left_out(&instance, self.is_lazy) {
            return self.stub(catalog, instance, parent);
        }
        let depth = |of: &Instance| of.type_args.iter().map(|&ty| catalog.types.depth(ty)).max();
        let mut is_dispatched = is_generic_virtual(catalog, &instance);
        let earlier = self.ancestry(parent).find_map(|entry| {
            let Origin::Instance(earlier) = &entry.origin else { return None };
            is_dispatched |= is_generic_virtual(catalog, earlier);
            (earlier.id == instance.id).then_some((earlier, entry.expands))
        });
        // The prelude's functions are asked for at all manner of types, and never drive the growth.
        let expands = earlier.is_some_and(|(earlier, _)| depth(earlier) < depth(&instance))
            && !catalog.module.is_prelude_function(instance.id);
        let branches = expands && is_dispatched && earlier.is_some_and(|(_, did_so)| did_so);
        self.branches += usize::from(branches);
        let expansions =
            parent.map_or(0, |parent| self.entries[parent].expansions) + u32::from(expands);
        // Growth round a cycle too long for the ancestry to show is stopped by its sheer amount.
        let most = if self.is_lazy {
            budget::PER_LAZY_UNIT
        } else {
            budget::PER_UNIT + budget::PER_FUNCTION * catalog.module.function_count()
        };
        let is_far = expansions > budget::RECURSION_DEPTH
            || self.expanded >= budget::RECURSIVE
            || is_dispatched && self.waits_for_calls();
        if expands && is_far || self.entries.len() > most && !instance.type_args.is_empty() {
            return self.stub(catalog, instance, parent);
        }
        self.expanded += usize::from(expands);
        let func = self.request(catalog, origin, parent);
        self.entries[func].expansions = expansions;
        self.entries[func].expands = expands;
        func
    }

    /// Whether what generic virtual methods might need is left until a call does need it.
    fn waits_for_calls(&self) -> bool {
        self.is_lazy || self.branches > budget::BRANCHES
    }

    /// Records what the first stage has made of `func`, whose callees came before it.
    pub fn weigh(&mut self, func: Func, body: &Function, takes_closure: bool) {
        let weights = body.calls().map(|(_, call)| match call.callee {
            Callee::Direct(callee) | Callee::Guarded(callee) => self.entries[callee].weight,
            _ => 0,
        });
        let weight = weights.fold(body.size(), usize::saturating_add);
        self.entries[func].weight = weight;
        self.entries[func].is_heavy = weight > budget::HEAVY && !takes_closure;
    }

    fn stub(&mut self, catalog: &mut Catalog, instance: Instance, parent: Option<Func>) -> Func {
        let lazy = catalog.lazy_id(instance);
        self.request(catalog, Origin::Stub(lazy), parent)
    }

    /// What the table of `shape` holds for `selector`. Any `Specialize` may be called at any type
    /// that one is, and few are, so past a budget these are stubs.
    pub fn table_entry(
        &mut self,
        catalog: &mut Catalog,
        shape: Shape,
        selector: Selector,
        parent: Option<Func>,
    ) -> Func {
        if catalog.is_generic_method(selector) {
            let instance = catalog.implementation(shape, selector);
            if self.get(&Origin::Instance(instance.clone())).is_none() {
                let most = budget::SPECULATIVE + catalog.module.function_ids().len();
                if self.waits_for_calls() || self.speculated >= most {
                    return self.stub(catalog, instance, parent);
                }
                self.speculated += 1;
            }
        }
        self.method(catalog, shape, selector, parent)
    }

    /// The function that `selector` runs on an object of `shape`.
    pub fn method(
        &mut self,
        catalog: &mut Catalog,
        shape: Shape,
        selector: Selector,
        parent: Option<Func>,
    ) -> Func {
        if let &SelectorKey::Apply(ty, count) = catalog.selector_key(selector) {
            return self.request(catalog, Origin::Apply(ty, count), parent);
        }
        let instance = catalog.implementation(shape, selector);
        let func = self.instance(catalog, instance, parent);
        if let Some((role, passed)) = catalog.adapted(selector) {
            return self.request(catalog, Origin::Adapter(role, func, passed), parent);
        }
        match catalog.info(shape).key {
            ShapeKey::Function(..) => self.request(catalog, Origin::Pointer(func), parent),
            _ => func,
        }
    }

    /// Of two functions, the one that is further into polymorphic recursion, or else the later.
    pub fn deeper(&self, a: Option<Func>, b: Option<Func>) -> Option<Func> {
        a.into_iter().chain(b).max_by_key(|&func| (self.entries[func].expansions, func))
    }

    /// `func`, the function that asked for it, and so on. A copy counts as its original too.
    pub fn ancestry(&self, func: Option<Func>) -> impl Iterator<Item = &Declaration> {
        let entry = |func: Func| &self.entries[func];
        let parents = std::iter::successors(func.map(entry), move |child| child.parent.map(entry));
        parents.take(budget::ANCESTRY).flat_map(move |copy| {
            std::iter::successors(Some(copy), move |copy| match copy.origin {
                Origin::Specialised(original, _) | Origin::Applied(original, ..) => {
                    Some(entry(original))
                }
                _ => None,
            })
        })
    }

    /// How often arity was raised on the way to `func`, through its copies and workers too.
    pub fn raisings(&self, func: Func) -> usize {
        let sources = std::iter::successors(Some(&self.entries[func]), |made| match made.origin {
            Origin::Applied(from, ..) | Origin::Specialised(from, _) => Some(&self.entries[from]),
            Origin::Derived(_) => made.parent.map(|from| &self.entries[from]),
            _ => None,
        });
        sources
            .filter(|made| matches!(made.origin, Origin::Applied(..) | Origin::Apply(..)))
            .count()
    }

    /// Whether `func` applies a function value step by step, for a receiver of any shape.
    pub fn is_apply(&self, func: Func) -> bool {
        matches!(self.entries[func].origin, Origin::Apply(..))
    }

    fn describe(&self, catalog: &mut Catalog, origin: &Origin) -> (Name, Signature) {
        match *origin {
            Origin::Instance(ref instance) => {
                (catalog.source_name(instance.id), catalog.signature(instance))
            }
            Origin::Stub(lazy) => {
                let instance = catalog.lazy[lazy].clone();
                (
                    format!("{}.stub", catalog.source_name(instance.id)).into(),
                    catalog.signature(&instance),
                )
            }
            Origin::Equal(_) => {
                let (params, results) = ([Ty::Ref; 2][..].into(), [Ty::BOOL][..].into());
                ("ceq".into(), Signature { params, results })
            }
            Origin::New(class) => {
                let fields = catalog.module.fields(&mut catalog.types, class);
                let fields: Vec<Type> = fields.into_iter().map(|(_, ty)| ty).collect();
                let params = catalog.slots_of_all(&fields);
                ("newobj".into(), Signature { params, results: [Ty::Ref][..].into() })
            }
            Origin::Apply(ty, count) => ("apply".into(), catalog.apply_signature(ty, count)),
            Origin::Load(id) | Origin::Store(id) => {
                let mut signature = Signature::default();
                let is_load = matches!(origin, Origin::Load(_));
                let side = if is_load { &mut signature.results } else { &mut signature.params };
                *side = catalog.slots(catalog.module[id].ty);
                (catalog.module[id].name.clone(), signature)
            }
            Origin::Pointer(func) => {
                let mut signature = self.entries[func].signature.clone();
                signature.params.insert(0, Ty::Ref);
                (self.entries[func].name.clone(), signature)
            }
            Origin::Adapter(role, method, passed) => {
                let Declaration { name, signature, .. } = &self.entries[method];
                (name.clone(), catalog.adapter_signature(role, passed, signature.results.clone()))
            }
            Origin::Specialised(func, _) => {
                (self.entries[func].name.clone(), self.entries[func].signature.clone())
            }
            Origin::Applied(func, selector, _) => {
                let selector = &catalog.world.selectors[selector];
                let mut params = self.entries[func].signature.params.clone();
                params.extend_from_slice(&selector.params[1..]);
                let name = format!("{}.applied", self.entries[func].name).into();
                (name, Signature { params, results: selector.results.clone() })
            }
            Origin::Derived(_) => unreachable!("`derive` makes these"),
        }
    }
}

fn is_generic_virtual(catalog: &Catalog, instance: &Instance) -> bool {
    let function = &catalog.module[instance.id];
    matches!(function.kind, FunctionKind::Method { dispatch, .. } if dispatch != Dispatch::Direct)
        && !function.generics.is_empty()
}
