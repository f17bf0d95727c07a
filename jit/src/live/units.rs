//! Makes each unit of a live program from a slice.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use cranelift_entity::EntityRef;
use ilx::link::{Form, Member, NameSpace};
use ilx::{FuncId, FunctionKind, Linkage, Symbol, Type, Verified, limits};
use ilx_lower::Instance;
use ilx_lower::world::{Lazy, Root, Selector, Shape};
use ilx_runtime::image::{self, Answer, HostTables, Interface, Request, Sort, Static, Unit};

use super::link::Purpose;
use super::registry::{self, Renumber};
use super::slice::{Slice, Slicer};
use super::table::Owners;
use super::{Link, Linker};
use crate::compiler::{CodeSource, Exports, Session};
use crate::layout::{Layouts, StaticKey, Storage};
use crate::{Error, Stage};

/// The slice of a whole module.
struct Whole {
    slice: Slice,
    exports: Exports,
    /// Each `replaceable fn` that it defines or redefines, with the function that has the body.
    bodies: Vec<(FuncId, FuncId)>,
    /// Its classes that are not generic.
    classes: Vec<ilx::TypeId>,
}

impl Linker {
    /// Makes the first unit. `original` says where the imports were declared.
    pub fn start(
        &mut self,
        original: Option<&Verified>,
        source: CodeSource,
    ) -> Result<(Interface, Unit), Error> {
        let base = self.registry.base().clone();
        self.compile_module(&base, Request::Start, source, |session| session.interface(original))
    }

    pub fn listing(mut self, stage: Stage) -> Result<String, Error> {
        let base = self.registry.base().clone();
        let Whole { slice, exports, bodies, .. } = self.slice_module(&base);
        let roots = bodies.iter().map(|&(_, body)| Root::Function(body, Box::default())).collect();
        self.session(slice, exports, Purpose::of_module(0)).listing(stage, roots)
    }

    /// Compiles an added module. Gives its unit, and the imports that it is the first to declare.
    pub(super) fn add(
        &mut self,
        member: &Member,
        source: CodeSource,
    ) -> Result<(Vec<image::Import>, Unit), Error> {
        let written = Some(member.module(Form::Written));
        self.compile_module(member, Request::Add, source, |it| it.describe_imports(written))
    }

    fn slice_module(&self, member: &Member) -> Whole {
        let is_base = member == self.registry.base();
        let module = member.module(Form::Erased);
        let mut slicer = Slicer::new(&self.registry);
        let mut exports = Exports::default();
        let (mut functions, mut classes) = (Vec::new(), Vec::new());
        for definition in member.definitions(Form::Erased) {
            match (definition.symbol, slicer.declare(&definition)) {
                (Symbol::Type(id), Symbol::Type(copy)) if module[id].generics.is_empty() => {
                    classes.push(copy);
                }
                (Symbol::Function(id), Symbol::Function(copy)) => functions.push((id, copy)),
                _ => {}
            }
        }
        let mut bodies = Vec::new();
        for (id, copy) in functions {
            slicer.require(copy);
            let is_public = *module.linkage(id) == Linkage::Public;
            match module[id].kind {
                FunctionKind::Import => exports.imports.push(copy),
                FunctionKind::Plain if is_public && !is_base => exports.entry_points.push(copy),
                _ => {}
            }
            if module[id].is_replaceable {
                bodies.push((copy, slicer.detach(&member.at(id))));
            }
        }
        for (function, body) in member.replacements() {
            let function = slicer.declare(function).as_function().expect("it is a function");
            bodies.push((function, slicer.detach(&body)));
        }
        if is_base {
            let (functions, statics) = self.export_counts;
            exports.entry_points =
                (0..functions).map(|it| slicer.function(FuncId::new(it))).collect();
            let statics =
                (0..statics as u32).map(|it| slicer.declare_numbered(NameSpace::Static, it));
            exports.statics = statics.filter_map(Symbol::as_static).collect();
        }
        Whole { slice: slicer.finish(), exports, bodies, classes }
    }

    /// `describe` says what the runtime needs besides the unit.
    fn compile_module<T>(
        &mut self,
        member: &Member,
        cause: Request,
        source: CodeSource,
        describe: impl FnOnce(&mut Session) -> T,
    ) -> Result<(T, Unit), Error> {
        let module = self.registry.module(member);
        let Whole { slice, exports, bodies, classes } = self.slice_module(member);
        let purpose = Purpose::of_module(module);
        let root = |body| Root::Function(body, Box::default());
        self.compile(slice, exports, purpose, |session| {
            let description = describe(session);
            let (lowerer, layouts) = (&mut session.tables.lowerer, &mut session.tables.layouts);
            classes.into_iter().for_each(|class| lowerer.expect_calls(class));
            let cells =
                bodies.iter().map(|&(function, _)| StaticKey::Global(lowerer.cell(function)));
            let cells: Vec<StaticKey> = cells.collect();
            layouts.require_statics(lowerer, cells.clone())?;

            let roots = bodies.iter().map(|&(_, body)| root(body)).collect();
            let mut unit = session.unit(&cause, roots, source)?;
            for (&(function, body), cell) in bodies.iter().zip(cells) {
                let code = session.code_of(&root(body));
                let cell = session.tables.layouts.static_index(cell);
                let link = session.link();
                let function = link.origins[&function.into()].clone();
                if function.member == *member {
                    unit.statics.push((cell, Static::Code(code)));
                } else {
                    link.registry.modules[module].value.replacements.push((function, cell, code));
                }
            }
            Ok((description, unit))
        })
    }

