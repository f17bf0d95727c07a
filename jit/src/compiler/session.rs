//! Turns each request into a unit.

use std::sync::Arc;
use std::time::Instant;

use cranelift_entity::{EntityRef, SecondaryMap};
use ilx::{DeclKind, FuncId, FunctionKind, Module, Prelude, StaticId, Type, TypeKind, Verified};
use ilx_lower::ssa::{self, Func};
use ilx_lower::world::{Lazy, Root, Selector, Shape};
use ilx_lower::{Instance, Lowerer, PassReport};
use ilx_runtime::Region;
use ilx_runtime::image::{
    self, Answer, Callable, CodeOffset, Export, Interface, Request, Settings, Unit,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::host_tables::HostTables;
use crate::codegen::{Backend, Code, Thunk};
use crate::layout::{Layouts, Storage};
use crate::{CompileStats, Error, ImageError, Options, Stage};

/// What the compiler knows of a program's units so far.
pub(crate) struct Session {
    pub unit_count: usize,
    pub stats: CompileStats,
    pub tables: HostTables,
    pub exports: Exports,
    /// Whether the host may ask for more roots than the first, and pass objects in.
    pub(super) is_open: bool,

    /// The types that [`prepare`](super::prepare) has seen to.
    pub(super) prepared: FxHashSet<Type>,
    answered: FxHashSet<Request>,
    options: Options,
    backend: Backend,
    code_start: CodeOffset,
    functions: SecondaryMap<Func, CodeOffset>,
    roots: FxHashMap<Root, Func>,
    thunks: FxHashMap<Thunk, CodeOffset>,
}

/// What requests and compiled code name by index.
#[derive(Default)]
pub(crate) struct Exports {
    /// Those of a program are in the order of their names.
    pub entry_points: Vec<FuncId>,
    /// Likewise.
    pub statics: Vec<StaticId>,
    /// Those that the host must link, in the module's order.
    pub imports: Vec<FuncId>,
}

/// Where a unit's machine code comes from.
pub(crate) enum CodeSource<'a> {
    Generate(&'a mut Region),
    /// It was generated before, as this unit.
    Existing(&'a Unit),
}

impl Session {
    /// A session that has made no unit yet.
    pub fn new(source: &Verified, options: &Options) -> Result<Session, Error> {
        let start = Instant::now();
        let erased = ilx_erase::erase_with(source, options.mode);
        let erase_time = start.elapsed();
        let (entry_points, mut statics) = Session::exports(source, options)?;
        let imports: Vec<FuncId> =
            erased.function_ids().filter(|&id| erased[id].kind == FunctionKind::Import).collect();
        let is_open = options.entry_points.is_none()
            || entry_points.iter().any(|&id| !erased[id].generics.is_empty())
            || passes_objects(&erased, entry_points.iter().chain(&imports).copied());
        // In a closed world the optimiser knows every use of a static.
        statics.retain(|_| is_open);
        let indices = imports.iter().copied().zip(0..).collect();
        let exports = Exports { entry_points, statics, imports };
        let layouts = Layouts::new(Storage::new(), None);
        let mut session = Session::of(erased, exports, indices, is_open, layouts, options);
        session.stats.erase_time = erase_time;
        Ok(session)
    }

    /// The entry points and the statics of `source`, in the order of their names.
    pub fn exports(
        source: &Verified,
        options: &Options,
    ) -> Result<(Vec<FuncId>, Vec<StaticId>), Error> {
        let mut entry_points: Vec<FuncId> = match &options.entry_points {
            Some(names) => names
                .iter()
                .map(|name| source.function_named(name).ok_or(Error::NoSuchFunction(name.clone())))
                .collect::<Result<_, _>>()?,
            None => {
                source.function_ids().filter(|&id| source[id].kind == FunctionKind::Plain).collect()
            }
        };
        entry_points.sort_by_key(|&id| &source[id].name);
        entry_points.dedup();
        let mut statics: Vec<StaticId> = source.static_ids().collect();
        statics.sort_by_key(|&id| &source[id].name);
        Ok((entry_points, statics))
    }

    /// A session for an erased module, which is a slice if `layouts` are linked to others. Code calls
    /// each import by the index that `imports` has for it.
    pub fn of(
        erased: Verified,
        exports: Exports,
        imports: FxHashMap<FuncId, usize>,
        is_open: bool,
        layouts: Layouts,
        options: &Options,
    ) -> Session {
        let limits =
            ilx_lower::Limits { stack: options.stack_limit.min(2 << 30), heap: options.heap_limit };
        let lowering = ilx_lower::Options {
            optimise: options.optimise,
            platform: ilx_lower::Platform::Cpu(limits),
            open_world: is_open,
            is_slice: layouts.link.is_some(),
            diagnostics: options.diagnostics.clone(),
        };
        Session {
            unit_count: 0,
            stats: CompileStats::default(),
            tables: HostTables::new(Lowerer::new(erased, lowering), layouts),
            exports,
            is_open,
            backend: Backend::new(options, imports),
            prepared: FxHashSet::default(),
            answered: FxHashSet::default(),
            options: options.clone(),
            code_start: 0,
            functions: SecondaryMap::new(),
            roots: FxHashMap::default(),
            thunks: FxHashMap::default(),
        }
    }

    /// Says that other sessions have made so many units, the last of which starts at `code_start`.
    pub fn resume(&mut self, unit_count: usize, code_start: CodeOffset) {
        self.unit_count = unit_count;
        self.code_start = code_start;
    }

    /// Says that one of those has `instance` at `code`.
    pub fn link_compiled(&mut self, instance: Instance, code: CodeOffset) {
        self.functions[self.tables.lowerer.link_compiled(instance)] = code;
    }

    pub fn address(&self, func: Func) -> CodeOffset {
        self.functions[func]
    }

    /// The code of a root that has been compiled.
    pub fn code_of(&self, root: &Root) -> CodeOffset {
        self.functions[self.roots[root]]
    }

    pub fn passes(&self) -> PassReport {
        self.tables.lowerer.report().clone()
    }

    /// Of the entry points, and of `roots`.
    pub fn listing(mut self, stage: Stage, mut roots: Vec<Root>) -> Result<String, Error> {
        roots.extend(self.first_requests().iter().flat_map(|it| self.roots_of(it)));
        let HostTables { lowerer, layouts, .. } = &mut self.tables;
        let unit = lowerer.lower(&roots)?;
        match stage {
            Stage::Ssa => return Ok(lowerer.display(&unit)),
            Stage::SsaAfter(_) => return Ok(lowerer.report().listings.clone()),
            Stage::Clif | Stage::Asm => {}
        }
        layouts.require_unit(lowerer, &unit)?;
        self.backend.batch(lowerer.world(), layouts, &unit, &[]).listing(stage == Stage::Asm)
    }

    /// `original` says where the imports were declared, if this session's module does not.
    pub fn describe_imports(&mut self, original: Option<&Module>) -> Vec<image::Import> {
        let module = self.tables.lowerer.module().clone();
        let functions = original.iter().flat_map(|it| it.function_ids().map(|id| &it[id]));
        let declared: Vec<_> = functions.filter(|it| it.kind == FunctionKind::Import).collect();
        let import = |&id: &FuncId| {
            let name = module[id].name.clone();
            let place = original.and_then(|original| {
                let span = declared.iter().find(|import| import.name == name)?.span;
                Some((original.file(span.file).clone(), span.in_file()))
            });
            let (file, span) =
                place.unwrap_or_else(|| (module.source_name.clone(), ilx::Span::default()));
            let (params, result) = self.tables.signature(id, &[]);
            image::Import { name, convention: self.tables.convention(&params, result), file, span }
        };
        self.exports.imports.iter().map(import).collect()
    }

    pub fn interface(&mut self, original: Option<&Verified>) -> Interface {
        let module = self.tables.lowerer.module().clone();
        let imports = self.describe_imports(original.map(|it| &**it));
        let export = |&id: &FuncId| Export::new(&module, id.into());
        let statics = self.exports.statics.iter().map(|&id| module[id].name.clone());
        let exported: FxHashSet<FuncId> = self.exports.entry_points.iter().copied().collect();
        let private = module
            .function_ids()
            .filter(|id| module[*id].owner().is_none() && !exported.contains(id));
        let Options {
            heap_limit,
            stack_limit,
            interruptible,
            fuel,
            perf_map,
            collect_always,
            nursery_size,
            ..
        } = self.options;
        Interface {
            source_name: module.source_name.clone(),
            imports,
            statics: statics.collect::<Vec<_>>().into(),
            exports: self.exports.entry_points.iter().map(export).collect(),
            private_functions: private.map(|id| module[id].name.clone()).collect::<Vec<_>>().into(),
            is_open: self.is_open,
            is_live: self.options.live,
            settings: Settings {
                heap_limit,
                stack_limit,
                interruptible,
                fuel,
                perf_map,
                is_debugged: self.options.debug_info,
                collect_always,
                nursery_size,
            },
        }
    }

    /// One for each entry point that is not generic, in the module's order.
    fn first_requests(&self) -> Vec<Request> {
        let module = self.tables.lowerer.module();
        let mut indices: Vec<usize> = (0..self.exports.entry_points.len()).collect();
        indices.retain(|&index| module[self.exports.entry_points[index]].generics.is_empty());
        indices.sort_by_key(|&index| self.exports.entry_points[index]);
        indices.into_iter().map(|index| Request::Function(index, Box::default())).collect()
    }

    /// The unit that answers `request`, and has `roots` as well.
    pub fn unit(
        &mut self,
        request: &Request,
        roots: Vec<Root>,
        source: CodeSource,
    ) -> Result<Unit, Error> {
        let mut requests = match request {
            // An uncaught exception is kept as an `object`, and must not wait for a compiler.
            Request::Start => {
                [self.first_requests(), vec![Request::Layout(image::Type::OBJECT)]].concat()
            }
            Request::Add => self.first_requests(),
            Request::Objects => Vec::new(),
            other => vec![other.clone()],
        };
        if self.options.prepare_image {
            self.prepare(request, &mut requests);
        }
        requests.retain(|request| self.answered.insert(request.clone()));

        let lowered = self.lower(&requests, roots)?;
        let code = self.generate(&lowered, &requests, source)?;
        let HostTables { lowerer, layouts, .. } = &mut self.tables;
        for &(shape, selector, func) in &lowered.methods {
            layouts.install(lowerer, shape, selector, self.functions[func]);
        }
        if let [Root::Method(shape, selector)] = self.roots_of(request)[..] {
            let code = self.code_of(&Root::Method(shape, selector));
            self.tables.layouts.install(&self.tables.lowerer, shape, selector, code);
        }
        self.unit_count += 1;
        let answers =
            requests.into_iter().map(|request| (request.clone(), self.answer(request))).collect();
        let has_lazy_calls = self.tables.layouts.has_lazy_calls;
        let (data, statics) = self.tables.layouts.storage.finish_unit();
        Ok(Unit {
            request: request.clone(),
            code_start: code.start,
            data,
            statics,
            has_lazy_calls,
            debug_info: code.debug_info,
            symbols: code.symbols.into(),
            sites: code.sites.into(),
            positions: code.positions.into(),
            host_tables: image::HostTables { answers, types: self.tables.take_new_types() }.into(),
        })
    }

    /// The functions that `requests` and `more` need, and earlier units lack.
    fn lower(&mut self, requests: &[Request], more: Vec<Root>) -> Result<ssa::Unit, Error> {
        let mut seen = FxHashSet::default();
        let mut roots: Vec<Root> =
            requests.iter().flat_map(|request| self.roots_of(request)).chain(more).collect();
        roots.retain(|root| !self.roots.contains_key(root) && seen.insert(root.clone()));
        if roots.is_empty() {
            return Ok(ssa::Unit::default());
        }
        let start = Instant::now();
        let unit = self.tables.lowerer.lower(&roots)?;
        self.stats.lower_time += start.elapsed();
        self.roots.extend(roots.into_iter().zip(unit.roots.iter().copied()));
        Ok(unit)
    }

    /// Finds a place for each function of `unit`, and for the thunks that `requests` need.
    fn generate(
        &mut self,
        unit: &ssa::Unit,
        requests: &[Request],
        source: CodeSource,
    ) -> Result<Code, Error> {
        let start = Instant::now();
        let mut seen = FxHashSet::default();
        let mut thunks: Vec<Thunk> = requests.iter().filter_map(|it| self.thunk_of(it)).collect();
        thunks.retain(|thunk| !self.thunks.contains_key(thunk) && seen.insert(thunk.clone()));
        let HostTables { lowerer, layouts, .. } = &mut self.tables;
        layouts.require_unit(lowerer, unit)?;
        thunks.extend(Thunk::for_missing_methods(lowerer.world(), layouts, unit));
        let batch = self.backend.batch(lowerer.world(), layouts, unit, &thunks);
        let code = match source {
            CodeSource::Generate(_) if batch.is_empty() => {
                Code { start: self.code_start, ..Code::default() }
            }
            CodeSource::Generate(region) => batch.compile(&self.functions, region)?,
            CodeSource::Existing(existing) => {
                let symbols = existing.symbols.get().clone();
                if !batch.symbol_names().eq(symbols.iter().map(|symbol| symbol.name.clone())) {
                    return Err(diverged());
                }
                Code { start: existing.code_start, symbols, ..Code::default() }
            }
        };
        let mut starts = code.symbols.iter().map(|symbol| symbol.start);
        for (&(func, _), start) in unit.functions.iter().zip(&mut starts) {
            self.functions[func] = start;
        }
        self.thunks.extend(thunks.into_iter().zip(starts));
        self.code_start = code.start;
        self.stats.codegen_time += start.elapsed();
        self.stats.functions += unit.functions.len();
        self.stats.code_bytes += code.symbols.iter().map(|it| it.size as usize).sum::<usize>();
        Ok(code)
    }

    fn roots_of(&mut self, request: &Request) -> Vec<Root> {
        match *request {
            Request::Function(index, ref args) => {
                vec![Root::Function(
                    self.exports.entry_points[index],
                    args.iter().map(|ty| ty.in_compiler()).collect(),
                )]
            }
            Request::Apply(ty, count) => vec![Root::Apply(ty.in_compiler(), count as u32)],
            Request::Lazy(lazy) => vec![Root::Lazy(Lazy::new(lazy))],
            Request::HostClosure(ty) => self.invoke_fast_roots(ty.in_compiler()),
            Request::Load(index) => vec![Root::Load(self.exports.statics[index])],
            Request::Store(index) => vec![Root::Store(self.exports.statics[index])],
            Request::Method { shape, selector } => {
                vec![Root::Method(Shape::from_u32(shape), Selector::from_u32(selector))]
            }
            _ => Vec::from_iter(self.tables.member(request).map(|member| member.root)),
        }
    }

    /// The instances of `ilx.InvokeFast` that can apply a `function`, by arity. They follow `Invoke`
    /// in its table of methods.
    fn invoke_fast_roots(&self, function: Type) -> Vec<Root> {
        let prelude = self.tables.lowerer.module().prelude();
        let root = |arity| {
            let (mut type_args, result) = self.tables.uncurry(function, arity)?;
            type_args.push(result);
            Some(Root::Function(prelude.invoke_fast(arity), type_args.into()))
        };
        (2..=Prelude::MAX_ARITY).map_while(root).collect()
    }

    /// The types that the host passes and gets, if `request` is for a call between it and the guest.
    pub(super) fn signature_of(&mut self, request: &Request) -> Option<(Vec<Type>, Type)> {
        match *request {
            Request::Function(index, ref args) => {
                let args: Vec<Type> = args.iter().map(|ty| ty.in_compiler()).collect();
                Some(self.tables.signature(self.exports.entry_points[index], &args))
            }
            Request::Apply(ty, count) => {
                let (mut params, result) = self.tables.uncurry(ty.in_compiler(), count)?;
                params.insert(0, ty.in_compiler());
                Some((params, result))
            }
            Request::HostClosure(ty) => self.tables.uncurry(ty.in_compiler(), 1),
            Request::Load(index) => Some((Vec::new(), self.static_type(index))),
            Request::Store(index) => Some((vec![self.static_type(index)], Type::UNIT)),
            _ => self.tables.member(request).map(|member| (member.params, member.result)),
        }
    }

    fn static_type(&self, index: usize) -> Type {
        self.tables.lowerer.module()[self.exports.statics[index]].ty
    }

    fn thunk_of(&mut self, request: &Request) -> Option<Thunk> {
        let (params, result) = self.signature_of(request)?;
        let lowerer = &mut self.tables.lowerer;
        let params = params.iter().flat_map(|&ty| lowerer.repr(ty).slots.clone()).collect();
        let results = lowerer.repr(result).slots.clone();
        Some(match request {
            Request::HostClosure(_) => Thunk::HostMethod { params, results },
            _ => Thunk::Entry { params, results },
        })
    }

    /// All the code that `request` needs has its place.
    fn answer(&mut self, request: Request) -> Answer {
        let roots = self.roots_of(&request);
        let code: Vec<CodeOffset> = roots.iter().map(|root| self.code_of(root)).collect();
        let thunk = self.thunk_of(&request).map(|thunk| self.thunks[&thunk]);
        match (&request, self.signature_of(&request).zip(thunk)) {
            (Request::HostClosure(ty), Some((_, thunk))) => {
                let methods = [&[thunk], &code[..]].concat();
                Answer::Header(self.tables.host_closure(ty.in_compiler(), &methods))
            }
            (_, Some(((params, result), thunk))) => {
                let convention = self.tables.convention(&params, result);
                Answer::Callable(Arc::new(Callable {
                    thunk,
                    code: code[0],
                    units: self.unit_count,
                    convention,
                }))
            }
            (Request::Lazy(_) | Request::Method { .. }, _) => Answer::Code(code[0]),
            (Request::Type(kind), _) => {
                self.tables.find_type(kind).map_or(Answer::Nothing, Answer::Type)
            }
            (Request::Layout(ty), _) => self
                .tables
                .layout(ty.in_compiler())
                .map_or(Answer::Nothing, |it| Answer::Layout(it.into())),
            (Request::Class(shape), _) => {
                Answer::Class(self.tables.class(Shape::from_u32(*shape)).into())
            }
            (Request::Box(ty), _) => Answer::Header(self.tables.box_header(ty.in_compiler())),
            _ => Answer::Nothing,
        }
    }
}

pub(super) fn diverged() -> Error {
    ImageError::Module("this build of the compiler makes other code of it".into()).into()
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
