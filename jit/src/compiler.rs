//! Turns roots into native code, a unit at a time, for as long as a program lives.

use std::time::Instant;

use ilx::{DeclKind, FuncId, FunctionKind, Module, Prelude, Type, TypeKind, Verified};
use ilx_lower::Lowerer;
use ilx_lower::ssa::Unit;
use ilx_lower::world::{Lazy, Root};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::codegen::{Backend, Code, Thunk};
use crate::layout::Layouts;
use crate::runtime::Entry;
use crate::runtime::object::Header;
use crate::{CompileStats, Error, Options, Stage};

pub(crate) struct Compiler {
    pub lowerer: Lowerer,
    pub layouts: Layouts,
    pub units: Vec<Code>,
    pub stats: CompileStats,
    /// Whether the host may ask for more roots than the first, and pass objects in.
    pub is_open: bool,
    pub entry_points: FxHashSet<FuncId>,
    backend: Backend,
    entries: FxHashMap<Root, Entry>,
    thunks: FxHashMap<Thunk, usize>,
    host_closures: FxHashMap<Type, Header>,
    /// Set by a unit that failed: the lowerer would count on its methods.
    is_spent: bool,
}

impl Compiler {
    /// A compiler that has done nothing yet, and the roots of the entry points.
    pub fn new(
        source: &Module,
        erased: &Verified,
        options: &Options,
    ) -> Result<(Compiler, Vec<Root>), Error> {
        let entry_points: Vec<FuncId> = match &options.entry_points {
            Some(names) => names
                .iter()
                .map(|name| erased.function_named(name).ok_or(Error::NoSuchFunction(name.clone())))
                .collect::<Result<_, _>>()?,
            None => {
                source.function_ids().filter(|&id| source[id].kind == FunctionKind::Plain).collect()
            }
        };
        let imports: Vec<FuncId> =
            erased.function_ids().filter(|&id| erased[id].kind == FunctionKind::Import).collect();
        let is_open = options.entry_points.is_none()
            || entry_points.iter().any(|&id| !erased[id].generics.is_empty())
            || passes_objects(erased, entry_points.iter().chain(&imports).copied());
        let limits =
            ilx_lower::Limits { stack: options.stack_limit.min(2 << 30), heap: options.heap_limit };
        let lowering = ilx_lower::Options {
            optimise: options.optimise,
            platform: ilx_lower::Platform::Cpu(limits),
            open_world: is_open,
            diagnostics: options.diagnostics.clone(),
        };
        let compiler = Compiler {
            lowerer: Lowerer::new(erased.clone(), lowering),
            layouts: Layouts::default(),
            units: Vec::new(),
            stats: CompileStats::default(),
            is_open,
            entry_points: entry_points.iter().copied().collect(),
            backend: Backend::new(options, imports),
            entries: FxHashMap::default(),
            thunks: FxHashMap::default(),
            host_closures: FxHashMap::default(),
            is_spent: false,
        };
        let roots = entry_points.into_iter().filter(|&id| erased[id].generics.is_empty());
        Ok((compiler, roots.map(|id| Root::Function(id, Box::default())).collect()))
    }

    /// The way in to `root`, which is compiled now if need be. There is none if the world is closed
    /// and it was not among the entry points.
    pub fn entry(&mut self, root: &Root) -> Result<Option<Entry>, Error> {
        if self.is_open && !self.entries.contains_key(root) {
            self.compile(std::slice::from_ref(root))?;
        }
        Ok(self.entries.get(root).copied())
    }

    /// The address of the code of a function that is compiled on first use.
    pub fn resolve(&mut self, lazy: Lazy) -> Result<usize, Error> {
        let root = Root::Lazy(lazy);
        if !self.entries.contains_key(&root) {
            self.compile(std::slice::from_ref(&root))?;
        }
        Ok(self.entries[&root].code)
    }

    /// The header of objects of `shape`, for a host that makes one.
    pub fn header(&mut self, shape: ilx_lower::world::Shape) -> Result<Header, Error> {
        Ok(self.layouts.require_shape(self.lowerer.world(), shape)?)
    }

    /// The one object of a shape without slots.
    pub fn singleton(&mut self, shape: ilx_lower::world::Shape) -> Result<usize, Error> {
        let constant = self.lowerer.singleton(shape);
        Ok(self.layouts.require_const(self.lowerer.world(), constant)?)
    }

    /// The header for [`Machine::host_closure`](crate::runtime::Machine::host_closure)s of type
    /// `function`, which is an `ilx.Func<A, R>`. The world must be open.
    pub fn host_closure(&mut self, function: Type) -> Result<Header, Error> {
        if let Some(&header) = self.host_closures.get(&function) {
            return Ok(header);
        }
        assert!(self.is_open, "a closed world has no closures but its own");
        let Some((_, &[param, result])) = self.lowerer.types().as_named(function) else {
            unreachable!("a function type has two type arguments")
        };
        let [params, results] = [param, result].map(|ty| self.lowerer.repr(ty).slots.clone());
        let thunk = Thunk::HostMethod { params, results };
        if !self.thunks.contains_key(&thunk) {
            self.generate(&Unit::default(), vec![thunk.clone()])?;
        }
        let mut methods = vec![self.thunks[&thunk]];
        for root in self.invoke_fast_roots(param, result) {
            methods.push(self.entry(&root)?.expect("the world is open").code);
        }
        let base = self.lowerer.shape_of(function).expect("a class has a shape");
        let header = self.layouts.host_closure(self.lowerer.world(), base, &methods)?;
        self.host_closures.insert(function, header);
        Ok(header)
    }

