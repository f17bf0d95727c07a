//! Which variables of a type are only ever produced, as the relaxed value restriction asks
//! (Garrigue, "Relaxing the value restriction", 2004).

use rustc_hash::FxHashMap;

use super::{Builtin, DeclId, Level, Node, Shape, Ty, Types};

/// Whether values of a type may come out of another, and whether they may go into it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variance {
    produced: bool,
    consumed: bool,
}

impl Variance {
    pub const COVARIANT: Variance = Variance { produced: true, consumed: false };
    pub const INVARIANT: Variance = Variance { produced: true, consumed: true };
    const CONTRAVARIANT: Variance = Variance { produced: false, consumed: true };

    fn join(self, other: Variance) -> Variance {
        Variance {
            produced: self.produced || other.produced,
            consumed: self.consumed || other.consumed,
        }
    }

    /// The variance of a position that is `inner` within one that is `self`.
    fn within(self, inner: Variance) -> Variance {
        Variance {
            produced: self.produced && inner.produced || self.consumed && inner.consumed,
            consumed: self.produced && inner.consumed || self.consumed && inner.produced,
        }
    }
}

impl Types {
    /// How `types` vary with each of their parts.
    fn variances(&self, types: &[Ty]) -> FxHashMap<Ty, Variance> {
        let mut found = FxHashMap::<Ty, Variance>::default();
        let mut pending: Vec<_> = types.iter().map(|&ty| (ty, Variance::COVARIANT)).collect();
        while let Some((ty, variance)) = pending.pop() {
            let known = found.entry(self.find(ty)).or_default();
            if known.join(variance) == *known {
                continue;
            }
            *known = known.join(variance);
            match self.node(ty) {
                &Node::Arrow(_, param, result) => {
                    pending.push((param, variance.within(Variance::CONTRAVARIANT)));
                    pending.push((result, variance));
                }
                Node::Named(decl, args) => {
                    let args = args.iter().zip(&self.decls[*decl].variance);
                    pending.extend(args.map(|(&arg, &own)| (arg, variance.within(own))));
                }
                node => pending.extend(node.children().map(|child| (child, variance))),
            }
        }
        found
    }

    /// The variables of `ty` whose values can go into it.
    pub fn consumed_variables(&self, ty: Ty) -> Vec<Ty> {
        let (mut variables, variances) = (self.variables(&[ty]), self.variances(&[ty]));
        variables.retain(|var| variances.get(var).is_some_and(|variance| variance.consumed));
        variables
    }

    /// Keeps the consumed variables of `ty` from being generalised at `level`.
    pub fn restrict(&mut self, ty: Ty, level: Level) {
        for var in self.consumed_variables(ty) {
            if let Node::Unknown(own) = &mut self.nodes[var] {
                *own = level.min(*own);
            }
        }
    }

    /// Works out the variance of declarations that may refer to each other.
    pub fn infer_variance(&mut self, group: &[DeclId]) {
        for &id in group {
            self.decls[id].variance.fill(Variance::default());
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in group.iter().rev() {
                let variance = self.variance_of(id);
                changed |= variance != self.decls[id].variance;
                self.decls[id].variance = variance;
            }
        }
    }

    fn variance_of(&self, id: DeclId) -> Vec<Variance> {
        let decl = &self.decls[id];
        let is_opaque = matches!(decl.shape, Shape::Abstract) && decl.manifest.is_none();
        if id == Builtin::Lazy.decl() {
            return vec![Variance::COVARIANT];
        }
        // A mutable record is invariant in every parameter, so it never has to change type.
        if decl.params.is_empty() || is_opaque || decl.has_mutable_field() {
            return vec![Variance::INVARIANT; decl.params.len()];
        }
        let found = self.variances(&decl.manifest.map_or_else(|| decl.parts(), |ty| vec![ty]));
        decl.params.iter().map(|param| found.get(param).copied().unwrap_or_default()).collect()
    }
}