    /// The unit that answers `request`, which is not the first.
    pub fn extend(&mut self, request: &Request, source: CodeSource) -> Result<Unit, Error> {
        let freed = || Error::Module(ilx::Error::new("", Default::default(), "it has been freed"));
        let owners = self.registry.owners_of_request(request).ok_or_else(freed)?;
        if let Some(tables) = self.answer_at_once(request) {
            return Ok(self.unit_without_code(request, tables));
        }

        let mut slicer = Slicer::new(&self.registry);
        let mut exports = Exports::default();
        let (mut shapes, mut lazy, mut selector) = (Vec::new(), None, None);
        let sliced = request.renumber(|sort, number| match sort {
            Sort::Type => slicer.ty(Type::new(number as usize)).index() as u32,
            Sort::Function => {
                let function = slicer.function(FuncId::new(number as usize));
                slicer.require(function);
                exports.entry_points.push(function);
                exports.entry_points.len() as u32 - 1
            }
            Sort::Static => {
                exports
                    .statics
                    .extend(slicer.declare_numbered(NameSpace::Static, number).as_static());
                exports.statics.len() as u32 - 1
            }
            Sort::Lazy => {
                let instance = slicer.instance(&self.registry.instances[number].key);
                slicer.require(instance.id);
                lazy = Some(instance);
                number
            }
            Sort::Shape => slicer.shape(Shape::from_u32(number)).as_u32(),
            Sort::Selector => {
                selector = Some(slicer.selector_key(&self.registry.selectors[number].key));
                number
            }
        });
        match sliced {
            Request::Method { shape, .. } => slicer.require_methods(Shape::from_u32(shape)),
            Request::Invoke(class, ref name, _) => slicer.require_named(class.in_compiler(), name),
            Request::Objects => {
                shapes = self.registry.shapes.iter().map(|(it, _)| Shape::from_u32(it)).collect();
                shapes.sort_unstable();
                shapes.iter().for_each(|&shape| _ = slicer.shape(shape));
            }
            _ => {}
        }

        let is_lazy = lazy.as_ref().is_some_and(|instance| !instance.type_args.is_empty());
        if is_lazy && self.registry.lazy_units >= limits::LAZY_COMPILATIONS {
            return Err(limits::Exceeded::LazyCompilations.into());
        }
        let is_started_at_once = matches!(request, Request::Lazy(_) | Request::Method { .. });
        let mut slice = slicer.finish();
        let keys = std::mem::take(&mut slice.shapes);
        let purpose = Purpose { owners, is_started_at_once, is_lazy };
        let ((), mut unit) = self.compile(slice, exports, purpose, |session| {
            let (lowerer, layouts) = (&mut session.tables.lowerer, &mut session.tables.layouts);
            for shape in shapes {
                let shape = keys.find(lowerer, shape);
                layouts.require_shape(lowerer, shape);
            }
            let local = sliced.renumber(|sort, number| match sort {
                Sort::Type | Sort::Function | Sort::Static => number,
                Sort::Lazy => lowerer.lazy(lazy.clone().expect("it was sliced")).as_u32(),
                Sort::Shape => keys.find(lowerer, Shape::from_u32(number)).as_u32(),
                Sort::Selector => lowerer.selector(selector.clone().expect("so was this")).as_u32(),
            });
            Ok(((), session.unit(&local, Vec::new(), source)?))
        })?;
        unit.request = request.clone();
        Ok(unit)
    }

    /// The answer to `request`, if the registry has it.
    fn answer_at_once(&mut self, request: &Request) -> Option<HostTables> {
        let mut types = Vec::new();
        let answer = match *request {
            Request::Type(ref kind) => {
                let found = self.find_type(kind);
                types.extend(found.map(|ty| (ty, kind.clone())));
                found.map_or(Answer::Nothing, Answer::Type)
            }
            Request::Lazy(number) => Answer::Code(self.registry.instances[number as u32].value?),
            _ => return None,
        };
        Some(HostTables { answers: vec![(request.clone(), answer)], types })
    }

    fn unit_without_code(&mut self, request: &Request, tables: HostTables) -> Unit {
        self.unit_count += 1;
        let (data, statics) = self.storage.finish_unit();
        Unit {
            request: request.clone(),
            code_start: self.code_start,
            data,
            statics,
            has_lazy_calls: false,
            debug_info: Vec::new(),
            symbols: Vec::new().into(),
            sites: image::SiteTable::default().into(),
            positions: image::Positions::default().into(),
            host_tables: tables.into(),
        }
    }

