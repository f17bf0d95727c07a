//! Makes two types equal.

use std::iter::zip;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Builtin, DeclId, Equation, Freedom, Level, Node, Row, Shape, Ty, Types};
use crate::limits::{self, with_stack};
use crate::syntax::Symbol;

/// Why two types cannot be made equal.
#[derive(Clone, Debug)]
pub enum Mismatch {
    /// These parts of them differ.
    Clash(Ty, Ty),
    /// Two polymorphic variants in them disagree about this tag.
    Tag(Symbol),
    /// The variable would contain itself.
    Cycle(Ty),
    /// This type would leave its scope.
    Escape(Ty),
    TooLarge,
}

pub(super) type Outcome = Result<(), Mismatch>;

/// Remembers where a walk has been, once it is long enough for that to pay.
pub(super) struct Visited<K> {
    steps: usize,
    seen: FxHashSet<K>,
}

impl<K: Eq + std::hash::Hash> Visited<K> {
    pub fn new() -> Self {
        Visited { steps: 0, seen: FxHashSet::default() }
    }

    pub fn is_new(&mut self, key: K, depth: usize) -> Result<bool, Mismatch> {
        self.steps += 1;
        if depth > limits::TYPE_DEPTH || self.seen.len() > limits::TYPE_SIZE {
            return Err(Mismatch::TooLarge);
        }
        Ok(self.steps < 32 || self.seen.insert(key))
    }
}

/// The expansions that one walk has made. A recursive abbreviation then unfolds to a cycle, which
/// the walk notices, and not to ever new types.
#[derive(Default)]
pub(super) struct Unfolder(FxHashMap<(DeclId, Vec<Ty>), Ty>);

impl Unfolder {
    /// What an abbreviation or an equation says that `ty` is.
    pub fn unfold(&mut self, types: &mut Types, ty: Ty) -> Option<Ty> {
        match types.node(ty) {
            Node::Named(decl, args)
                if !args.is_empty() && types.decls[*decl].manifest.is_some() =>
            {
                let key = (*decl, args.iter().map(|&arg| types.find(arg)).collect());
                Some(*self.0.entry(key).or_insert_with(|| types.expand_once(ty).unwrap_or(ty)))
            }
            _ => types.expand_once(ty).or_else(|| types.equation_for(ty)),
        }
    }
}

struct Unification<'t> {
    types: &'t mut Types,
    visited: Visited<(Ty, Ty)>,
    unfolder: Unfolder,
    /// Whether a value has proved the types equal, so that equations may be added to make them so.
    is_proved: bool,
}

impl Types {
    pub fn unify(&mut self, found: Ty, expected: Ty) -> Outcome {
        self.unification(false).unify(found, expected, 0)
    }

    /// Makes the index of a GADT's constructor equal to that of the value that matches it, adding to
    /// [`Self::equations`] where it must. It fails only if no value could match.
    pub fn assume(&mut self, index: Ty, matched: Ty) -> Outcome {
        self.unification(true).unify(index, matched, 0)
    }

