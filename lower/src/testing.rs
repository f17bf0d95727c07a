//! A program for SSA that is written by hand to refer to.

use ilx::{FunctionKind, Verified};

use crate::analysis::statics::Statics;
use crate::catalog::{Catalog, Instance};
use crate::options::Options;
use crate::pipeline;
use crate::program::{Program, Shared};
use crate::runner::{PassReport, Runner};
use crate::ssa::Func;

pub fn erased(text: &str) -> Verified {
    ilx_erase::erase(&ilx::parse("test.ilx", text).unwrap().verify().unwrap())
}

/// Optimises each plain `fn` of `module`, so that every shape, constant and selector that those
/// mention exists, and gives `test` the program and those functions.
pub fn with_program<T>(
    module: &str,
    options: &Options,
    test: impl FnOnce(&mut Program, &[Func]) -> T,
) -> T {
    let module = erased(module);
    let mut catalog = Catalog::new(module.clone(), options);
    let shared = Shared::new(Statics::default());
    let mut report = PassReport::default();
    let runner = Runner::new(&options.diagnostics, &mut report);
    let mut program = Program::new(&mut catalog, options, &shared, runner, pipeline::optimise);
    let mut functions = Vec::new();
    for id in module.function_ids().filter(|&id| module[id].kind == FunctionKind::Plain) {
        let instance = Instance { id, type_args: [].into() };
        let func = program.functions.instance(program.catalog, instance, None);
        program.body(func);
        functions.push(func);
    }
    test(&mut program, &functions)
}
