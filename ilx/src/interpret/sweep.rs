//! Frees the added modules that nothing can reach.
//!
//! A module is reached by a name, by the host's hold on it, by a frame in its code, by a value or a
//! handle of its types, and by any module that uses it. Only then are its statics roots.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::heap::{Kind, Node, Val};
use super::live::{Live, Loaded};
use super::routine::RoutineId;
use super::{Interpreter, State};
use crate::link::{Member, NameSpace, make_blank};
use crate::{BodyId, Module, Symbol, Type, Types};

impl Interpreter {
    /// Frees all that neither the guest nor a handle can reach. This happens by itself as needed.
    pub fn collect(&mut self) {
        self.state.roots.release_dropped();
        self.state.heap.collect();
        let Some(live) = &mut self.live else { return };
        let is_alive = Marker::new(live, &self.state).run();
        let mut is_alive = is_alive.into_iter();
        let dead: Vec<Loaded> =
            live.modules.extract_if(.., |_| is_alive.next() == Some(false)).collect();
        live.survivors = live.modules.len();
        if dead.is_empty() {
            return;
        }

        let state = &mut self.state;
        let symbols: FxHashSet<Symbol> = dead.iter().flat_map(Loaded::ids).collect();
        let mut whole = Module::clone(&state.types.module);
        whole.types = state.types.table.clone();
        for &symbol in &symbols {
            make_blank(&mut whole, symbol);
            live.free[NameSpace::of(symbol) as usize].push(symbol);
            if let Symbol::Static(id) = symbol {
                state.statics[id.index()] = Val::Unit;
            }
        }
        live.free.iter_mut().for_each(|free| free.sort_unstable_by(|a, b| b.cmp(a)));
        live.replacements.retain(|&function, _| !symbols.contains(&function.into()));
        let dead_types = types_that_mention(&state.types.table, &symbols);
        state.types.forget(|ty| dead_types[ty.index()]);
        let is_dead = |source, args: &[Type]| {
            symbols.contains(&declaration(source)) || args.iter().any(|ty| dead_types[ty.index()])
        };
        state.routines.forget(&state.types, is_dead);
        state.types.module = whole.verify_slice().expect("nothing uses what has been removed");
        state.types.table = state.types.module.types.clone();
        state.heap.collect();
    }
}

impl Loaded {
    /// The ids that it takes in the whole.
    fn ids(&self) -> impl Iterator<Item = Symbol> {
        self.symbols.values().copied().chain(self.bodies.iter().map(|&id| id.into()))
    }
}

fn declaration(source: BodyId) -> Symbol {
    match source {
        BodyId::Function(id) => id.into(),
        BodyId::Closure(id) => id.into(),
    }
}

/// For each type, whether it mentions any of `symbols`. Its parts come before it.
fn types_that_mention(types: &Types, symbols: &FxHashSet<Symbol>) -> Vec<bool> {
    let mut mentions: Vec<bool> = Vec::new();
    for ty in (0..types.count()).map(Type::new) {
        let is_one = types.as_named(ty).is_some_and(|(id, _)| symbols.contains(&id.into()));
        mentions.push(is_one || types[ty].children().any(|part| mentions[part.index()]));
    }
    mentions
}

/// Modules are named by their places in [`Live::modules`].
struct Marker<'a> {
    live: &'a Live,
    state: &'a State,
    places: FxHashMap<&'a Member, usize>,
    /// The module that declares each symbol.
    owners: FxHashMap<Symbol, usize>,
    is_alive: Vec<bool>,
    modules: Vec<usize>,
    values: Vec<Val>,
    nodes: FxHashSet<*const Node>,
    types: FxHashSet<Type>,
}

impl<'a> Marker<'a> {
    fn new(live: &'a Live, state: &'a State) -> Marker<'a> {
        let all = || live.modules.iter().zip(0..);
        let places = all().map(|(it, place)| (&it.member, place)).collect();
        let owners = all().flat_map(|(it, place)| it.ids().map(move |id| (id, place))).collect();
        let is_alive = vec![false; live.modules.len()];
        let (modules, values, nodes, types) = Default::default();
        Marker { live, state, places, owners, is_alive, modules, values, nodes, types }
    }

    /// Whether each module is alive.
    fn run(mut self) -> Vec<bool> {
        let Marker { live, state, .. } = self;
        for (place, loaded) in live.modules.iter().enumerate() {
            if place == 0 || loaded.hold.strong_count() > 0 {
                self.module(place);
            }
        }
        live.scope.members().for_each(|member| self.module(self.places[member]));
        for (value, ty) in state.roots.iter() {
            self.values.push(value.clone());
            self.ty(ty);
        }
        for waiting in &state.waiting {
            self.values.extend(waiting.values().cloned());
            waiting.routines().for_each(|routine| self.routine(routine));
        }
        loop {
            if let Some(value) = self.values.pop() {
                self.value(&value);
            } else if let Some(place) = self.modules.pop() {
                self.look_into(&live.modules[place]);
            } else {
                return self.is_alive;
            }
        }
    }

    fn module(&mut self, place: usize) {
        if !std::mem::replace(&mut self.is_alive[place], true) {
            self.modules.push(place);
        }
    }

    /// No module owns the prelude.
    fn symbol(&mut self, symbol: Symbol) {
        if let Some(&place) = self.owners.get(&symbol) {
            self.module(place);
        }
    }

    fn look_into(&mut self, loaded: &Loaded) {
        loaded.member.dependencies().for_each(|member| self.module(self.places[member]));
        for symbol in loaded.ids() {
            match symbol {
                Symbol::Static(id) => self.values.push(self.state.statics[id.index()].clone()),
                Symbol::Function(id) => {
                    if let Some(&body) = self.live.replacements.get(&id) {
                        self.symbol(body.into());
                    }
                }
                Symbol::Type(_) => {}
            }
        }
    }

    fn ty(&mut self, ty: Type) {
        let types = &self.state.types.table;
        if self.types.insert(ty) {
            if let Some((id, _)) = types.as_named(ty) {
                self.symbol(id.into());
            }
            crate::with_stack(|| types[ty].children().for_each(|part| self.ty(part)));
        }
    }

    fn routine(&mut self, id: RoutineId) {
        let routine = &self.state.routines[id];
        self.symbol(declaration(routine.source));
        self.state.types[routine.type_args].iter().for_each(|&ty| self.ty(ty));
    }

    fn value(&mut self, value: &Val) {
        match value {
            Val::Node(node) | Val::Part(node, _) if self.nodes.insert(Rc::as_ptr(node)) => {
                // The types of the other kinds are known to whatever holds them.
                if let Kind::Object(ty) | Kind::Box(ty) = node.kind {
                    self.ty(ty);
                } else if let Kind::Partial { types, .. } = node.kind {
                    self.state.types[types].iter().for_each(|&ty| self.ty(ty));
                }
                self.values.extend(node.parts.borrow().iter().cloned());
            }
            &Val::Pointer(function, types, routine) => {
                self.symbol(function.into());
                self.state.types[types].iter().for_each(|&ty| self.ty(ty));
                self.routine(routine);
            }
            Val::Frames(frames) => frames.routines().for_each(|routine| self.routine(routine)),
            Val::Origin(origin) => origin.0.iter().for_each(|it| self.symbol(declaration(it.0))),
            _ => {}
        }
    }
}
