//! Makes two types equal.

use rustc_hash::FxHashSet;

use super::{Level, Node, Ty, Types};
use crate::limits;

/// Why two types cannot be made equal.
#[derive(Clone, Copy, Debug)]
pub enum Mismatch {
    /// These parts of them differ.
    Clash(Ty, Ty),
    /// The variable would contain itself.
    Cycle(Ty),
    /// This type would leave its scope.
    Escape(Ty),
    TooLarge,
}

/// Remembers where a walk has been, once it is long enough for that to pay.
struct Visited<K> {
    steps: usize,
    seen: FxHashSet<K>,
}

impl<K: Eq + std::hash::Hash> Visited<K> {
    fn new() -> Self {
        Visited { steps: 0, seen: FxHashSet::default() }
    }

    fn is_new(&mut self, key: K, depth: usize) -> Result<bool, Mismatch> {
        self.steps += 1;
        if depth > limits::TYPE_DEPTH || self.seen.len() > limits::TYPE_SIZE {
            return Err(Mismatch::TooLarge);
        }
        Ok(self.steps < 32 || self.seen.insert(key))
    }
}

impl Types {
    pub fn unify(&mut self, found: Ty, expected: Ty) -> Result<(), Mismatch> {
        self.unify_at(found, expected, 0, &mut Visited::new())
    }

    fn unify_at(
        &mut self,
        a: Ty,
        b: Ty,
        depth: usize,
        visited: &mut Visited<(Ty, Ty)>,
    ) -> Result<(), Mismatch> {
        let (a, b) = (self.find(a), self.find(b));
        if a == b || !visited.is_new((a, b), depth)? {
            return Ok(());
        }
        let same_constructor = match (&self.nodes[a], &self.nodes[b]) {
            // Linking the newer variable to the older keeps chains of links short.
            (Node::Unknown(_), &Node::Unknown(level)) if b.index() > a.index() => {
                return self.assign(b, level, a);
            }
            (&Node::Unknown(level), _) => return self.assign(a, level, b),
            (_, &Node::Unknown(level)) => return self.assign(b, level, a),
            (Node::Arrow(a_label, ..), Node::Arrow(b_label, ..)) => a_label == b_label,
            (Node::Tuple(a_parts), Node::Tuple(b_parts)) => a_parts.len() == b_parts.len(),
            // An abbreviation may ignore its arguments, so they need not be equal.
            (Node::Named(a_decl, args), Node::Named(b_decl, _)) => {
                a_decl == b_decl && (args.is_empty() || self.decls[*a_decl].manifest.is_none())
            }
            (Node::Forall(a_params, a_body), Node::Forall(b_params, b_body))
                if a_params.len() == b_params.len() =>
            {
                let (a_params, b_params) = (a_params.clone(), b_params.clone());
                let (a_body, b_body) = (*a_body, *b_body);
                let renamed = self.substitute(a_body, &a_params, &b_params);
                return self.unify_at(renamed, b_body, depth + 1, visited);
            }
            _ => false,
        };
        if same_constructor {
            let (a, b) = (self.nodes[a].clone(), self.nodes[b].clone());
            let mut pairs = a.children().zip(b.children());
            return pairs.try_for_each(|(a, b)| self.unify_at(a, b, depth + 1, visited));
        }
        if let Some(a) = self.expand_once(a) {
            self.unify_at(a, b, depth, visited)
        } else if let Some(b) = self.expand_once(b) {
            self.unify_at(a, b, depth, visited)
        } else {
            Err(Mismatch::Clash(a, b))
        }
    }

    fn assign(&mut self, var: Ty, level: Level, ty: Ty) -> Result<(), Mismatch> {
        match self.lower(ty, var, level, 0, &mut Visited::new()) {
            Ok(()) => self.nodes[var] = Node::Link(ty),
            Err(Mismatch::Cycle(_)) if self.expand_once(ty).is_some() => {
                let expanded = self.expand_once(ty).unwrap_or(ty);
                return self.unify(var, expanded);
            }
            Err(mismatch) => return Err(mismatch),
        }
        Ok(())
    }

    /// Lowers the levels in `ty` to `level`, and checks that `var` does not occur in it.
    fn lower(
        &mut self,
        ty: Ty,
        var: Ty,
        level: Level,
        depth: usize,
        visited: &mut Visited<Ty>,
    ) -> Result<(), Mismatch> {
        let ty = self.find(ty);
        if !visited.is_new(ty, depth)? {
            return Ok(());
        }
        match self.nodes[ty].clone() {
            Node::Unknown(_) if ty == var => return Err(Mismatch::Cycle(ty)),
            Node::Unknown(own) => self.nodes[ty] = Node::Unknown(own.min(level)),
            Node::Rigid(own, _) if own > level => return Err(Mismatch::Escape(ty)),
            // A local abbreviation can leave its scope as what it stands for.
            Node::Named(decl, _) if self.decls[decl].level > level => {
                let expanded = self.expand_once(ty).ok_or(Mismatch::Escape(ty))?;
                self.nodes[ty] = Node::Link(expanded);
                self.lower(expanded, var, level, depth + 1, visited)?;
            }
            Node::Forall(..) => {}
            node => {
                for child in node.children() {
                    self.lower(child, var, level, depth + 1, visited)?;
                }
            }
        }
        Ok(())
    }
}
