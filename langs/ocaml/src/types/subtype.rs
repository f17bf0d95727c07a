//! The subtyping of `:>`. It relates polymorphic variants, and a private abbreviation to its
//! definition, through whatever varies with them. A subtype is represented just as its supertype.

use std::iter::zip;

use super::unify::{Outcome, Unfolder, Visited};
use super::{Freedom, Level, Mismatch, Node, Privacy, Row, RowTag, Ty, Types};

/// Through how many nested variants of the supertype a type that is not yet known is left open to
/// be a proper subtype. Below those it is taken to be equal.
const OPEN_VARIANTS: u32 = 2;

struct Subtyping<'t> {
    types: &'t mut Types,
    level: Level,
    visited: Visited<(Ty, Ty)>,
    unfolder: Unfolder,
    /// How many variants that were not known enclose this point.
    guessed: u32,
}

impl Types {
    /// Makes `sub` a subtype of `sup`. New variables have `level`.
    pub fn subtype(&mut self, sub: Ty, sup: Ty, level: Level) -> Outcome {
        let unfolder = Unfolder::default();
        Subtyping { types: self, level, visited: Visited::new(), unfolder, guessed: 0 }
            .relate(sub, sup, 0)
    }
}

impl Subtyping<'_> {
    fn relate(&mut self, sub: Ty, sup: Ty, depth: usize) -> Outcome {
        let [sub, sup] = [sub, sup].map(|ty| self.types.find(ty));
        if self.types.is_plainly(sub, sup) || !self.visited.is_new((sub, sup), depth)? {
            return Ok(());
        }
        let [a, b] = [sub, sup].map(|ty| self.unfolded(ty));
        let depth = depth + 1;
        match (self.types.node(a).clone(), self.types.node(b).clone()) {
            (Node::Unknown(_), Node::Variant(row))
                if row.is_closed && self.guessed < OPEN_VARIANTS =>
            {
                let any = self.types.variant(Vec::new(), false, self.level);
                self.types.unify(a, any)?;
                self.guessed += 1;
                self.relate(any, b, depth)?;
                self.guessed -= 1;
                Ok(())
            }
            (Node::Variant(row), Node::Unknown(_)) if row.is_closed => {
                let tags = row.tags.iter().map(|tag| RowTag { is_present: true, ..tag.clone() });
                let larger = self.types.variant(tags.collect(), false, self.level);
                self.types.unify(larger, b)
            }
            (Node::Unknown(_), node)
                if self.guessed < OPEN_VARIANTS
                    && let Some(blank) = self.blank(&node) =>
            {
                self.types.unify(a, blank)?;
                self.relate(blank, b, depth)
            }
            (Node::Variant(x), Node::Variant(y)) => self.rows([a, b], [&x, &y], depth),
            (Node::Arrow(x, x_param, x_result), Node::Arrow(y, y_param, y_result)) if x == y => {
                self.relate(y_param, x_param, depth)?;
                self.relate(x_result, y_result, depth)
            }
            (Node::Tuple(xs), Node::Tuple(ys)) if xs.len() == ys.len() => {
                zip(&*xs, &*ys).try_for_each(|(&x, &y)| self.relate(x, y, depth))
            }
            (Node::Named(decl, xs), Node::Named(other, ys)) if decl == other => {
                for (index, (&x, &y)) in zip(&*xs, &*ys).enumerate() {
                    let variance = self.types.decls[decl].variance[index];
                    match (variance.is_produced(), variance.is_consumed()) {
                        (true, true) => self.types.unify(x, y)?,
                        (true, false) => self.relate(x, y, depth)?,
                        (false, true) => self.relate(y, x, depth)?,
                        (false, false) => {}
                    }
                }
                Ok(())
            }
            (_, Node::Unknown(_)) => self.types.unify(sub, sup),
            (Node::Named(decl, args), _)
                if let Privacy::Abbreviation(bound) = self.types.decls[decl].privacy =>
            {
                let params = self.types.decls[decl].params.clone();
                let bound = self.types.substitute(bound, &params, &args);
                self.relate(bound, sup, depth)
            }
            _ => self.types.unify(sub, sup),
        }
    }

    fn unfolded(&mut self, mut ty: Ty) -> Ty {
        for _ in 0..crate::limits::TYPE_SIZE {
            let Some(next) = self.unfolder.unfold(self.types, ty) else { break };
            ty = next;
        }
        ty
    }

    fn unknown(&mut self) -> Ty {
        self.types.add(Node::Unknown(self.level))
    }

    /// A type with the outermost constructor of `node` and unknown parts, if it has parts.
    fn blank(&mut self, node: &Node) -> Option<Ty> {
        let blank = match node {
            Node::Arrow(label, ..) => Node::Arrow(label.clone(), self.unknown(), self.unknown()),
            Node::Tuple(parts) => Node::Tuple(parts.iter().map(|_| self.unknown()).collect()),
            Node::Named(decl, args) if !args.is_empty() => {
                let params = self.types.decls[*decl].params.clone();
                Node::Named(*decl, self.types.instantiate(&params, self.level))
            }
            _ => return None,
        };
        Some(self.types.add(blank))
    }

    fn rows(&mut self, [sub, sup]: [Ty; 2], [x, y]: [&Row; 2], depth: usize) -> Outcome {
        if x.flexible_level().is_some() && y.freedom == Freedom::Exact {
            // Whatever tags it turns out to have must be among those of the supertype.
            let allowed = y.tags.iter().map(|tag| match x.tag(tag.hash) {
                Some(own) => RowTag { is_present: false, ..own.clone() },
                None => RowTag::new(&tag.name, tag.args.first().map(|_| self.unknown()), false),
            });
            let allowed = allowed.collect();
            let bound = self.types.variant(allowed, true, self.level);
            self.types.unify(sub, bound)?;
        } else if !x.is_closed
            || y.flexible_level().is_none() && x.freedom == y.freedom && x.freedom != Freedom::Exact
        {
            return self.types.unify(sub, sup);
        }
        let Node::Variant(x) = self.types.node(sub).clone() else { unreachable!("it is a row") };
        if y.flexible_level().is_some() {
            // Whatever tags the subtype may have, the supertype must.
            let needed = x.tags.iter().map(|tag| {
                let args = y.tag(tag.hash).unwrap_or(tag).args.first();
                RowTag::new(&tag.name, args.copied(), true)
            });
            let bound = self.types.variant(needed.collect(), false, self.level);
            self.types.unify(bound, sup)?;
        }
        let Node::Variant(y) = self.types.node(sup).clone() else { unreachable!("it is a row") };
        for tag in &x.tags {
            let own = y.tag(tag.hash).filter(|own| own.is_present && own.has_form_of(tag));
            let own = own.ok_or_else(|| Mismatch::Tag(tag.name.clone()))?;
            tag.args.iter().try_for_each(|&arg| self.relate(arg, own.args[0], depth))?;
        }
        Ok(())
    }
}
