//! Finds the statics that one instruction stores to, before any load can happen.
//!
//! Whatever is known of the stored value is then known of every load, which is how the top-level
//! closures of a program become direct calls.
//!
//! The analysis explores the ILX code that the roots can reach, and stops at each store that is its
//! static's only one. When nothing is left to explore, and a single store is waiting, every run that
//! gets further passes that store. If no load of its static has been met, the store precedes them
//! all. The search then goes on behind it. It reads generic code as it is, so it covers instances
//! that are compiled later too.

use ilx::{Callee, FuncId, FunctionKind, Instr, Label, Place, StaticId, Type, Verified};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::catalog::Catalog;
use crate::options::Options;
use crate::world::{Global, Root};

#[derive(Default)]
pub struct Statics {
    /// For each such global, the function that initialises it.
    by_global: FxHashMap<Global, FuncId>,
    initialisers: FxHashSet<FuncId>,
}

impl Statics {
    /// The function whose store to `global` is the only one, and precedes every load.
    pub fn initialiser(&self, global: Global) -> Option<FuncId> {
        self.by_global.get(&global).copied()
    }

    pub fn is_initialiser(&self, function: FuncId) -> bool {
        self.initialisers.contains(&function)
    }

    pub fn new(catalog: &Catalog, options: &Options, roots: &[Root]) -> Statics {
        let module = &catalog.module;
        if options.open_world || !options.optimise || module.static_ids().len() == 0 {
            return Statics::default();
        }
        let mut search = Search::new(module);
        for root in roots {
            if let Root::Function(id, _) = root {
                search.enter(*id);
            }
        }
        let mut statics = Statics::default();
        loop {
            while let Some(point) = search.pending.pop() {
                search.run(point);
            }
            match search.waiting[..] {
                [] => return statics,
                [(id, (function, _))] if !search.loaded.contains(&id) => {
                    statics.initialisers.insert(function);
                    statics
                        .by_global
                        .extend(catalog.globals(id).into_iter().map(|global| (global, function)));
                }
                _ => {}
            }
            search.pending.extend(search.waiting.drain(..).map(|(_, after)| after));
        }
    }
}

/// An instruction: its function, and its index there.
type Point = (FuncId, usize);

/// What the search knows of a function that it has entered.
#[derive(Default)]
struct Progress {
    labels: FxHashMap<Label, usize>,
    is_reached: Vec<bool>,
    returns: bool,
    /// Where to go on once it is known to return; `None` for the index after a tail call.
    callers: Vec<(FuncId, Option<usize>)>,
}

struct Search<'a> {
    module: &'a Verified,
    store_counts: FxHashMap<StaticId, usize>,
    functions: FxHashMap<FuncId, Progress>,
    classes: FxHashSet<ilx::TypeId>,
    loaded: FxHashSet<StaticId>,
    pending: Vec<Point>,
    waiting: Vec<(StaticId, Point)>,
}

impl<'a> Search<'a> {
    fn new(module: &'a Verified) -> Search<'a> {
        let mut store_counts = FxHashMap::default();
        for (instr, _) in
            module.function_ids().flat_map(|id| &module[id].body).flat_map(|body| &body.code)
        {
            if let Instr::Store(Place::Static(id)) = instr {
                *store_counts.entry(*id).or_default() += 1;
            }
        }
        let (functions, classes, loaded, pending, waiting) = Default::default();
        Search { module, store_counts, functions, classes, loaded, pending, waiting }
    }

    fn enter(&mut self, id: FuncId) {
        if self.functions.contains_key(&id) {
            return;
        }
        let code = self.module[id].body.as_ref().map_or(&[][..], |body| &body.code);
        let labels = code.iter().enumerate().filter_map(|(index, (instr, _))| match instr {
            Instr::Label(label) => Some((*label, index)),
            _ => None,
        });
        let cases = self.module.cases(id);
        let returns = code.is_empty() || !cases.is_empty();
        let is_reached = vec![false; code.len()];
        self.functions.insert(
            id,
            Progress { labels: labels.collect(), is_reached, returns, callers: Vec::new() },
        );
        self.pending.push((id, 0));
        cases.iter().for_each(|&case| self.enter(case));
    }

    /// Any method of a class may run once an object of it exists.
    fn allocate(&mut self, ty: Type) {
        let module = self.module;
        let class = module.types.as_named(ty).map(|(id, _)| id);
        for class in std::iter::successors(class, |&class| module.base_class(class)) {
            if !self.classes.insert(class) {
                break;
            }
            module.methods(class).iter().for_each(|&method| self.enter(method));
        }
    }

    fn resume(&mut self, first: (FuncId, Option<usize>)) {
        let mut callers = vec![first];
        while let Some((id, index)) = callers.pop() {
            let progress = self.functions.get_mut(&id).expect("it has been entered");
            match index {
                Some(index) => self.pending.push((id, index)),
                None => {
                    progress.returns = true;
                    callers.append(&mut progress.callers);
                }
            }
        }
    }

    fn run(&mut self, (id, start): Point) {
        let function = &self.module[id];
        for (index, (instr, _)) in
            function.body.iter().flat_map(|body| body.code.iter().enumerate().skip(start))
        {
            let progress = self.functions.get_mut(&id).expect("it has been entered");
            if std::mem::replace(&mut progress.is_reached[index], true) {
                return;
            }
            let mut branch = |label: &Label| self.pending.push((id, progress.labels[label]));
            match instr {
                Instr::Branch(label) => return branch(label),
                Instr::Try(label)
                | Instr::BranchIf(_, label)
                | Instr::LoadKey(label)
                | Instr::LoadValue(label)
                | Instr::Suspend(_, _, label)
                | Instr::Checked(_, label) => branch(label),
                Instr::Switch(labels) => labels.iter().for_each(branch),
                Instr::DataCase(_, arms) => arms.iter().for_each(|(_, label)| branch(label)),
                Instr::Return => return self.resume((id, None)),
                Instr::Throw | Instr::Rethrow(_) | Instr::Trap => return,
                Instr::Load(Place::Static(loaded)) => drop(self.loaded.insert(*loaded)),
                Instr::Store(Place::Static(stored))
                    if self.store_counts[stored] == 1
                        && function.kind == FunctionKind::Plain
                        && function.generics.is_empty() =>
                {
                    return self.waiting.push((*stored, (id, index + 1)));
                }
                Instr::NewObject(ty) => self.allocate(*ty),
                Instr::FunctionPointer(function) => self.enter(function.id),
                Instr::Call(callee) | Instr::TailCall(callee) => {
                    if let Callee::Resume(_, _, spent) = callee {
                        branch(spent);
                    }
                    let after = (id, matches!(instr, Instr::Call(_)).then_some(index + 1));
                    if let Callee::Function(callee)
                    | Callee::Guarded(callee)
                    | Callee::Method(_, callee) = callee
                    {
                        self.enter(callee.id);
                        let callee =
                            self.functions.get_mut(&callee.id).expect("it has been entered");
                        if !callee.returns {
                            return callee.callers.push(after);
                        }
                    }
                    return self.resume(after);
                }
                _ => {}
            }
        }
    }
}
