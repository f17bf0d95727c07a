//! Finds the functions that can run, by rapid type analysis (Bacon and Sweeney, 1996): a method is
//! needed once its shape is allocated and its selector called, both in code that can run.

use cranelift_entity::EntitySet;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::catalog::Catalog;
use crate::ssa::*;
use crate::world::{Contents, Object, Selector, Shape};

/// The shapes and selectors that one unit is the first to meet, each with the function where it
/// was met; or those of all earlier units. They are kept apart so that a unit's cost is its own.
#[derive(Default)]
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

/// Everything that `roots` need, given what `earlier` units met.
pub fn reach(supplier: &mut impl Supplier, roots: &[Func], earlier: &Met) -> Reached {
    let mut reached = Reached::default();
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
            reached.met.scan(earlier, supplier.catalog(), id, &func, &mut needs);
            for (_, call) in func.calls() {
                if let Some(callee) = call.callee.func() {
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
    pub fn receivers(&self, catalog: &Catalog, selector: Selector) -> impl Iterator<Item = Shape> {
        self.below(catalog.world.selectors[selector].owner).map(|(shape, _)| shape)
    }

    /// Adds what a unit met, without the ids of its functions, which mean nothing to the next.
    pub fn absorb(&mut self, unit: Met) {
        self.shapes.extend(unit.shapes);
        self.selectors.extend(unit.selectors);
        self.objects.extend(unit.objects);
        for (owner, shapes) in unit.below {
            self.below.entry(owner).or_default().extend(shapes.iter().map(|it| (it.0, None)));
        }
        for (owner, called) in unit.introduced {
            self.introduced.entry(owner).or_default().extend(called.iter().map(|it| (it.0, None)));
        }
    }

    fn below(&self, owner: Shape) -> impl Iterator<Item = (Shape, Option<Func>)> {
        self.below.get(&owner).into_iter().flatten().copied()
    }

    fn introduced(&self, owner: Shape) -> impl Iterator<Item = (Selector, Option<Func>)> {
        self.introduced.get(&owner).into_iter().flatten().copied()
    }

    fn scan(
        &mut self,
        earlier: &Met,
        catalog: &Catalog,
        id: Func,
        func: &Function,
        needs: &mut Vec<Need>,
    ) {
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
                && !earlier.objects.contains(&object)
                && self.objects.insert(object)
            {
                shapes.push(catalog.world.objects[object].shape);
                if let Contents::Slots(slots) = &catalog.world.objects[object].contents {
                    constants.extend(slots);
                }
            }
        }
        for shape in shapes {
            if !catalog.info(shape).has_code
                || earlier.shapes.contains(&shape)
                || !self.shapes.insert(shape)
            {
                continue;
            }
            for above in catalog.selector_owners(shape) {
                self.below.entry(above).or_default().push((shape, Some(id)));
                let called = earlier.introduced(above).chain(self.introduced(above));
                needs.extend(called.map(|(selector, by)| Need {
                    shape,
                    selector,
                    askers: [Some(id), by],
                }));
            }
        }
        for (_, call) in func.calls() {
            if let Callee::Virtual(selector) = call.callee
                && !earlier.selectors.contains(&selector)
                && self.selectors.insert(selector)
            {
                let owner = catalog.world.selectors[selector].owner;
                self.introduced.entry(owner).or_default().push((selector, Some(id)));
                let allocated = earlier.below(owner).chain(self.below(owner));
                needs.extend(allocated.map(|(shape, by)| Need {
                    shape,
                    selector,
                    askers: [by, Some(id)],
                }));
            }
        }
    }
}
