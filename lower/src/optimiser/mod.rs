//! Drives the passes over a unit.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;

use crate::Options;
use crate::catalog::Catalog;
use crate::functions::Functions;
use crate::reach::{Met, Need, Reached, Supplier, reach};
use crate::ssa::*;
use crate::world::Root;

pub struct Statics;
impl Statics {
    pub fn new(_: &Catalog, _: &Options, _: &[Root]) -> Statics {
        Statics
    }
}

pub struct Optimiser<'a> {
    pub catalog: &'a mut Catalog,
    pub functions: Functions,
    options: &'a Options,
    bodies: SecondaryMap<Func, Option<Rc<Function>>>,
}

impl<'a> Optimiser<'a> {
    pub fn new(catalog: &'a mut Catalog, options: &'a Options, _: &'a Statics) -> Self {
        Optimiser { catalog, options, functions: Functions::default(), bodies: SecondaryMap::new() }
    }

    pub fn finish(mut self, roots: &[Func], met: &Met) -> (Reached, Vec<Function>) {
        let reached = reach(&mut self, roots, met.clone());
        let bodies = reached
            .functions
            .iter()
            .map(|&f| Rc::unwrap_or_clone(self.bodies[f].take().unwrap()))
            .collect();
        (reached, bodies)
    }
}

impl Supplier for Optimiser<'_> {
    fn catalog(&self) -> &Catalog {
        self.catalog
    }

    fn body(&mut self, id: Func) -> Rc<Function> {
        let mut func = crate::build::build(self.catalog, &mut self.functions, id);
        crate::passes::tidy::tidy(&mut func);
        if self.options.verify {
            let signatures = |callee| match callee {
                Callee::Direct(f) => Some((
                    self.functions.entries[f].signature.params.clone(),
                    self.functions.entries[f].signature.results.clone(),
                )),
                _ => None,
            };
            verify(&func, &self.catalog.world, &signatures).unwrap();
        }
        self.bodies[id].insert(Rc::new(func)).clone()
    }

    fn method(&mut self, need: &Need) -> Func {
        let parent = self.functions.deeper(need.askers[0], need.askers[1]);
        self.functions.method(self.catalog, need.shape, need.selector, parent)
    }
}
