//! Adding modules to an interpreter.
//!
//! The interpreter runs one module: all that are alive, copied together. To add one is to make that
//! whole again with the same ids, and so takes time in proportion to it. That is as plain as it can
//! be, which suits what defines the meaning.

use std::fmt;
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;

use super::heap::Val;
use super::typed::Reader;
use super::{Argument, Interpreter};
use crate::host::wire::{ModuleSchema, Source, fits};
use crate::host::{FromGuest, RunError, ToGuest, Value};
use crate::link::{Copier, Definition, Form, Member, NameSpace, add_blank};
use crate::{Error, FuncId, Module, Scope, StaticId, Symbol, Type, Verified};

/// Dead modules are looked for when there are this many more than twice those that were alive.
const LEAST_GROWTH: usize = 16;

/// The modules of an interpreter that has been asked about them.
pub(super) struct Live {
    pub scope: Scope,
    /// The first is the one that it was made with, which keeps its ids and is never freed.
    pub modules: Vec<Loaded>,
    /// For each `replaceable fn` that has been redefined, the function with the latest body.
    pub replacements: FxHashMap<FuncId, FuncId>,
    /// The ids that freed modules have left, by name space.
    pub free: [Vec<Symbol>; 3],
    /// How many modules were alive when that was last known.
    pub survivors: usize,
}

pub(super) struct Loaded {
    pub member: Member,
    /// Where the whole has each of its definitions.
    pub symbols: FxHashMap<Symbol, Symbol>,
    /// The functions that have its bodies for earlier modules' `replaceable fn`s.
    pub bodies: Vec<FuncId>,
    /// The host's hold on it.
    pub hold: Weak<()>,
}

/// A module that was added to an [`Interpreter`]. The module is not freed while this is held.
#[derive(Clone)]
pub struct Added {
    member: Member,
    _hold: Rc<()>,
}

impl Added {
    /// As [`Interpreter::call`], for a function of this module, even if that is private or has been
    /// shadowed.
    pub fn call(
        &self,
        interpreter: &mut Interpreter,
        name: &str,
        args: &[Value],
    ) -> Result<Value, RunError> {
        let module = self.member.module(Form::Written);
        let is_named = |&it: &Symbol| **module.name(it) == *name && !module.is_extern(it);
        let own = module.top_level(NameSpace::Function).find(is_named);
        let live = interpreter.live();
        if !live.modules.iter().any(|it| it.member == self.member) {
            return Err(RunError::Mismatch(format!("`{name}` is another program's")));
        }
        let found = own.map(|it| live.symbol(&self.member.resolve(Form::Written, it)));
        let mut args: Vec<_> = args.iter().cloned().map(Argument::Value).collect();
        interpreter.call_found(name, found.and_then(Symbol::as_function), &[], &mut args)
    }
}

impl fmt::Debug for Added {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Added").finish_non_exhaustive()
    }
}

impl Live {
    fn new(base: &Verified) -> Live {
        let mut scope = Scope::new();
        let member = scope.bind(base, None, true).expect("it uses no other module");
        scope.publish(&member);
        let symbols = base.symbols().map(|symbol| (symbol, symbol)).collect();
        let base = Loaded { member, symbols, bodies: Vec::new(), hold: Weak::new() };
        let (replacements, free) = Default::default();
        Live { scope, modules: vec![base], replacements, free, survivors: 1 }
    }

    /// Where the whole has `definition`, whose module is alive.
    fn symbol(&self, definition: &Definition) -> Symbol {
        let owner = self.modules.iter().find(|it| it.member == definition.member);
        owner.expect("it is alive").symbols[&definition.symbol]
    }

    /// Copies `member` into `whole`, with ids from `free` while there are any.
    fn copy(&self, member: &Member, whole: &mut Module, free: &mut [Vec<Symbol>; 3]) -> Loaded {
        let mut copier = Copier::new(Form::Written);
        for loaded in &self.modules {
            for (&symbol, &copy) in &loaded.symbols {
                copier.assume(loaded.member.at(symbol), copy);
            }
        }
        let mut new_id = |whole: &mut Module, like: Symbol| {
            free[NameSpace::of(like) as usize].pop().unwrap_or_else(|| add_blank(whole, like))
        };
        let mut symbols = FxHashMap::default();
        for definition in member.definitions(Form::Written) {
            let copy = new_id(whole, definition.symbol);
            symbols.insert(definition.symbol, copy);
            copier.assign(definition, copy);
        }
        copier.fill_in(whole);
        for definition in member.definitions(Form::Written) {
            copier.copy_body(whole, &definition, symbols[&definition.symbol]);
        }
        let mut bodies = Vec::new();
        for (_, body) in member.replacements() {
            let id = new_id(whole, body.symbol).as_function().expect("it is a function");
            copier.detach_as(whole, &body, id);
            bodies.push(id);
        }
        Loaded { member: member.clone(), symbols, bodies, hold: Weak::new() }
    }
}

