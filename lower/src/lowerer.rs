//! The way in: from roots to a finished unit.

use std::sync::Arc;

use cranelift_entity::{EntityRef, SecondaryMap};
use ilx::limits::Exceeded;
use ilx::{FuncId, Type, Types, Verified, limits};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::reach::{Bodies, NeededMethod};
use crate::analysis::statics::Statics;
use crate::catalog::{Catalog, Instance, ShapeKey};
use crate::functions::{Functions, HeavyInstances, Origin};
use crate::options::Options;
use crate::pipeline;
use crate::program::{Program, Shared};
use crate::runner::{PassReport, Runner, add_imports};
use crate::ssa::{Callee, Exit, Func, Listing, Symbols, Unit};
use crate::world::{Form, Repr, Root, Selector, Shape, World};

/// What a unit has made of an instance whose body its slice has.
pub struct Lowered {
    pub instance: Instance,
    /// Its code, unless that was only inlined.
    pub func: Option<Func>,
    /// Whether callers are likely to inline it.
    pub is_small: bool,
}

/// Lowers one erased module, a batch of roots at a time.
pub struct Lowerer {
    pub(crate) catalog: Catalog,
    options: Options,
    /// There is none before the first unit.
    shared: Option<Shared>,
    pub(crate) heavy: HeavyInstances,
    report: PassReport,
    /// How many functions the units so far have had.
    pub(crate) function_count: usize,
    /// How many of those units were compiled on first use.
    lazy_units: usize,
    /// The type arguments that those have instantiated each function at.
    lazy_instances: FxHashMap<FuncId, FxHashSet<Box<[Type]>>>,
    /// In a slice, the selectors that other slices are expected to call.
    pub(crate) expected: Vec<Selector>,
    /// In a slice, what the units have made of its instances.
    pub(crate) lowered: Vec<Lowered>,
}

impl Lowerer {
    /// # Panics
    /// If the module is not erased.
    pub fn new(erased: Verified, mut options: Options) -> Lowerer {
        assert!(erased.is_erased(), "only an erased module can be lowered");
        options.diagnostics.recheck &= options.optimise;
        let catalog = Catalog::new(erased, &options);
        Lowerer {
            catalog,
            options,
            shared: None,
            heavy: HeavyInstances::default(),
            report: PassReport::default(),
            function_count: 0,
            lazy_units: 0,
            lazy_instances: FxHashMap::default(),
            expected: Vec::new(),
            lowered: Vec::new(),
        }
    }

    pub fn lower(&mut self, roots: &[Root]) -> Result<Unit, Exceeded> {
        self.check_limits(roots)?;
        let is_closed = self.shared.is_none() && !self.options.open_world;
        let shared = self
            .shared
            .get_or_insert_with(|| Shared::new(Statics::new(&self.catalog, &self.options, roots)));
        self.expected.drain(..).for_each(|it| shared.live.assume_called(&self.catalog, it));
        let runner = Runner::new(&self.options.diagnostics, &mut self.report);
        let mut program =
            Program::new(&mut self.catalog, &self.options, shared, runner, pipeline::optimise);
        program.functions.is_lazy = matches!(roots, [Root::Lazy(_)]);
        program.functions.heavy = std::mem::take(&mut self.heavy);
        let roots: Vec<Func> = roots.iter().map(|root| root_function(&mut program, root)).collect();
        let (reached, mut bodies) = pipeline::lower_unit(&mut program, &roots, is_closed);
        let mut functions = program.functions;
        self.heavy = std::mem::take(&mut functions.heavy);
        if functions.is_lazy {
            self.count_lazy_instances(&functions)?;
        }
        self.shared.as_mut().expect("it was made above").live.absorb(reached.live);

        let mut ids = SecondaryMap::with_default(Func::new(0));
        for &func in &reached.functions {
            ids[func] = Func::new(self.function_count);
            self.function_count += 1;
        }
        for block in bodies.iter_mut().flat_map(|body| body.blocks.values_mut()) {
            if let Exit::Call(call) = &mut block.exit
                && let Callee::Direct(callee) | Callee::Guarded(callee) = &mut call.callee
            {
                *callee = ids[*callee];
            }
        }
        bodies.iter_mut().for_each(|body| self.heavy.link(&self.catalog, body));
        let kept: FxHashSet<Func> = reached.functions.iter().copied().collect();
        let id_of = |func| kept.contains(&func).then(|| ids[func]);
        self.heavy.absorb(&functions, id_of);
        if self.options.is_slice {
            self.note_lowered(&functions, id_of);
        }
        let methods =
            reached.methods.iter().map(|(&(shape, selector), &func)| (shape, selector, ids[func]));
        Ok(Unit {
            functions: reached.functions.iter().map(|&func| ids[func]).zip(bodies).collect(),
            roots: roots.iter().map(|&root| ids[root]).collect(),
            methods: methods.collect(),
        })
    }

