//! Which abstract types of a first-class module can be boxed.
//!
//! One class of boxes can stand for any abstract type, whatever its parameters, so that code which
//! unpacks a module is compiled once for all the modules that it may be given. Packing converts each
//! value, putting what has such a type into a box. But nothing can be converted inside mutable data,
//! a polymorphic variant, the index of a GADT or a box.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::{Module, ModuleChecker};
use crate::infer::env::Meaning;
use crate::syntax::{Name, Path, Span};
use crate::types::{Builtin, DeclId, GENERIC, Node, Shape, Ty};

impl<'a> ModuleChecker<'_, 'a> {
    /// Represents those of `types` that are abstract by boxes.
    pub(super) fn make_abstract(&mut self, types: &[DeclId]) {
        let boxed = self.core.program.boxed.unwrap_or_else(|| {
            let decl =
                self.abstract_type(&Name { text: "abstract".into(), span: Span::default() }, 0);
            self.core.program.types.decls[decl].level = 0;
            decl
        });
        self.core.program.boxed = Some(boxed);
        let boxed = self.core.program.types.add(Node::Named(boxed, Rc::default()));
        for &decl in types {
            let decl = &mut self.core.program.types.decls[decl];
            if decl.manifest.is_none() && matches!(decl.shape, Shape::Abstract) {
                decl.hidden = Some(boxed);
            }
        }
    }

    fn is_boxed(&self, decl: DeclId) -> bool {
        self.core.program.boxed == Some(decl)
    }

    /// Notes that values of these types, which a match has revealed, may be put in boxes.
    pub(super) fn note_witnesses(&mut self, types: &[DeclId]) {
        let program = &mut self.core.program;
        program
            .witnesses
            .extend(types.iter().filter_map(|&decl| program.types.decls[decl].manifest));
    }

    /// Those of the types `own` that mention no abstract one among them, and none of `params`.
    pub(super) fn closed_types(&self, own: &[DeclId], params: &[Ty]) -> FxHashSet<DeclId> {
        let types = &self.core.program.types;
        let is_closed = |&start: &DeclId| {
            let mut seen = FxHashSet::from_iter([start]);
            let mut decls = vec![start];
            let mut pending = Vec::new();
            while let Some(decl) = decls.pop().map(|decl| &types.decls[decl]) {
                if decl.manifest.is_none() && matches!(decl.shape, Shape::Abstract) {
                    return false;
                }
                pending.extend(decl.manifest.into_iter().chain(decl.parts()));
                for ty in self.parts_of(&std::mem::take(&mut pending)) {
                    match *types.node(ty) {
                        _ if params.contains(&ty) => return false,
                        Node::Named(used, _)
                            if types.decls[used].level == GENERIC && seen.insert(used) =>
                        {
                            decls.push(used)
                        }
                        _ => {}
                    }
                }
            }
            true
        };
        own.iter().copied().filter(is_closed).collect()
    }

    /// `types` and every type that is written inside them, each once.
    fn parts_of(&self, types: &[Ty]) -> Vec<Ty> {
        let all = &self.core.program.types;
        let mut seen = FxHashSet::default();
        let mut found = Vec::new();
        let mut pending = types.to_vec();
        while let Some(ty) = pending.pop().map(|ty| all.find(ty)) {
            if seen.insert(ty) {
                found.push(ty);
                pending.extend(all.node(ty).children());
            }
        }
        found
    }

    /// The parts of `runtime_type`, the type of a package's field, that packing would have to convert
    /// where it cannot.
    pub(super) fn inconvertible_types(
        &self,
        runtime_type: Ty,
        closed: &FxHashSet<DeclId>,
    ) -> Vec<Ty> {
        let types = &self.core.program.types;
        let mut seen = FxHashSet::default();
        let mut found = Vec::new();
        let mut pending = vec![(runtime_type, false)];
        while let Some((ty, mut is_frozen)) = pending.pop() {
            if !seen.insert((types.find(ty), is_frozen)) {
                continue;
            }
            match *types.node(ty) {
                Node::Variant(_) => is_frozen = true,
                Node::Named(id, _) => {
                    let decl = &types.decls[id];
                    let is_own = decl.level == GENERIC && !closed.contains(&id);
                    if let (true, Some(manifest)) = (is_own, decl.manifest) {
                        pending.push((manifest, is_frozen));
                    } else if is_own && !matches!(decl.shape, Shape::Extensible) {
                        if is_frozen {
                            found.push(ty);
                        }
                        let holds_fast = is_frozen || self.holds_fast(id);
                        pending.extend(decl.parts().into_iter().map(|part| (part, holds_fast)));
                    }
                    is_frozen |= !decl.params.is_empty() && self.freezes_arguments(id);
                }
                _ => {}
            }
            pending.extend(types.node(ty).children().map(|child| (child, is_frozen)));
        }
        found
    }

    /// Whether something that has the type of an argument of `start` may be beyond conversion.
    fn freezes_arguments(&self, start: DeclId) -> bool {
        let types = &self.core.program.types;
        let mut seen = FxHashSet::from_iter([start]);
        let mut pending = vec![start];
        while let Some(id) = pending.pop() {
            let decl = &types.decls[id];
            let inner = decl.manifest.or(decl.hidden);
            let is_box = decl.manifest.is_none() && self.is_boxed(self.final_decl(id, true));
            if is_box || inner.is_none() && self.holds_fast(id) {
                return true;
            }
            for ty in self.parts_of(&inner.map_or_else(|| decl.parts(), |ty| vec![ty])) {
                match types.node(ty) {
                    Node::Variant(_) if !types.variables(&[ty]).is_empty() => return true,
                    &Node::Named(used, ref args) if !args.is_empty() && seen.insert(used) => {
                        pending.push(used)
                    }
                    _ => {}
                }
            }
        }
        false
    }

    /// Whether a value of this type cannot be rebuilt. For an abstract type that is a guess.
    fn holds_fast(&self, id: DeclId) -> bool {
        let decl = &self.core.program.types.decls[id];
        match &decl.shape {
            Shape::Abstract => {
                decl.variance.iter().any(|own| own.is_produced() && own.is_consumed())
            }
            Shape::Variant(cases) => cases.iter().any(|case| case.indexing.is_some()),
            Shape::Record(_) => decl.has_mutable_field() && id != Builtin::Lazy.decl(),
            Shape::Extensible | Shape::Existential { .. } => true,
        }
    }

    /// The paths in `module` of those of `types` that are boxed and have no parameters.
    pub(super) fn paths_of(&self, module: &Module<'a>, types: &[Ty], span: Span) -> Vec<Path> {
        let (&Module::Structure(scope), false) = (module, types.is_empty()) else {
            return Vec::new();
        };
        let all = &self.core.program.types;
        let mut paths = Vec::new();
        for entry in self.sorted_exports(scope) {
            let name = Name { text: entry.name, span };
            match entry.meaning {
                Meaning::Type(decl) if all.decls[decl].is_abstract() => {
                    let is_it = |&ty: &Ty| matches!(all.node(ty), Node::Named(own, args) if *own == decl && args.is_empty());
                    paths.extend(types.iter().any(is_it).then(|| name.into()));
                }
                Meaning::Module(inner) => {
                    for mut path in self.paths_of(&inner, types, span) {
                        path.modules.insert(0, name.clone());
                        paths.push(path);
                    }
                }
                _ => {}
            }
        }
        paths
    }
}
