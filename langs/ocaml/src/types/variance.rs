//! How a type varies with its parts. Subtyping asks that, and so does the relaxed value restriction,
//! which generalises a variable that is only ever produced (Garrigue, "Relaxing the value
//! restriction", 2004).
//!
//! Translation rebuilds such a value at each type that it is used at. Where it cannot, the variable
//! is *pinned*, and is not generalised.

use rustc_hash::FxHashMap;

use super::{Builtin, DeclId, Level, Node, Privacy, Shape, Ty, Types};

/// The ways in which one type occurs in another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variance {
    /// Its values may come out of the other.
    produced: bool,
    /// They may go into it.
    consumed: bool,
    /// It occurs outside every polymorphic variant.
    exposed: bool,
    /// It is the argument of a tag, or in a tuple that is. Such a tag cannot be there if the type
    /// has no values, so nothing needs rebuilding.
    tagged: bool,
    /// It occurs in a mutable record, an existential package, or deeper in the argument of a tag.
    pinned: bool,
}

impl Variance {
    pub const COVARIANT: Variance =
        Variance { produced: true, consumed: false, exposed: true, tagged: false, pinned: false };
    pub const CONTRAVARIANT: Variance =
        Variance { produced: false, consumed: true, ..Self::COVARIANT };
    pub const INVARIANT: Variance = Variance { consumed: true, ..Self::COVARIANT };
    const TAGGED: Variance = Variance { exposed: false, tagged: true, ..Self::COVARIANT };

    pub fn is_produced(self) -> bool {
        self.produced
    }

    pub fn is_consumed(self) -> bool {
        self.consumed
    }

    /// Whether a type that varies so may be declared to vary as `declared`.
    pub fn is_within(self, declared: Variance) -> bool {
        (declared.produced || !self.produced) && (declared.consumed || !self.consumed)
    }

    fn join(self, other: Variance) -> Variance {
        Variance {
            produced: self.produced || other.produced,
            consumed: self.consumed || other.consumed,
            exposed: self.exposed || other.exposed,
            tagged: self.tagged || other.tagged,
            pinned: self.pinned || other.pinned,
        }
    }

    /// The variance of a position that is `inner` within one that is `self`.
    fn within(self, inner: Variance) -> Variance {
        let occurs = self != Variance::default();
        Variance {
            produced: self.produced && inner.produced || self.consumed && inner.consumed,
            consumed: self.produced && inner.consumed || self.consumed && inner.produced,
            exposed: self.exposed && inner.exposed,
            tagged: occurs && inner.tagged,
            pinned: occurs && inner.pinned || inner.exposed && (self.tagged || self.pinned),
        }
    }
}

impl Types {
    /// How a type varies with each part of `roots`, given how it varies with those.
    fn variances(&self, mut pending: Vec<(Ty, Variance)>) -> FxHashMap<Ty, Variance> {
        let mut found = FxHashMap::<Ty, Variance>::default();
        while let Some((ty, variance)) = pending.pop() {
            let known = found.entry(self.find(ty)).or_default();
            if known.join(variance) == *known {
                continue;
            }
            *known = known.join(variance);
            match self.node(ty) {
                &Node::Arrow(_, param, result) => {
                    pending.push((param, variance.within(Variance::CONTRAVARIANT)));
                    pending.push((result, variance.within(Variance::COVARIANT)));
                }
                Node::Named(decl, args) => {
                    let args = args.iter().zip(&self.decls[*decl].variance);
                    pending.extend(args.map(|(&arg, &own)| (arg, variance.within(own))));
                }
                node @ Node::Variant(_) => {
                    pending.extend(
                        node.children().map(|arg| (arg, variance.within(Variance::TAGGED))),
                    );
                }
                node => pending.extend(node.children().map(|child| (child, variance))),
            }
        }
        found
    }

    /// The variables of `ty` that a computed value cannot be polymorphic in, each with whether OCaml
    /// would let it be.
    fn restricted_variables(&self, ty: Ty) -> Vec<(Ty, bool)> {
        let variances = self.variances(vec![(ty, Variance::COVARIANT)]);
        let restricted = self.variables(&[ty]).into_iter().filter_map(|var| {
            let own = variances.get(&var)?;
            let is_row = matches!(self.nodes[var], Node::Variant(_));
            (own.consumed || own.pinned && !is_row).then_some((var, !own.consumed))
        });
        restricted.collect()
    }

    pub fn consumed_variables(&self, ty: Ty) -> Vec<Ty> {
        self.restricted_variables(ty).into_iter().map(|(var, _)| var).collect()
    }

    /// Whether `var` is a variable of the top level that OCaml could not have generalised either.
    pub fn is_weak(&self, var: Ty) -> bool {
        matches!(self.node(var), Node::Unknown(0))
            && !self.pinned.iter().any(|&own| self.find(own) == var)
    }

    /// Keeps the consumed variables of `ty` from being generalised at `level`.
    pub fn restrict(&mut self, ty: Ty, level: Level) {
        for (var, is_only_pinned) in self.restricted_variables(ty) {
            if is_only_pinned && level == 0 {
                self.pinned.push(var);
            }
            self.keep_monomorphic(var, level);
        }
    }

    /// Keeps the variable `var` from being generalised at `level`, if it is flexible.
    pub fn keep_monomorphic(&mut self, var: Ty, level: Level) {
        for own in self.variables(&[var]) {
            match self.nodes[own] {
                _ if !self.is_deeper(own, level) => {}
                Node::Unknown(_) => self.nodes[own] = Node::Unknown(level),
                _ => self.edit_row(own, |row| row.freedom = super::Freedom::Flexible(level)),
            }
        }
    }

    /// Works out the variance of declarations that may refer to each other. An abstract type keeps
    /// the variance that it was declared with.
    pub fn infer_variance(&mut self, group: &[DeclId]) {
        let is_known = |id: &DeclId| {
            let decl = &self.decls[*id];
            !decl.params.is_empty()
                && !decl.is_abstract()
                && !matches!(decl.shape, Shape::Extensible)
        };
        let group: Vec<_> = group.iter().copied().filter(is_known).collect();
        for &id in &group {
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
        if id == Builtin::Lazy.decl() {
            return vec![Variance::COVARIANT];
        }
        let is_pinned = decl.has_mutable_field() || matches!(decl.shape, Shape::Existential { .. });
        let part = Variance { pinned: is_pinned, ..Variance::COVARIANT };
        let mut roots = Vec::new();
        match (decl.manifest, &decl.shape) {
            (Some(manifest), _) => roots.push((manifest, Variance::COVARIANT)),
            (None, Shape::Record(fields)) => {
                roots.extend(
                    fields.iter().map(|own| (own.ty, Variance { consumed: own.mutable, ..part })),
                );
            }
            (None, _) => roots.extend(decl.parts().into_iter().map(|ty| (ty, part))),
        }
        if let Shape::Variant(cases) = &decl.shape {
            for indexing in cases.iter().filter_map(|case| case.indexing.as_ref()) {
                for (&param, &index) in decl.params.iter().zip(indexing.indices.iter()) {
                    if self.find(index) != param {
                        roots.extend([param, index].map(|ty| (ty, Variance::INVARIANT)));
                    }
                }
            }
        }
        let found = self.variances(roots);
        let is_private_row = matches!(decl.privacy, Privacy::Row(_)) && !decl.is_transparent;
        let of = |param: &Ty| match found.get(param) {
            // The tags that it does not show may mention the parameter.
            None if is_private_row => Variance::INVARIANT,
            own => own.copied().unwrap_or_default(),
        };
        decl.params.iter().map(of).collect()
    }
}
