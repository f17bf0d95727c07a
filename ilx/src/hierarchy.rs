//! The forest of declared types under `extends`, and the members that each one sees.
//!
//! No query walks a chain of bases, so deep inheritance costs little. A depth-first numbering
//! answers "is it a subclass" and "which member has this name". Skew-binary jump pointers (Myers,
//! "An applicative random-access stack", 1983) reach any ancestor in logarithmic time.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::problem::Problem;
use crate::{DeclKind, Dispatch, Error, FileSpan, FuncId, FunctionKind, Module, Name, TypeId};

/// What a name means in a declared type.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Member {
    /// The type that declares it, and its place among that type's own fields.
    Field(TypeId, u32),
    Method(FuncId),
}

/// One declared type's place in the forest.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub base: Option<TypeId>,
    /// An ancestor to skip to; a root's is itself.
    pub jump: TypeId,
    pub depth: u32,
    /// How many fields its bases have.
    pub first_field: u32,
    /// How many abstract methods it declares, or inherits and does not override.
    pub abstract_methods: u32,
    pub methods: SmallVec<[FuncId; 2]>,
    /// Whether it or a base is declared `identity`.
    pub has_identity: bool,
    /// It and its descendants are `order[enter..exit]`.
    enter: u32,
    exit: u32,
}

/// What a name means from each position of the depth-first order onwards.
type Meanings = SmallVec<[(u32, Option<Member>); 2]>;

#[derive(Clone, Debug)]
pub(crate) struct Hierarchy {
    nodes: Vec<Node>,
    /// Depth first, so a base comes before what extends it.
    pub order: Vec<TypeId>,
    members: FxHashMap<Name, Meanings>,
    /// For each function, the method that it overrides and the first of that chain.
    overrides: Vec<Option<(FuncId, FuncId)>>,
}

impl Hierarchy {
    /// Checks that bases are classes and form no cycle, and that members' names do not clash.
    /// Assumes nothing of `module`.
    pub fn new(module: &Module) -> Result<Hierarchy, Error> {
        let mut hierarchy = Hierarchy {
            nodes: Vec::with_capacity(module.type_count()),
            order: Vec::with_capacity(module.type_count()),
            members: FxHashMap::default(),
            overrides: vec![None; module.function_count()],
        };
        hierarchy.link(module)?;

        let mut children = vec![Vec::new(); module.type_count()];
        let mut pending = Vec::new();
        for id in module.all_type_ids().rev() {
            match hierarchy[id].base {
                Some(base) => children[base.index()].push((id, true)),
                None => pending.push((id, true)),
            }
        }
        while let Some((id, entering)) = pending.pop() {
            if entering {
                hierarchy.enter(module, id)?;
                pending.push((id, false));
                pending.append(&mut children[id.index()]);
            } else {
                hierarchy.leave(module, id);
            }
        }
        match module.all_type_ids().find(|&id| hierarchy[id].exit == 0) {
            Some(unreached) => Err(hierarchy.cycle_error(module, unreached)),
            None => Ok(hierarchy),
        }
    }

    /// Whether `id` is `base` or extends it, however indirectly.
    pub fn extends(&self, id: TypeId, base: TypeId) -> bool {
        (self[base].enter..self[base].exit).contains(&self[id].enter)
    }

    /// The nearest member called `name` in `id` or its bases.
    pub fn member(&self, id: TypeId, name: &str) -> Option<Member> {
        let meanings = self.members.get(name)?;
        let after = meanings.partition_point(|&(from, _)| from <= self[id].enter);
        meanings[after.checked_sub(1)?].1
    }

    /// The declarer of field number `index` of `id`, and the field's place among its own.
    pub fn field(&self, mut id: TypeId, index: u32) -> (TypeId, usize) {
        while let (true, Some(base)) = (index < self[id].first_field, self[id].base) {
            let jump = self[id].jump;
            id = if index < self[jump].first_field { jump } else { base };
        }
        (id, (index - self[id].first_field) as usize)
    }

    /// The method that `method` overrides, and the one that began their chain.
    pub fn overridden(&self, method: FuncId) -> Option<(FuncId, FuncId)> {
        self.overrides[method.index()]
    }

    /// Makes a node for each type, knowing its base and its methods.
    fn link(&mut self, module: &Module) -> Result<(), Error> {
        for id in module.all_type_ids() {
            let decl = &module[id];
            let is_class = |&id: &TypeId| matches!(module[id].kind, DeclKind::Class { .. });
            let class = |base| module.declaration_of(base).filter(is_class);
            let not_a_class = || module.error(decl.span, Problem::BadBase(decl.name.clone()));
            self.nodes.push(Node {
                base: decl.base().map(|base| class(base).ok_or_else(not_a_class)).transpose()?,
                jump: id,
                depth: 0,
                first_field: 0,
                abstract_methods: 0,
                methods: SmallVec::new(),
                has_identity: decl.has_identity,
                enter: 0,
                exit: 0,
            });
        }
        for id in module.all_function_ids() {
            let method = &module[id];
            let Some(owner) = method.owner() else { continue };
            match module.get_type(owner).map(|decl| &decl.kind) {
                Some(DeclKind::Class { .. } | DeclKind::Object { .. })
                    if module.is_prelude_type(owner) == module.is_prelude_function(id) =>
                {
                    self.nodes[owner.index()].methods.push(id);
                }
                _ => return Err(module.error(method.span, Problem::BadOwner(method.name.clone()))),
            }
        }
        Ok(())
    }

