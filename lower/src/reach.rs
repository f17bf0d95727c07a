//! Finds the functions that can run, by rapid type analysis (Bacon and Sweeney, 1996): a method is
//! needed once its shape is allocated and its selector called, both in code that can run.

use cranelift_entity::EntitySet;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::catalog::Catalog;
use crate::ssa::*;
use crate::world::{Contents, Object, Selector, Shape};

/// The shapes and selectors met so far, each with the function of this unit where it first was.
#[derive(Clone, Default)]
pub struct Met {
    shapes: FxHashSet<Shape>,
    selectors: FxHashSet<Selector>,
    objects: FxHashSet<Object>,
    /// The allocated shapes that extend each owner of selectors.
    below: FxHashMap<Shape, Vec<(Shape, Option<Func>)>>,
    /// The called selectors that each shape introduces.
    introduced: FxHashMap<Shape, Vec<(Selector, Option<Func>)>>,
}

/// A method that has become needed, with the functions that allocate and call.
pub struct Need {
    pub shape: Shape,
    pub selector: Selector,
    pub askers: [Option<Func>; 2],
}

pub type Methods = IndexMap<(Shape, Selector), Func, FxBuildHasher>;

/// What a unit consists of.
#[derive(Default)]
pub struct Reached {
    /// In the order they were found.
    pub functions: Vec<Func>,
    pub methods: Methods,
    pub met: Met,
}

/// The source of the functions that [`reach`] visits.
pub trait Supplier {
    fn catalog(&self) -> &Catalog;
    fn body(&mut self, func: Func) -> std::rc::Rc<Function>;
    fn method(&mut self, need: &Need) -> Func;
}

/// Everything that `roots` need, given what earlier units `met`.
pub fn reach(supplier: &mut impl Supplier, roots: &[Func], met: Met) -> Reached {
    let mut reached = Reached { met, ..Reached::default() };
    let (mut seen, mut needs) = (EntitySet::new(), Vec::new());
    let mut visit =
        |functions: &mut Vec<Func>, func| functions.extend(seen.insert(func).then_some(func));
    roots.iter().for_each(|&root| visit(&mut reached.functions, root));
    let mut visited = 0;
    loop {
        // Methods wait until no direct callee is left, so that a program's start is optimised first.
        if let Some(&id) = reached.functions.get(visited) {
            visited += 1;
            let func = supplier.body(id);
            reached.met.scan(supplier.catalog(), id, &func, &mut needs);
            for (_, call) in func.calls() {
                if let Callee::Direct(callee) = call.callee {
                    visit(&mut reached.functions, callee);
                }
            }
        } else if needs.is_empty() {
            return reached;
        } else {
            for need in needs.drain(..) {
                let method = supplier.method(&need);
                reached.methods.insert((need.shape, need.selector), method);
                visit(&mut reached.functions, method);
            }
        }
    }
}

impl Met {
    /// The allocated shapes that a call of `selector` may have as its receiver.
    pub fn receivers(
        &self,
        catalog: &Catalog,
        selector: Selector,
    ) -> impl ExactSizeIterator<Item = Shape> {
        let below = self.below.get(&catalog.world.selectors[selector].owner);
        below.map_or(&[][..], Vec::as_slice).iter().map(|&(shape, _)| shape)
    }

    /// Drops the ids of this unit's functions, which mean nothing to the next.
    pub fn forget_functions(&mut self) {
        self.below.values_mut().flatten().for_each(|(_, asker)| *asker = None);
        self.introduced.values_mut().flatten().for_each(|(_, asker)| *asker = None);
    }

    fn scan(&mut self, catalog: &Catalog, id: Func, func: &Function, needs: &mut Vec<Need>) {
        let (mut shapes, mut constants) = (Vec::new(), Vec::new());
        for data in func.values.values() {
            match data.op {
                Op::New(shape) => shapes.push(shape),
                Op::Const(constant) => constants.push(constant),
                _ => {}
            }
        }
        while let Some(constant) = constants.pop() {
            if let Const::Object(object) = constant
                && self.objects.insert(object)
            {
                shapes.push(catalog.world.objects[object].shape);
                if let Contents::Slots(slots) = &catalog.world.objects[object].contents {
                    constants.extend(slots);
                }
            }
        }
        for shape in shapes {
            if !catalog.info(shape).has_code || !self.shapes.insert(shape) {
                continue;
            }
            for above in catalog.selector_owners(shape) {
                self.below.entry(above).or_default().push((shape, Some(id)));
                let called = self.introduced.get(&above).into_iter().flatten();
                needs.extend(called.map(|&(selector, by)| Need {
                    shape,
                    selector,
                    askers: [Some(id), by],
                }));
            }
        }
        for (_, call) in func.calls() {
            if let Callee::Virtual(selector) = call.callee
                && self.selectors.insert(selector)
            {
                let owner = catalog.world.selectors[selector].owner;
                self.introduced.entry(owner).or_default().push((selector, Some(id)));
                let allocated = self.below.get(&owner).into_iter().flatten();
                needs.extend(allocated.map(|&(shape, by)| Need {
                    shape,
                    selector,
                    askers: [by, Some(id)],
                }));
            }
        }
    }
}