    /// The instances of `ilx.InvokeFast` that can apply a `param -> result`, by arity. They follow
    /// `Invoke` in a function's table of methods.
    fn invoke_fast_roots(&self, param: Type, mut result: Type) -> Vec<Root> {
        let prelude = self.lowerer.module().prelude();
        let (mut params, mut roots) = (vec![param], Vec::new());
        while params.len() < Prelude::MAX_ARITY
            && let Some((class, &[param, rest])) = self.lowerer.types().as_named(result)
            && class == prelude.func(1)
        {
            params.push(param);
            result = rest;
            let type_args = params.iter().copied().chain([result]).collect();
            roots.push(Root::Function(prelude.invoke_fast(params.len()), type_args));
        }
        roots
    }

    pub fn compile(&mut self, roots: &[Root]) -> Result<(), Error> {
        if std::mem::replace(&mut self.is_spent, true) {
            return Err(Error::TooLarge("the program can grow no further".into()));
        }
        let start = Instant::now();
        let unit = self.lowerer.lower(roots)?;
        self.stats.lower_time += start.elapsed();

        let bodies: FxHashMap<_, _> = unit.functions.iter().map(|(id, body)| (*id, body)).collect();
        let thunks: Vec<Thunk> = (unit.roots.iter().map(|root| bodies[root]))
            .map(|body| Thunk::Entry {
                params: body.params().iter().map(|&param| body.ty(param)).collect(),
                results: body.results.clone(),
            })
            .collect();
        let mut seen = FxHashSet::default();
        let missing = thunks.iter().filter(|&t| !self.thunks.contains_key(t) && seen.insert(t));
        self.generate(&unit, missing.cloned().collect())?;

        let code = self.units.last().expect("a unit was added");
        for &(shape, selector, func) in &unit.methods {
            self.layouts.install(self.lowerer.world(), shape, selector, code.functions[&func])?;
        }
        for ((root, func), thunk) in roots.iter().zip(&unit.roots).zip(&thunks) {
            let (thunk, code, units) = (self.thunks[thunk], code.functions[func], self.units.len());
            self.entries.insert(root.clone(), Entry { thunk, code, units });
        }
        self.is_spent = false;
        Ok(())
    }

    fn generate(&mut self, unit: &Unit, thunks: Vec<Thunk>) -> Result<(), Error> {
        let start = Instant::now();
        self.layouts.require_unit(self.lowerer.world(), unit)?;
        let code = self.backend.compile(self.lowerer.world(), &self.layouts, unit, &thunks)?;
        self.thunks.extend(thunks.into_iter().zip(code.thunks.iter().copied()));
        self.stats.codegen_time += start.elapsed();
        self.stats.functions += unit.functions.len();
        self.stats.code_bytes += code.size;
        self.units.push(code);
        Ok(())
    }

    pub fn listing(mut self, roots: &[Root], stage: Stage) -> Result<String, Error> {
        let unit = self.lowerer.lower(roots)?;
        match stage {
            Stage::Ssa => return Ok(self.lowerer.display(&unit)),
            Stage::SsaAfter(_) => return Ok(self.lowerer.report().listings.clone()),
            Stage::Clif | Stage::Asm => {}
        }
        self.layouts.require_unit(self.lowerer.world(), &unit)?;
        self.backend.listing(self.lowerer.world(), &self.layouts, &unit, stage == Stage::Asm)
    }
}

/// Whether a parameter or result of one of `functions` can hold an object or a `fnptr`.
fn passes_objects(module: &Module, functions: impl Iterator<Item = FuncId>) -> bool {
    let signatures = functions.map(|id| &module[id]);
    let mut pending: Vec<Type> =
        signatures.flat_map(|f| f.params.iter().map(|p| p.ty).chain([f.result])).collect();
    let mut seen = FxHashSet::default();
    while let Some(ty) = pending.pop() {
        if !seen.insert(ty) {
            continue;
        }
        let kind = &module.types[ty];
        pending.extend(kind.children());
        match kind {
            TypeKind::Object | TypeKind::FnPtr(..) | TypeKind::Address(_) => return true,
            &TypeKind::Named(id, _) => match &module[id].kind {
                DeclKind::Struct => pending.extend(module[id].fields.iter().map(|field| field.ty)),
                DeclKind::Union(cases) => {
                    pending
                        .extend(cases.iter().flat_map(|case| &case.fields).map(|field| field.ty));
                }
                _ => return true,
            },
            _ => {}
        }
    }
    false
}
