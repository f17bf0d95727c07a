//! Writes a kernel as C: its frame here, and its blocks, arithmetic and memory beside this.

mod arithmetic;
mod block;
mod memory;
mod quirks;
mod structs;
mod traps;

use cranelift_entity::SecondaryMap;
use ilx::{CompareOp, Scalar, Space, Type};
use ilx_lower::ssa::{Callee, Op, Ty, Value};
use rustc_hash::FxHashMap;

use self::structs::Structs;
use self::traps::Traps;
use super::analysis::{Facts, Kind, context_bytes};
use super::c::{self, Expr, Names, Stmt, Var, Variable, Variables};
use super::refuse::c_function;
use super::{Kernel, structure};
use crate::signature::{Parameter, Passing};
use crate::source::{Driver, Needs};
use crate::{Error, Layout, Source};

/// A buffer is a pointer and a length, so a value may be several things in C.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Facet {
    /// A scalar, or the length of a buffer.
    Number,
    /// The address of a buffer, if it is of this kind.
    Pointer(Kind),
}

struct Emitter<'a> {
    kernel: &'a Kernel<'a>,
    facts: &'a Facts,
    layouts: &'a FxHashMap<Type, Layout>,
    /// The driver that this text is for, and those that need a text of their own.
    driver: Option<Driver>,
    faulty: Vec<Driver>,
    names: Names,
    vars: Variables,
    /// The variable, or the expression as cheap as one, for each value that is computed.
    known: FxHashMap<(Value, Facet), Expr>,
    /// Values of this block that wait to be written where they are used, oldest first.
    waiting: Vec<(Value, Expr)>,
    structs: Structs,
    traps: Traps,
    needs: Needs,
    masked_dimensions: usize,
    /// The functions and tables that come before the kernel.
    helpers: Vec<String>,
    /// The arrays that the kernel declares, and the lines that zero those of the group.
    arrays: Vec<Stmt>,
    group_setup: Vec<Stmt>,
}

pub fn kernel(
    kernel: &Kernel,
    facts: &Facts,
    layouts: &FxHashMap<Type, Layout>,
    params: &[Parameter],
) -> Result<Source, Error> {
    let write = |driver| write(Emitter::new(kernel, facts, layouts, driver), params);
    let (mut source, faulty) = write(None)?;
    for driver in faulty {
        source.variants.push((driver, write(Some(driver))?.0.text));
    }
    Ok(source)
}

/// The kernel in one text, and the drivers that need another.
fn write(mut emitter: Emitter, params: &[Parameter]) -> Result<(Source, Vec<Driver>), Error> {
    let Emitter { kernel, facts, .. } = emitter;
    let name = kernel.lowerer.module()[kernel.id].name.clone();
    // Without a suffix, a kernel named `dot` or `step` would clash with a built-in.
    let entry = emitter.names.fresh(&format!("{}_kernel", Names::default().fresh(&name)));
    let mut declared = emitter.parameters(params);
    let mask = emitter.mask(&mut declared);

    let mut nodes = SecondaryMap::new();
    for &block in &kernel.cfg.order {
        nodes[block] = emitter.block(block);
    }
    emitter.add_landings(&mut nodes);
    let code = structure::nest(kernel, nodes)?;
    emitter.declare_traps(&mut declared);
    if !emitter.group_setup.is_empty() {
        emitter.group_setup.push(Stmt::Barrier);
    }

    let has_barriers = facts.landings.has_barriers() || !emitter.group_setup.is_empty();
    let has_one_barrier = has_barriers && emitter.steers_round(Driver::Pocl);

    let Emitter { vars, structs, traps, mut needs, helpers, arrays, group_setup, .. } = emitter;
    needs.f64 |= structs.has_f64;
    needs.context_bytes = context_bytes(kernel, &facts.uses, has_barriers);
    let code = [group_setup, mask, code].concat();
    let body = match has_one_barrier {
        true => c::body_with_one_barrier(&arrays, code, &vars),
        false => c::body(&[arrays, code].concat(), &vars),
    };
    let declared =
        declared.iter().map(|line| format!("\n    {line}")).collect::<Vec<_>>().join(",");
    let attribute = kernel.options.group.map_or(String::new(), |[x, y, z]| {
        format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))\n")
    });
    let sections = [pragmas(kernel, &needs)]
        .into_iter()
        .chain(kernel.options.supplied.as_ref().map(|code| format!("{}\n", code.trim())))
        .chain(structs.definitions)
        .chain(helpers)
        .chain([format!("{attribute}kernel void {entry}({declared})")]);
    let head = sections.collect::<Vec<_>>().join("\n");
    let source = Source {
        name,
        entry,
        text: format!("{head}\n{{\n{body}}}\n"),
        variants: Vec::new(),
        params: params.into(),
        masked_dimensions: emitter.masked_dimensions,
        group: kernel.options.group,
        sites: traps.sites,
        needs,
        isolation: facts.isolation.clone(),
    };
    Ok((source, emitter.faulty))
}