/// Live code. These mean what the methods of the same names do for an instance of compiled code.
impl Interpreter {
    /// The names that a new module can use: those of the first, and of what has been added.
    pub fn scope(&mut self) -> Scope {
        self.live().scope.clone()
    }

    /// Adds `module`. Its public names shadow any that were in [scope](Interpreter::scope), and it
    /// redefines the `replaceable fn`s that it declares again. If it fails, nothing has changed.
    pub fn add(&mut self, module: &Verified) -> Result<Added, Error> {
        self.add_module(module, true)
    }

    /// As [`Interpreter::add`], as if all its declarations were private.
    pub fn add_unnamed(&mut self, module: &Verified) -> Result<Added, Error> {
        self.add_module(module, false)
    }

    /// How many added modules have not been freed. [`Interpreter::collect`] frees all that are dead.
    pub fn module_count(&self) -> usize {
        self.live.as_ref().map_or(0, |live| live.modules.len() - 1)
    }

    /// The value of the static `name`.
    pub fn get_static<R: FromGuest>(&mut self, name: &str) -> Result<R, RunError> {
        let (id, ty) = self.find_static(name)?;
        let in_static = |error: RunError| error.within(format_args!("the static `{name}`"));
        let types = &mut self.state.types;
        let schema = &mut ModuleSchema { module: &types.module, types: &mut types.table };
        let wanted = R::value_type();
        if fits(schema, &wanted, ty).is_err() {
            return Err(in_static(self.state.unexpected(&format!("`{wanted}`"), ty)));
        }
        let value = self.state.statics[id.index()].clone();
        let mut budget = self.state.copy_budget();
        let source: &mut dyn Source =
            &mut Reader::new(&mut self.state, &mut budget, vec![(value, ty)], 0);
        R::read(source).map_err(in_static)
    }

    /// Stores `value` in the static `name`.
    pub fn set_static(&mut self, name: &str, value: impl ToGuest) -> Result<(), RunError> {
        let (id, ty) = self.find_static(name)?;
        let mut value = Some(value);
        let written = self
            .state
            .write_one(ty, &mut |sink| value.take().expect("a static is one value").write(sink));
        self.state.statics[id.index()] =
            written.map_err(|error| error.within(format_args!("the static `{name}`")))?;
        Ok(())
    }

    fn find_static(&mut self, name: &str) -> Result<(StaticId, Type), RunError> {
        let id = self.find(NameSpace::Static, name).and_then(Symbol::as_static);
        let missing = || RunError::Mismatch(format!("the module has no static named `{name}`"));
        let id = id.ok_or_else(missing)?;
        let ty = self.state.types.module[id].ty;
        Ok((id, self.state.types.resolve(ty, &[])))
    }

    /// The function or static that a host means by `name`: the newest in scope, or else one that the
    /// first module has kept private.
    pub(super) fn find(&self, space: NameSpace, name: &str) -> Option<Symbol> {
        let live = self.live.as_ref();
        let newest = live.and_then(|live| Some(live.symbol(live.scope.find(space, name)?)));
        newest.or_else(|| match space {
            NameSpace::Static => self.module.static_named(name).map(Symbol::from),
            _ => self.module.function_named(name).map(Symbol::from),
        })
    }

    fn live(&mut self) -> &mut Live {
        self.live.get_or_insert_with(|| Live::new(&self.module))
    }

    fn add_module(&mut self, module: &Verified, is_named: bool) -> Result<Added, Error> {
        let member = self.live().scope.bind(module, None, is_named)?;
        let Interpreter { live: Some(live), state, spare_imports, .. } = self else {
            unreachable!("it has just been made")
        };
        let mut whole = Module::clone(&state.types.module);
        whole.types = state.types.table.clone();
        let mut free = live.free.clone();
        let mut loaded = live.copy(&member, &mut whole, &mut free);
        let whole = whole.verify_slice()?;
        let imports = member.imports().filter_map(|it| loaded.symbols[&it.symbol].as_function());
        let imports = spare_imports.link(&whole, imports.collect()).map_err(Error::from)?;

        state.imports.extend(imports);
        state.types.table = whole.types.clone();
        state.types.module = whole.clone();
        state.statics.resize(whole.static_ids().len(), Val::Unit);
        for id in loaded.symbols.values().filter_map(|it| it.as_static()) {
            let ty = state.types.resolve(whole[id].ty, &[]);
            state.statics[id.index()] = state.types.zero(ty, &state.heap);
        }
        for ((function, _), &body) in member.replacements().zip(&loaded.bodies) {
            let function = live.symbol(function).as_function().expect("it is a function");
            live.replacements.insert(function, body);
            state.replace(function, body);
        }
        let hold = Rc::new(());
        loaded.hold = Rc::downgrade(&hold);
        live.scope.publish(&member);
        live.modules.push(loaded);
        live.free = free;
        if live.modules.len() > 2 * live.survivors + LEAST_GROWTH {
            self.collect();
        }
        Ok(Added { member, _hold: hold })
    }
}
