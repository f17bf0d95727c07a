//! Decides where a closure that was unboxed at a merge may be built again for a call.
//!
//! The copy is not the object that the program made, and a value must always be `ceq` to itself. So
//! the method must not let its receiver escape, unless the program compares no objects at all,
//! and gives none to a host that could.

use super::Job;
use crate::passes::Webs;
use crate::ssa::Function;
use crate::world::{Selector, Shape};

pub fn unbox_merges(job: &mut Job, func: &mut Function) -> bool {
    let mut webs = Webs::find(job.program.catalog, func, job.is_kernel());
    webs.retain(|shape, selector| may_rebuild(job, shape, selector));
    webs.unbox(job.program.catalog, func)
}

fn may_rebuild(job: &mut Job, shape: Shape, selector: Selector) -> bool {
    let is_kernel = job.is_kernel();
    let program = &mut *job.program;
    let catalog = &mut *program.catalog;
    // A slot that the cases of a union share may bring any shape to a call that never gets it.
    let is_receiver = catalog.extends(shape, catalog.world.selectors[selector].owner);
    let compares_objects =
        || program.options.open_world || catalog.is_slice || catalog.module.compares_objects();
    if !is_receiver || !program.shared.compares_objects.get_or_init(compares_objects) {
        return true;
    }
    let method = program.functions.method(catalog, shape, selector, Some(job.id));
    let (_, summary) = program.method_for(method, shape, job.id, is_kernel);
    summary.is_some_and(|summary| !summary.escapes[0])
}