fn pragmas(kernel: &Kernel, needs: &Needs) -> String {
    let contraction = if kernel.options.fused { "ON" } else { "OFF" };
    let extensions = [("cl_khr_fp64", needs.f64), ("cl_khr_int64_base_atomics", needs.atomics_64)];
    let enabled = extensions.into_iter().filter(|(_, is_needed)| *is_needed);
    let enabled = enabled.map(|(name, _)| format!("#pragma OPENCL EXTENSION {name} : enable\n"));
    format!("#pragma OPENCL FP_CONTRACT {contraction}\n{}", enabled.collect::<String>())
}

impl<'a> Emitter<'a> {
    fn new(
        kernel: &'a Kernel,
        facts: &'a Facts,
        layouts: &'a FxHashMap<Type, Layout>,
        driver: Option<Driver>,
    ) -> Self {
        let Kernel { func, lowerer, .. } = kernel;
        let mut names = Names::default();
        for (_, call) in func.calls() {
            if let Callee::Import(import) = call.callee {
                names.reserve(c_function(&lowerer.module()[import].name));
            }
        }
        let is_f64 = |(value, &is_needed): (Value, &bool)| {
            is_needed && func.ty(value) == Ty::Scalar(Scalar::F64)
        };
        let is_cooperative = facts.landings.has_barriers()
            || facts.buffers.origins.iter().any(|origin| origin.kind.space == Space::Local);
        let dimensions = func.insts().map(|(_, inst)| match inst.op {
            Op::WorkItem(_, dimension) => usize::from(dimension) + 1,
            _ => 1,
        });
        Emitter {
            kernel,
            facts,
            layouts,
            driver,
            faulty: Vec::new(),
            names,
            vars: Variables::new(),
            known: FxHashMap::default(),
            waiting: Vec::new(),
            structs: Structs::default(),
            traps: Traps::default(),
            needs: Needs { f64: facts.uses.is_needed.iter().any(is_f64), ..Needs::default() },
            masked_dimensions: if is_cooperative { 0 } else { dimensions.max().unwrap_or(1) },
            helpers: Vec::new(),
            arrays: Vec::new(),
            group_setup: Vec::new(),
        }
    }

    /// Declares the C parameters that stand for `params`, a line for each.
    fn parameters(&mut self, params: &[Parameter]) -> Vec<String> {
        let mut values = self.kernel.func.params().iter().copied();
        let mut lines = Vec::new();
        for Parameter { name, layout, passing } in params {
            let mut line = Vec::new();
            let mut declare = |this: &mut Self, value, facet, name: &str, ty: &str| {
                let var = this.variable(name, None);
                this.known.insert((value, facet), Expr::Var(var));
                line.push(format!("{ty}{}", this.vars[var].name));
            };
            match passing {
                Passing::Buffer { written } => {
                    let value = values.next().expect("a buffer is one slot");
                    let kind = self.facts.buffers.kinds(value)[0];
                    // A launch lets no other parameter write the memory of one that is only read.
                    let ty =
                        self.pointer_type(value, kind) + if *written { "" } else { "restrict " };
                    declare(self, value, Facet::Pointer(kind), name, &ty);
                    declare(self, value, Facet::Number, &format!("{name}_len"), "long ");
                }
                Passing::Slots { slots, parts } => {
                    let names = structs::slot_names(name, layout, parts, slots.len());
                    for ((&scalar, name), value) in slots.iter().zip(names).zip(&mut values) {
                        self.needs.f64 |= scalar == Scalar::F64;
                        let ty = format!("{} ", c::stored_type(scalar));
                        declare(self, value, Facet::Number, &name, &ty);
                    }
                }
            }
            lines.extend((!line.is_empty()).then(|| line.join(", ")));
        }
        lines
    }

    /// The grid is rounded up to whole groups. This makes the extra items return at once.
    fn mask(&self, declared: &mut Vec<String>) -> Vec<Stmt> {
        let sizes = (0..self.masked_dimensions).map(|d| format!("long {}", grid_size(d)));
        declared.extend(sizes.reduce(|all, size| format!("{all}, {size}")));
        let is_surplus = (0..self.masked_dimensions).map(|d| {
            Expr::Atom(format!("get_global_id({d})"))
                .compare(CompareOp::Ge, Expr::Atom(grid_size(d)))
        });
        let is_surplus = is_surplus.reduce(|any, next| any.infix("||", next));
        is_surplus.map(|test| Stmt::when(test, vec![Stmt::Return])).into_iter().collect()
    }

    fn variable(&mut self, wanted: &str, ty: Option<String>) -> Var {
        self.vars.push(Variable { name: self.names.fresh(wanted), ty })
    }

    /// Puts a definition before the kernel, once.
    fn define(&mut self, definition: String) {
        if !self.helpers.contains(&definition) {
            self.helpers.push(definition);
        }
    }
}

/// The parameter that holds the grid's true size.
fn grid_size(dimension: usize) -> String {
    format!("ilx_size{dimension}")
}
