//! The compiler of a live program: one that takes new modules as it runs.
//!
//! No table here is in proportion to a unit's cost, and none outlives what it describes. Each unit
//! is compiled from a [slice] of the program by a [`Session`] of its own, which is then dropped. What
//! units must agree on, such as the descriptor of `List<i64>`, is kept in a [`Registry`] under a key
//! that is the same in every slice, and a [`Link`] translates. Each entry names the modules that it is
//! made of, so [`sweep`] can drop it with them.
//!
//! No unit sees all the objects and calls of the program, so a table of methods may lack an entry.
//! A virtual call tests for that, and has the method compiled.

mod fork;
mod link;
mod registry;
mod slice;
mod sweep;
mod table;
mod units;

use std::sync::Arc;

use ilx::link::{Definition, Form, Member, NameSpace};
use ilx::{FuncId, Scope, Symbol, TypeId, TypeKind, Verified};
use ilx_runtime::image::{self, CodeOffset, Export, Static};

pub(crate) use self::fork::Fork;
pub(crate) use self::link::Link;
use self::registry::{Module, Registry};
use self::sweep::Marks;
use self::table::Owners;
use crate::compiler::Session;
use crate::layout::Storage;
use crate::{CompileStats, Error, Options, PassReport};

/// What the compiler knows of a live program, or of one instance's copy of it.
#[derive(Clone)]
pub(crate) struct Linker {
    pub unit_count: usize,
    /// Of the first unit.
    pub stats: CompileStats,
    pub passes: PassReport,
    options: Options,
    /// Whether it serves one instance. If not, nothing that it makes is ever freed.
    is_private: bool,
    /// How many entry points and statics the program has, which have the first numbers.
    export_counts: (usize, usize),
    scope: Scope,
    registry: Registry,
    storage: Storage,
    code_start: CodeOffset,
    marks: Marks,
}

impl Linker {
    /// A linker that has made no unit yet.
    pub fn new(source: &Verified, options: &Options) -> Result<Linker, Error> {
        let mut linker = Linker {
            unit_count: 0,
            stats: CompileStats::default(),
            passes: PassReport::default(),
            options: options.clone(),
            is_private: false,
            export_counts: (0, 0),
            scope: Scope::new(),
            registry: Registry::new(),
            storage: Storage::new(),
            code_start: 0,
            marks: Marks::default(),
        };
        let start = std::time::Instant::now();
        let base = linker.bind(source, true)?;
        linker.stats.erase_time = start.elapsed();
        linker.scope.publish(&base);
        // The runtime names these by their places in the interface.
        let (entry_points, statics) = Session::exports(source, options)?;
        linker.export_counts = (entry_points.len(), statics.len());
        let functions = entry_points.into_iter().map(Symbol::Function);
        for symbol in functions.chain(statics.into_iter().map(Symbol::Static)) {
            linker.registry.definition(base.at(symbol));
        }
        linker.number_imports(&base, 0..);
        Ok(linker)
    }

    /// The copy that serves one instance.
    fn into_private(mut self) -> Linker {
        self.is_private = true;
        self.options.prepare_image = false;
        self
    }

    /// Erases `module` and finds what it uses. It lasts as long as the result, unless it is reached.
    fn bind(&mut self, module: &Verified, is_named: bool) -> Result<Arc<Member>, Error> {
        let erased = ilx_erase::erase(module);
        let member = Arc::new(self.scope.bind(module, Some(erased), is_named)?);
        let mut needs: Vec<u32> =
            member.dependencies().map(|it| self.registry.module(it)).collect();
        needs.sort_unstable();
        needs.dedup();
        let is_own = |&id: &FuncId| module[id].owner().is_none() && !module.is_extern(id);
        let functions =
            module.function_ids().filter(is_own).map(|id| (module[id].name.clone(), id));
        let record = Module {
            needs,
            functions: functions.collect(),
            hold: Arc::downgrade(&member),
            ..Module::default()
        };
        self.registry.modules.intern(Member::clone(&member), Owners::default(), || record);
        Ok(member)
    }

    /// Says which of the instance's host functions serve the new imports of `member`.
    fn number_imports(&mut self, member: &Member, indices: impl IntoIterator<Item = usize>) {
        for (import, index) in member.imports().zip(indices) {
            self.registry.facts_mut(import).import = Some(index);
        }
    }

    /// Lets later modules name what `member` declares. Gives the cells that it redefines.
    fn publish(&mut self, member: &Member) -> Vec<(u32, Static)> {
        self.scope.publish(member);
        let module = self.registry.module(member);
        let replacements = std::mem::take(&mut self.registry.modules[module].value.replacements);
        let replace = |(function, cell, code): (Definition, u32, CodeOffset)| {
            let home = self.registry.module(&function.member);
            self.registry.modules[home].value.replaced_by.insert(function.symbol, module);
            (cell, Static::Code(code))
        };
        replacements.into_iter().map(replace).collect()
    }

    /// The number of a function or a static: one of `within`, or else one that is in scope.
    fn find(
        &mut self,
        within: Option<&Member>,
        space: NameSpace,
        name: &str,
    ) -> Option<(usize, Export)> {
        let definition = match within {
            Some(member) => {
                let functions =
                    &self.registry.modules[self.registry.module(member)].value.functions;
                member.resolve(Form::Written, *functions.get(name)?)
            }
            None => self.scope.find(space, name)?.clone(),
        };
        let export = Export::new(definition.member.module(Form::Written), definition.symbol);
        Some((self.registry.definition(definition) as usize, export))
    }

    /// The type that a host means by `kind`, whose parts are in the registry, if it is in scope.
    fn find_type(&mut self, kind: &image::TypeKind) -> Option<image::Type> {
        let base = self.registry.base().clone();
        let mut named = |definition| TypeId::new(self.registry.definition(definition) as usize);
        let kind = match *kind {
            image::TypeKind::Array(element) => TypeKind::Array(element.in_compiler()),
            image::TypeKind::Buffer(space, element) => {
                TypeKind::Buffer(space, element.in_compiler())
            }
            image::TypeKind::Func(param, result) => {
                let func = named(base.at(base.module(Form::Erased).prelude().func(1)));
                TypeKind::Named(func, [param.in_compiler(), result.in_compiler()].into())
            }
            image::TypeKind::Named(ref name, ref args) => {
                let definition = self.scope.find(NameSpace::Type, name)?;
                let decl = &definition.member.module(Form::Written)[definition.symbol.as_type()?];
                if decl.generics.len() != args.len() {
                    return None;
                }
                let args = args.iter().map(|arg| arg.in_compiler()).collect();
                TypeKind::Named(named(definition.clone()), args)
            }
            _ => return None,
        };
        Some(image::Type::of(self.registry.ty(kind)))
    }
}