    /// Each unit is bounded by itself. This stops a program that asks for one after another.
    fn check_limits(&mut self, roots: &[Root]) -> Result<(), Exceeded> {
        if self.function_count > limits::INSTANCES {
            return Err(Exceeded::Instances);
        }
        let &[Root::Lazy(lazy)] = roots else { return Ok(()) };
        self.lazy_units += 1;
        if self.lazy_units > limits::LAZY_COMPILATIONS {
            return Err(Exceeded::LazyCompilations);
        }
        let Catalog { types, lazy: instances, .. } = &self.catalog;
        let is_too_deep = |&ty: &Type| types.depth(ty) as usize > limits::TYPE_DEPTH;
        if instances[lazy].type_args.iter().any(is_too_deep) {
            return Err(Exceeded::TypeDepth);
        }
        Ok(())
    }

    /// The prelude is left out, since it serves every function type of the program.
    fn count_lazy_instances(&mut self, functions: &Functions) -> Result<(), Exceeded> {
        for entry in functions.entries.values() {
            if let Origin::Instance(Instance { id, ref type_args }) = entry.origin
                && !self.catalog.module.is_prelude_function(id)
            {
                let instances = self.lazy_instances.entry(id).or_default();
                instances.insert(type_args.clone());
                if instances.len() > limits::LAZY_INSTANCES {
                    return Err(Exceeded::LazyInstances(entry.name.clone()));
                }
            }
        }
        Ok(())
    }

    /// The erased module.
    pub fn module(&self) -> &Verified {
        &self.catalog.module
    }

    /// What the passes have done in all the units so far.
    pub fn report(&self) -> &PassReport {
        &self.report
    }

    pub fn world(&self) -> &World {
        &self.catalog.world
    }

    /// The module's types, and those that instantiation has added.
    pub fn types(&self) -> &Types {
        &self.catalog.types
    }

    pub fn types_mut(&mut self) -> &mut Types {
        &mut self.catalog.types
    }

    /// How the values of `ty`, which has no type variable, are held.
    pub fn repr(&mut self, ty: Type) -> Arc<Repr> {
        self.catalog.repr(ty)
    }

    /// The shape of the objects of a class, a boxed struct, an array, `str` or an `fnptr` type.
    pub fn shape_of(&mut self, ty: Type) -> Option<Shape> {
        match self.repr(ty).form {
            Form::Reference(shape) | Form::Struct { boxed: shape, .. } => shape,
            Form::Plain | Form::FlatUnion { .. } | Form::PackedUnion { .. } => None,
            Form::BoxedUnion { .. } => None,
        }
    }

    /// The shape of a box of `ty`, which is not an object type.
    pub fn box_shape(&mut self, ty: Type) -> Shape {
        self.catalog.shape(ShapeKey::Box(ty))
    }