    fn enter(&mut self, module: &Module, id: TypeId) -> Result<(), Error> {
        let decl = &module[id];
        let mut node = self[id].clone();
        node.enter = self.order.len() as u32;
        self.order.push(id);
        if let Some(base_id) = node.base {
            let base = &self[base_id];
            let jump = &self[base.jump];
            let evenly_spaced = base.depth - jump.depth == jump.depth - self[jump.jump].depth;
            node.jump = if evenly_spaced { jump.jump } else { base_id };
            node.depth = base.depth + 1;
            node.first_field = base.first_field + module[base_id].fields.len() as u32;
            node.abstract_methods = base.abstract_methods;
            node.has_identity |= base.has_identity;
        }

        for (index, field) in decl.fields.iter().enumerate() {
            let member = Member::Field(id, index as u32);
            if let Some(earlier) = self.define(&field.name, node.enter, Some(member)) {
                return Err(clash(module, &field.name, field.span, earlier));
            }
        }
        for &method in &node.methods {
            let name = &module[method].name;
            let span = module[method].span;
            let earlier = self.define(name, node.enter, Some(Member::Method(method)));
            match (dispatch(module, method), earlier) {
                (Dispatch::Override, Some(Member::Method(old)))
                    if module[old].owner() != Some(id)
                        && dispatch(module, old) != Dispatch::Direct =>
                {
                    let root = self.overridden(old).map_or(old, |(_, root)| root);
                    self.overrides[method.index()] = Some((old, root));
                    node.abstract_methods -= u32::from(dispatch(module, old) == Dispatch::Abstract);
                }
                (Dispatch::Override, Some(Member::Method(old)))
                    if module[old].owner() == Some(id) =>
                {
                    return Err(clash(module, name, span, Member::Method(old)));
                }
                (Dispatch::Override, _) => {
                    return Err(module.error(span, Problem::NothingToOverride(name.clone())));
                }
                (_, Some(earlier)) => return Err(clash(module, name, span, earlier)),
                (dispatch, None) => {
                    node.abstract_methods += u32::from(dispatch == Dispatch::Abstract);
                }
            }
        }
        self.nodes[id.index()] = node;
        Ok(())
    }

    /// Gives the names that `id` declares the meanings that they had before it.
    fn leave(&mut self, module: &Module, id: TypeId) {
        let exit = self.order.len() as u32;
        self.nodes[id.index()].exit = exit;
        for field in &module[id].fields {
            self.define(&field.name, exit, None);
        }
        for method in self[id].methods.clone() {
            let hidden = self.overridden(method).map(|(old, _)| Member::Method(old));
            self.define(&module[method].name, exit, hidden);
        }
    }

    /// Sets what `name` means from position `from` of the order, and gives what it meant before.
    fn define(&mut self, name: &Name, from: u32, meaning: Option<Member>) -> Option<Member> {
        let meanings = self.members.entry(name.clone()).or_default();
        let before = meanings.last().and_then(|&(_, member)| member);
        if meanings.last().is_some_and(|&(start, _)| start == from) {
            meanings.pop();
        }
        meanings.push((from, meaning));
        before
    }

    /// Blames the last declaration of the cycle that the bases of `id` lead to.
    fn cycle_error(&self, module: &Module, id: TypeId) -> Error {
        let count = self.nodes.len();
        let cycle = std::iter::successors(Some(id), |&id| self[id].base).skip(count).take(count);
        let last = &module[cycle.max().unwrap_or(id)];
        module.error(last.span, Problem::InheritanceCycle(last.name.clone()))
    }
}

impl std::ops::Index<TypeId> for Hierarchy {
    type Output = Node;

    fn index(&self, id: TypeId) -> &Node {
        &self.nodes[id.index()]
    }
}

fn dispatch(module: &Module, method: FuncId) -> Dispatch {
    match module[method].kind {
        FunctionKind::Method { dispatch, .. } => dispatch,
        _ => Dispatch::Direct,
    }
}

fn clash(module: &Module, name: &Name, span: FileSpan, other: Member) -> Error {
    let other = match other {
        Member::Field(owner, index) => module[owner].fields[index as usize].span,
        Member::Method(method) => module[method].span,
    };
    let problem = Problem::Duplicate { what: "field or method", name: name.clone() };
    module.error(span.max(other), problem)
}
