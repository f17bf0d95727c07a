//! Shows what one pass does to one small function.

use ilx::FunctionKind;

use super::{FINISH, Pass, RESHAPE, SIMPLIFY, WHOLE};
use crate::catalog::{Catalog, Instance};
use crate::optimiser::{Optimiser, Statics};
use crate::ssa::{Func, Function};
use crate::world::Root;
use crate::{Lowerer, Options};

/// Builds `fn f` of the module `text` and runs the passes named in `first`. Then lists `f` before
/// and after `change`.
pub fn before_and_after_with(
    text: &str,
    first: &[&str],
    change: impl FnOnce(&mut Optimiser, Func, &mut Function),
) -> String {
    let module = ilx_erase::erase(&ilx::parse("test.ilx", text).unwrap().verify().unwrap());
    let instance = Instance { id: module.function_named("f").unwrap(), type_args: [].into() };
    let (options, statics) = (Options { verify: true, ..Options::default() }, Statics::default());
    let mut catalog = Catalog::new(module, &options);
    let earlier = Default::default();
    let mut optimiser = Optimiser::new(&mut catalog, &options, &statics, &earlier);
    let id = optimiser.functions.instance(optimiser.catalog, instance, None);
    let mut func = optimiser.begin(id);
    run(&mut optimiser, first, id, &mut func);
    let before = optimiser.listing(&func);
    change(&mut optimiser, id, &mut func);
    format!("{before}\nbecomes\n\n{}", optimiser.listing(&func))
}

/// As [`before_and_after_with`], for the passes named in `then`.
pub fn before_and_after(text: &str, first: &[&str], then: &[&str]) -> String {
    before_and_after_with(text, first, |optimiser, id, func| run(optimiser, then, id, func))
}

/// Lists `fn f` as it is lowered for an open world, and for one where nothing else can happen.
pub fn open_and_closed(text: &str) -> String {
    let module = ilx_erase::erase(&ilx::parse("test.ilx", text).unwrap().verify().unwrap());
    let functions = module.function_ids().filter(|&id| module[id].kind == FunctionKind::Plain);
    let roots: Vec<Root> = functions.map(|id| Root::Function(id, [].into())).collect();
    let listings = [true, false].map(|open_world| {
        let options = Options { verify: true, open_world, ..Options::default() };
        let mut lowerer = Lowerer::new(module.clone(), options);
        let mut unit = lowerer.lower(&roots).unwrap();
        unit.functions.retain(|(_, func)| &*func.name == "f");
        unit.methods.clear();
        lowerer.display(&unit)
    });
    listings.join("\nbecomes\n\n")
}

pub fn run(optimiser: &mut Optimiser, names: &[&str], id: Func, func: &mut Function) {
    for name in names {
        let mut passes = [SIMPLIFY, RESHAPE, WHOLE, FINISH].into_iter().flatten();
        let pass: &Pass = passes.find(|pass| pass.name == *name).expect("there is such a pass");
        optimiser.run(std::slice::from_ref(pass), id, func);
    }
}
