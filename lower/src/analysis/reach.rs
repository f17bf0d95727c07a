//! Finds the functions that can run, by rapid type analysis (Bacon and Sweeney, 1996): a method is
//! needed once its shape is allocated and its selector called, both in code that can run.

use cranelift_entity::EntitySet;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::catalog::Catalog;
use crate::ssa::*;
use crate::world::{Contents, Object, Selector, Shape};

/// The shapes that are allocated and the selectors that are called, each with the function that
/// first did so. One table has those that are new in a unit and another those of all earlier units,
/// so that a unit's cost does not grow with their number.
#[derive(Default)]
pub struct Live {
    shapes: FxHashSet<Shape>,
    selectors: FxHashSet<Selector>,
    objects: FxHashSet<Object>,
    /// The allocated shapes that extend each owner of selectors.
    below: FxHashMap<Shape, Vec<(Shape, Option<Func>)>>,
    /// The called selectors that each shape introduces.
    introduced: FxHashMap<Shape, Vec<(Selector, Option<Func>)>>,
}

/// A method that has become needed.
pub struct NeededMethod {
    pub shape: Shape,
    pub selector: Selector,
    /// The functions that allocate the shape and call the selector, if they are of this unit.
    pub allocator: Option<Func>,
    pub caller: Option<Func>,
}

pub type Methods = IndexMap<(Shape, Selector), Func, FxBuildHasher>;

/// What a unit consists of.
#[derive(Default)]
pub struct Reached {
    /// In the order they were found.
    pub functions: Vec<Func>,
    pub methods: Methods,
    pub live: Live,
}

/// The source of the functions that [`reach`] visits.
pub trait Bodies {
    fn catalog(&self) -> &Catalog;
    fn body(&mut self, func: Func) -> std::rc::Rc<Function>;
    fn method(&mut self, need: &NeededMethod) -> Func;
}

/// Everything that `roots` need, given what `earlier` units made live.
pub fn reach(bodies: &mut impl Bodies, roots: &[Func], earlier: &Live) -> Reached {
    let mut reached = Reached::default();
    let mut seen = EntitySet::new();
    let mut needs = Vec::new();
    let mut visit = |functions: &mut Vec<Func>, func| {
        if seen.insert(func) {
            functions.push(func);
        }
    };
    roots.iter().for_each(|&root| visit(&mut reached.functions, root));
    let mut visited = 0;
    loop {
        // Methods wait until no direct callee is left, so that a program's start is optimised first.
        if let Some(&id) = reached.functions.get(visited) {
            visited += 1;
            let func = bodies.body(id);
            reached.live.scan(earlier, bodies.catalog(), id, &func, &mut needs);
            for (_, call) in func.calls() {
                if let Some(callee) = call.callee.func() {
                    visit(&mut reached.functions, callee);
                }
            }
        } else if needs.is_empty() {
            return reached;
        } else {
            for need in needs.drain(..) {
                let method = bodies.method(&need);
                reached.methods.insert((need.shape, need.selector), method);
                visit(&mut reached.functions, method);
            }
        }
    }
}

impl Live {
    /// The allocated shapes that a call of `selector` may have as its receiver.
    pub fn receivers(&self, catalog: &Catalog, selector: Selector) -> impl Iterator<Item = Shape> {
        self.below(catalog.world.selectors[selector].owner).map(|(shape, _)| shape)
    }

    /// Counts `selector` as called, by code that is not in sight.
    pub fn assume_called(&mut self, catalog: &Catalog, selector: Selector) {
        if self.selectors.insert(selector) {
            let owner = catalog.world.selectors[selector].owner;
            self.introduced.entry(owner).or_default().push((selector, None));
        }
    }

    /// Adds what a unit made live, without the ids of its functions, which mean nothing to the next.
    pub fn absorb(&mut self, unit: Live) {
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
        earlier: &Live,
        catalog: &Catalog,
        id: Func,
        func: &Function,
        needs: &mut Vec<NeededMethod>,
    ) {
        let (mut shapes, mut constants, mut taken) = (Vec::new(), Vec::new(), Vec::new());
        for data in func.values.values() {
            match data.op {
                Op::New(shape) => shapes.push(shape),
                Op::Const(constant) => constants.push(constant),
                Op::Method(selector) => taken.push(selector),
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
                needs.extend(called.map(|(selector, by)| NeededMethod {
                    shape,
                    selector,
                    allocator: Some(id),
                    caller: by,
                }));
            }
        }
        let called = func.calls().filter_map(|(_, call)| match call.callee {
            Callee::Virtual(selector) => Some(selector),
            _ => None,
        });
        for selector in called.chain(taken) {
            if !earlier.selectors.contains(&selector) && self.selectors.insert(selector) {
                let owner = catalog.world.selectors[selector].owner;
                self.introduced.entry(owner).or_default().push((selector, Some(id)));
                let allocated = earlier.below(owner).chain(self.below(owner));
                needs.extend(allocated.map(|(shape, by)| NeededMethod {
                    shape,
                    selector,
                    allocator: by,
                    caller: Some(id),
                }));
            }
        }
    }
}
