//! Substitution and instantiation.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Freedom, Level, Node, Row, Ty, Types};

/// What each type that has been met is replaced by.
type Copies = FxHashMap<Ty, Ty>;

impl Types {
    /// Replaces `params` in `ty` by `args`, sharing what does not change.
    pub fn substitute(&mut self, ty: Ty, params: &[Ty], args: &[Ty]) -> Ty {
        if params.is_empty() {
            return ty;
        }
        self.copy(ty, &mut self.pairs(params, args))
    }

    pub fn substitute_all(&mut self, types: &[Ty], params: &[Ty], args: &[Ty]) -> Rc<[Ty]> {
        if params.is_empty() {
            return types.into();
        }
        let mut copies = self.pairs(params, args);
        types.iter().map(|&ty| self.copy(ty, &mut copies)).collect()
    }

    /// A new flexible variable for each of `params`. A row keeps its bounds.
    pub fn instantiate(&mut self, params: &[Ty], level: Level) -> Rc<[Ty]> {
        self.instantiate_under(params, level, (&[], &[]))
    }

    /// As [`Self::instantiate`], where the bounds may mention `outer` parameters, which are given
    /// with their arguments.
    pub fn instantiate_under(
        &mut self,
        params: &[Ty],
        level: Level,
        outer: (&[Ty], &[Ty]),
    ) -> Rc<[Ty]> {
        let fresh: Rc<[Ty]> = params.iter().map(|_| self.add(Node::Unknown(level))).collect();
        if params.iter().any(|&param| matches!(self.node(param), Node::Variant(_))) {
            let mut copies = self.pairs(params, &fresh);
            copies.extend(self.pairs(outer.0, outer.1));
            for (&param, &copy) in params.iter().zip(fresh.iter()) {
                if let Node::Variant(row) = self.node(param).clone() {
                    self.nodes[copy] = self.copy_row(&row, Freedom::Flexible(level), &mut copies);
                }
            }
        }
        fresh
    }

    fn pairs(&self, params: &[Ty], args: &[Ty]) -> Copies {
        params.iter().map(|&param| self.find(param)).zip(args.iter().copied()).collect()
    }

    fn copy(&mut self, ty: Ty, copies: &mut Copies) -> Ty {
        let ty = self.find(ty);
        if let Some(&copy) = copies.get(&ty) {
            return copy;
        }
        if self.nodes[ty].is_variable() || self.nodes[ty].children().next().is_none() {
            return ty;
        }
        let mut node = self.nodes[ty].clone();
        match &mut node {
            Node::Variant(_) if self.is_affected(ty, copies) => {
                return self.copy_variant(ty, copies);
            }
            Node::Forall(params, _) => {
                *params = params.iter().map(|&param| self.copy_variant(param, copies)).collect();
            }
            _ => {}
        }
        let mut changed = false;
        let mut child = |old: Ty| {
            let new = self.copy(old, copies);
            changed |= new != self.find(old);
            new
        };
        let node = match node {
            Node::Arrow(label, param, result) => Node::Arrow(label, child(param), child(result)),
            Node::Tuple(parts) => Node::Tuple(parts.iter().map(|&part| child(part)).collect()),
            Node::Named(decl, args) => Node::Named(decl, args.iter().map(|&a| child(a)).collect()),
            Node::Forall(params, body) => Node::Forall(params, child(body)),
            Node::Unknown(_) | Node::Link(_) | Node::Rigid(..) | Node::Variant(_) => node,
        };
        let copy = if changed { self.add(node) } else { ty };
        copies.insert(ty, copy);
        copy
    }

    /// Copies `ty` if it is a variant. The copy is noted before it is filled in, as it may be cyclic.
    fn copy_variant(&mut self, ty: Ty, copies: &mut Copies) -> Ty {
        let Node::Variant(row) = self.node(ty).clone() else { return ty };
        let copy = self.add(Node::Unknown(0));
        copies.insert(self.find(ty), copy);
        self.nodes[copy] = self.copy_row(&row, row.freedom, copies);
        copy
    }

    fn copy_row(&mut self, row: &Row, freedom: Freedom, copies: &mut Copies) -> Node {
        let mut row = Row { freedom, name: None, ..row.clone() };
        for arg in row.tags.iter_mut().flat_map(|tag| &mut tag.args) {
            *arg = self.copy(*arg, copies);
        }
        Node::Variant(Rc::new(row))
    }

    /// Whether `ty` has a part that is being replaced.
    fn is_affected(&self, ty: Ty, copies: &Copies) -> bool {
        let mut seen = FxHashSet::default();
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop().map(|ty| self.find(ty)) {
            match copies.get(&ty) {
                Some(&copy) if copy != ty => return true,
                None if seen.insert(ty) => pending.extend(self.nodes[ty].children()),
                _ => {}
            }
        }
        false
    }
}