    fn unification(&mut self, is_proved: bool) -> Unification<'_> {
        Unification {
            types: self,
            visited: Visited::new(),
            unfolder: Unfolder::default(),
            is_proved,
        }
    }

    /// Keeps the variables of `ty` from being generalised at `level`.
    pub fn lower(&mut self, ty: Ty, level: Level) -> Outcome {
        self.lower_at(ty, None, level, 0, &mut Visited::new())
    }

    /// Lowers the levels in `ty` to `level`, and checks that `var` occurs in it only under variants.
    fn lower_at(
        &mut self,
        ty: Ty,
        mut var: Option<Ty>,
        level: Level,
        depth: usize,
        visited: &mut Visited<(Ty, bool)>,
    ) -> Outcome {
        let ty = self.find(ty);
        if !visited.is_new((ty, var.is_some()), depth)? {
            return Ok(());
        }
        let node = self.nodes[ty].clone();
        match node {
            Node::Unknown(_) if Some(ty) == var => return Err(Mismatch::Cycle(ty)),
            Node::Unknown(own) => self.nodes[ty] = Node::Unknown(own.min(level)),
            Node::Rigid(own, _) if own > level => return Err(Mismatch::Escape(ty)),
            // A local abbreviation can leave its scope as what it stands for.
            Node::Named(decl, _) if self.decls[decl].level > level => {
                let expanded = self.expand_once(ty).ok_or(Mismatch::Escape(ty))?;
                self.nodes[ty] = Node::Link(expanded);
                return self.lower_at(expanded, var, level, depth + 1, visited);
            }
            Node::Forall(..) => return Ok(()),
            Node::Variant(ref row) => {
                var = None;
                match row.freedom {
                    Freedom::Flexible(own) | Freedom::Rigid(own) if own <= level => return Ok(()),
                    Freedom::Flexible(_) => {
                        self.edit_row(ty, |row| row.freedom = Freedom::Flexible(level))
                    }
                    Freedom::Rigid(_) => return Err(Mismatch::Escape(ty)),
                    Freedom::Exact | Freedom::Private(_) => {}
                }
            }
            _ => {}
        }
        let outcome =
            node.children().try_for_each(|own| self.lower_at(own, var, level, depth + 1, visited));
        // An abbreviation may drop its argument, or put it under a variant.
        if matches!(outcome, Err(Mismatch::Cycle(_) | Mismatch::Escape(_)))
            && let Some(expanded) = self.expand_once(ty)
        {
            self.lower_at(expanded, var, level, depth + 1, &mut Visited::new())?;
            self.nodes[ty] = Node::Link(expanded);
            return Ok(());
        }
        outcome
    }

    /// Whether two instances of `decl` can be equal only if their arguments at `index` are.
    fn is_injective(&self, decl: DeclId, index: usize) -> bool {
        let decl = &self.decls[decl];
        !decl.is_abstract() || decl.hidden.is_none() || decl.injective[index]
    }

    /// Whether `ty` might be some other type, for all that the checker can see.
    fn is_opaque(&self, ty: Ty) -> bool {
        match self.node(ty) {
            Node::Rigid(..) => true,
            Node::Named(decl, _) => self.decls[*decl].is_abstract() && Builtin::of(*decl).is_none(),
            _ => false,
        }
    }

    /// Whether two types have constructors or fields of the same names, so that a signature might
    /// have hidden that they are one.
    fn are_defined_alike(&self, a: Ty, b: Ty) -> bool {
        let (&Node::Named(a, _), &Node::Named(b, _)) = (self.node(a), self.node(b)) else {
            return false;
        };
        match (&self.decls[a].shape, &self.decls[b].shape) {
            (Shape::Variant(xs), Shape::Variant(ys)) => {
                xs.iter().map(|own| &own.name).eq(ys.iter().map(|own| &own.name))
            }
            (Shape::Record(xs), Shape::Record(ys)) => {
                xs.iter().map(|own| &own.name).eq(ys.iter().map(|own| &own.name))
            }
            (x, y) => matches!((x, y), (Shape::Extensible, Shape::Extensible)),
        }
    }

    /// If an equation can say what `ty` is, the level at which `ty` was introduced.
    fn equation_level(&self, ty: Ty) -> Option<Level> {
        match self.node(ty) {
            Node::Rigid(level, Some(name)) if !name.starts_with('\'') => Some(*level),
            Node::Named(decl, args) if args.is_empty() && self.is_opaque(ty) => {
                Some(self.decls[*decl].level)
            }
            _ => None,
        }
    }
}