    /// A session for `slice`, which takes the registry and the storage.
    fn session(&mut self, slice: Slice, exports: Exports, purpose: Purpose) -> Session {
        let Slice { module, origins, .. } = slice;
        let mut imports = rustc_hash::FxHashMap::default();
        let mut compiled = Vec::new();
        for id in module.function_ids().filter(|&id| module[id].body.is_none()) {
            let origin = &origins[&id.into()];
            imports.extend(self.registry.facts(origin).import.map(|index| (id, index)));
            compiled.extend(self.registry.code_of(origin).map(|code| (id, code)));
        }
        let registry = std::mem::take(&mut self.registry);
        let storage = std::mem::replace(&mut self.storage, Storage::new());
        let link = Link::new(registry, origins, self.is_private, purpose);
        let layouts = Layouts::new(storage, Some(link));
        let mut session = Session::of(module, exports, imports, true, layouts, &self.options);
        session.resume(self.unit_count, self.code_start);
        for (id, code) in compiled {
            session.link_compiled(Instance { id, type_args: Box::default() }, code);
        }
        session
    }

    /// Has `work` make a unit of `slice`, and records it.
    ///
    /// If that fails, the registry keeps what it has gained, and the next unit brings the data for it.
    /// None of that is code, so no module is changed.
    fn compile<T>(
        &mut self,
        slice: Slice,
        exports: Exports,
        purpose: Purpose,
        work: impl FnOnce(&mut Session) -> Result<(T, Unit), Error>,
    ) -> Result<(T, Unit), Error> {
        let mut session = self.session(slice, exports, purpose.clone());
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let (extra, mut unit) = work(&mut session)?;
            session.record_instances(&purpose.owners);
            session.renumber_answers(&mut unit);
            Ok((extra, unit))
        }));
        if self.unit_count == 0 {
            self.stats = crate::CompileStats { erase_time: self.stats.erase_time, ..session.stats };
            self.passes = session.passes();
        }
        let Layouts { storage, link, .. } = session.tables.layouts;
        let Link { registry, constants, methods, .. } = link.expect("the session was lent one");
        self.registry = registry;
        self.storage = storage;

        let outcome: Result<(T, Unit), Error> =
            outcome.unwrap_or_else(|panic| resume_unwind(panic));
        let (extra, unit) = outcome?;
        self.unit_count += 1;
        self.code_start = unit.code_start;
        if self.is_private {
            let Purpose { owners, is_lazy, .. } = purpose;
            self.registry.lazy_units += usize::from(is_lazy);
            let record = registry::Unit { owners, constants, methods, is_lazy };
            if !unit.symbols.get().is_empty() {
                self.registry.code.insert(unit.code_start, record);
            } else if !record.constants.is_empty() {
                self.registry.other_units.push(record);
            }
        }
        Ok((extra, unit))
    }
}

impl Session {
    fn link(&mut self) -> &mut Link {
        self.tables.layouts.link.as_mut().expect("the session was lent one")
    }

    /// Lets later units call the instances that this one, which `owners` own, has compiled.
    fn record_instances(&mut self, owners: &Owners) {
        for lowered in self.tables.lowerer.take_lowered() {
            let code = lowered.func.map(|func| self.address(func));
            let link = self.tables.layouts.link.as_mut().expect("the session was lent one");
            let Some(origin) = link.origins.get(&lowered.instance.id.into()).cloned() else {
                continue;
            };
            link.registry.facts_mut(origin).is_small.get_or_insert(lowered.is_small);
            if code.is_some() {
                let number = link.instance(&self.tables.lowerer, &lowered.instance);
                let entry = &mut link.registry.instances[number];
                if owners.outlast(&entry.owners) {
                    entry.value = entry.value.or(code);
                }
            }
        }
    }

    /// Puts the requests that `unit` answers in the numbers that the runtime knows.
    fn renumber_answers(&mut self, unit: &mut Unit) {
        let lowerer = &self.tables.lowerer;
        let link = self.tables.layouts.link.as_mut().expect("the session was lent one");
        let exports = &self.exports;
        for (request, _) in &mut unit.host_tables.get_mut().answers {
            *request = request.renumber(|sort, number| match sort {
                Sort::Type => link.ty(lowerer, Type::new(number as usize)).index() as u32,
                Sort::Function => link.definition(exports.entry_points[number as usize]),
                Sort::Static => link.definition(exports.statics[number as usize]),
                Sort::Lazy => link.instance(lowerer, lowerer.lazy_key(Lazy::new(number as usize))),
                Sort::Shape => link.shape(lowerer, Shape::from_u32(number)),
                Sort::Selector => link.selector(lowerer, Selector::from_u32(number)).0,
            });
        }
    }
}