    /// The one object of a shape without slots, such as a union's case without fields.
    pub fn singleton(&mut self, shape: Shape) -> crate::ssa::Const {
        self.catalog.singleton(shape)
    }

    /// A unit as text.
    pub fn display(&self, unit: &Unit) -> String {
        let symbols = &self.symbols(unit);
        let functions =
            unit.functions.iter().map(|(id, func)| Listing { id: *id, func, symbols }.to_string());
        let methods = unit.methods.iter().map(|&(shape, selector, func)| {
            let Symbols { shapes, selectors, functions, .. } = symbols;
            format!("// {} of {} is {}\n", selectors[selector], shapes[shape], functions[func])
        });
        functions.collect::<Vec<_>>().join("\n") + &methods.collect::<String>()
    }

    /// A function's word is its name in Cranelift's listings and in profiles too.
    pub(crate) fn symbols(&self, unit: &Unit) -> Symbols {
        let mut symbols = Symbols::default();
        symbols.update(self.world());
        add_imports(&mut symbols, &self.catalog);
        for (id, func) in &unit.functions {
            symbols.functions.add(*id, &format!("{id}:{}", func.name));
        }
        symbols
    }
}

fn root_function(program: &mut Program, root: &Root) -> Func {
    let Program { catalog, functions, .. } = program;
    match *root {
        Root::Function(id, ref type_args) => {
            functions.instance(catalog, Instance { id, type_args: type_args.clone() }, None)
        }
        Root::New(ty) => functions.request(catalog, Origin::New(ty), None),
        Root::Apply(ty, count) => functions.request(catalog, Origin::Apply(ty, count), None),
        Root::Lazy(lazy) => {
            // A slice that lacked the body of a generic function has not chosen among its cases.
            let instance = catalog.choose_case(catalog.lazy[lazy].clone());
            functions.request(catalog, Origin::Instance(instance), None)
        }
        Root::Method(shape, selector) => {
            program.method(&NeededMethod { shape, selector, allocator: None, caller: None })
        }
        Root::Load(id) => functions.request(catalog, Origin::Load(id), None),
        Root::Store(id) => functions.request(catalog, Origin::Store(id), None),
    }
}

/// Reaching these limits by running a program is too slow for a test, so the counts start near them.
#[cfg(test)]
mod tests {
    use super::*;

    fn lowerer() -> (Lowerer, FuncId) {
        let text = "fn zero<T>(): T { ldzero T; ret }";
        let module = ilx_erase::erase(&ilx::parse("test.ilx", text).unwrap().verify().unwrap());
        let zero = module.function_named("zero").unwrap();
        (Lowerer::new(module, Options::default()), zero)
    }

    #[test]
    fn no_unit_follows_the_one_that_passes_the_limit_on_instances() {
        let (mut lowerer, zero) = lowerer();
        lowerer.function_count = limits::INSTANCES;
        let mut lower_at = |ty| lowerer.lower(&[Root::Function(zero, [ty].into())]);
        assert!(lower_at(Type::I64).is_ok());
        assert!(matches!(lower_at(Type::F64), Err(Exceeded::Instances)));
    }

    #[test]
    fn only_lazy_units_count_towards_their_limit() {
        let (mut lowerer, id) = lowerer();
        let [last, one_more] = [Type::I64, Type::F64]
            .map(|ty| Root::Lazy(lowerer.catalog.lazy_id(Instance { id, type_args: [ty].into() })));
        let asked_by_host = |ty| [Root::Function(id, [ty].into())];
        lowerer.lazy_units = limits::LAZY_COMPILATIONS - 1;

        assert!(lowerer.lower(&asked_by_host(Type::UNIT)).is_ok());
        assert!(lowerer.lower(&[last]).is_ok());
        assert!(matches!(lowerer.lower(&[one_more]), Err(Exceeded::LazyCompilations)));
        assert!(lowerer.lower(&asked_by_host(Type::BOOL)).is_ok());
    }
}