impl Unification<'_> {
    fn unify(&mut self, a: Ty, b: Ty, depth: usize) -> Outcome {
        let types = &mut *self.types;
        let a = types.find(a);
        let b = types.find(b);
        if types.is_plainly(a, b) || !self.visited.is_new((a, b), depth)? {
            return Ok(());
        }
        let same_constructor = match (&types.nodes[a], &types.nodes[b]) {
            // Linking the newer variable to the older keeps chains of links short.
            (Node::Unknown(_), &Node::Unknown(level)) if b.index() > a.index() => {
                return self.assign(b, level, a);
            }
            (&Node::Unknown(level), _) => return self.assign(a, level, b),
            (_, &Node::Unknown(level)) => return self.assign(b, level, a),
            (Node::Variant(x), Node::Variant(y)) => {
                let rows = [x.clone(), y.clone()];
                return self.rows([a, b], rows, depth);
            }
            (Node::Arrow(a_label, ..), Node::Arrow(b_label, ..)) => a_label == b_label,
            (Node::Tuple(a_parts), Node::Tuple(b_parts)) => a_parts.len() == b_parts.len(),
            // An abbreviation may ignore its arguments, so they need not be equal.
            (Node::Named(a_decl, _), Node::Named(b_decl, _)) => {
                a_decl == b_decl && types.decls[*a_decl].manifest.is_none()
            }
            (Node::Forall(a_params, a_body), Node::Forall(b_params, b_body))
                if a_params.len() == b_params.len() =>
            {
                let (a_params, b_params) = (a_params.clone(), b_params.clone());
                let a_body = *a_body;
                let b_body = *b_body;
                let renamed = types.substitute(a_body, &a_params, &b_params);
                return self.unify(renamed, b_body, depth + 1);
            }
            _ => false,
        };
        if same_constructor {
            let [a, b] = [a, b].map(|ty| types.nodes[ty].clone());
            for (index, (x, y)) in zip(a.children(), b.children()).enumerate() {
                if !matches!(a, Node::Named(decl, _) if self.is_proved && !self.types.is_injective(decl, index))
                {
                    self.unify(x, y, depth + 1)?;
                }
            }
            Ok(())
        } else if let Some(a) = self.unfolder.unfold(types, a) {
            with_stack(|| self.unify(a, b, depth))
        } else if let Some(b) = self.unfolder.unfold(types, b) {
            with_stack(|| self.unify(a, b, depth))
        } else if self.is_proved && (types.is_opaque(a) || types.is_opaque(b)) {
            self.add_equation(a, b);
            Ok(())
        } else if self.is_proved && types.are_defined_alike(a, b) {
            Ok(())
        } else {
            Err(Mismatch::Clash(a, b))
        }
    }

    fn assign(&mut self, var: Ty, level: Level, ty: Ty) -> Outcome {
        let mut outcome = self.types.lower_at(ty, Some(var), level, 0, &mut Visited::new());
        // The type may be an abbreviation of the variable itself.
        if outcome.is_err() && self.types.expand(ty) == var {
            outcome = Ok(());
        } else if outcome.is_ok() {
            self.types.nodes[var] = Node::Link(ty);
        }
        outcome
    }

    /// Explains the newer of two types by the other. Nothing is learnt if that would be circular.
    fn add_equation(&mut self, a: Ty, b: Ty) {
        let types = &mut *self.types;
        let (subject, meaning) = match [a, b].map(|ty| types.equation_level(ty)) {
            [None, None] => return,
            [first, second] if first >= second => (a, b),
            _ => (b, a),
        };
        let mut seen = FxHashSet::default();
        let mut pending = vec![meaning];
        while let Some(ty) = pending.pop().map(|ty| types.find(ty)) {
            if types.is_plainly(ty, subject) {
                return;
            }
            if seen.insert(ty) {
                pending.extend(types.nodes[ty].children().chain(types.equation_for(ty)));
            }
        }
        types.equations.push(Equation { subject, meaning });
    }

    /// The two are joined before their arguments are unified, as those may lead back to them.
    fn rows(&mut self, [a, b]: [Ty; 2], [x, y]: [Rc<Row>; 2], depth: usize) -> Outcome {
        let types = &mut *self.types;
        let mismatch = |tag: Option<Symbol>| tag.map_or(Mismatch::Clash(a, b), Mismatch::Tag);
        let pairs = match (x.flexible_level(), y.flexible_level()) {
            (Some(first), Some(second)) => {
                let level = first.min(second);
                let (row, pairs) = types.merge(&x, &y, level).map_err(mismatch)?;
                types.lower(a, level)?;
                types.lower(b, level)?;
                types.nodes[a] = Node::Link(b);
                types.nodes[b] = Node::Variant(Rc::new(row));
                pairs
            }
            (Some(level), None) => {
                let pairs = x.fit(&y).map_err(mismatch)?;
                types.lower(b, level)?;
                types.nodes[a] = Node::Link(b);
                pairs
            }
            (None, Some(level)) => {
                let pairs = y.fit(&x).map_err(mismatch)?;
                types.lower(a, level)?;
                types.nodes[b] = Node::Link(a);
                pairs.into_iter().map(|(y, x)| (x, y)).collect()
            }
            (None, None) if self.is_proved && x.freedom != y.freedom => return Ok(()),
            (None, None) => x.fit(&y).map_err(mismatch)?,
        };
        let outcome = pairs.into_iter().try_for_each(|(x, y)| self.unify(x, y, depth + 1));
        // The message shows them as they were.
        if outcome.is_err() {
            self.types.nodes[a] = Node::Variant(x);
            self.types.nodes[b] = Node::Variant(y);
        }
        outcome
    }
}
