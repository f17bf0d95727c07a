//! The types of polymorphic variants.
//!
//! Such a type is a variable with bounds: the tags that it must have, and those that it may have.
//! Unifying two takes the tighter of each bound (Garrigue, "Simple type inference for structural
//! polymorphism", 2002). So there is no row variable apart from the type itself.

use std::rc::Rc;

use super::{DeclId, Level, Node, Ty, Types};
use crate::syntax::Symbol;

#[derive(Clone, Debug)]
pub struct Row {
    /// In the order of their hashes.
    pub tags: Vec<RowTag>,
    /// Whether it can have no other tags.
    pub is_closed: bool,
    pub freedom: Freedom,
    /// The abbreviation that it was written for, by which messages call it.
    pub name: Option<DeclId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freedom {
    /// Its bounds have met.
    Exact,
    /// Unification may tighten its bounds. No variable in it has a deeper level.
    Flexible(Level),
    /// It stands for any type within its bounds, as a [`Node::Rigid`] does for any at all.
    Rigid(Level),
    /// It is the one type within its bounds that this declaration hides.
    Private(DeclId),
}

#[derive(Clone, Debug)]
pub struct RowTag {
    pub name: Symbol,
    /// What OCaml represents it by.
    pub hash: i32,
    /// Whether the type must have it.
    pub is_present: bool,
    /// Whether it is used without an argument.
    pub is_constant: bool,
    /// The types at which its argument is used. They need only agree once it is present.
    pub args: Vec<Ty>,
}

impl RowTag {
    pub fn new(name: &Symbol, arg: Option<Ty>, is_present: bool) -> RowTag {
        let sum =
            name.bytes().fold(0i32, |sum, byte| sum.wrapping_mul(223).wrapping_add(byte.into()));
        // The hash has 31 bits, and a sign.
        let hash = sum << 1 >> 1;
        let args = Vec::from_iter(arg);
        RowTag { name: name.clone(), hash, is_present, is_constant: arg.is_none(), args }
    }

    /// Whether it has the name and the number of arguments of `other`.
    pub fn has_form_of(&self, other: &RowTag) -> bool {
        self.name == other.name
            && self.is_constant == other.is_constant
            && self.args.is_empty() == other.args.is_empty()
    }
}

impl Row {
    /// A row that is flexible at `level`, unless its bounds leave it no room.
    pub fn new(mut tags: Vec<RowTag>, is_closed: bool, level: Level) -> Row {
        tags.sort_by_key(|tag| tag.hash);
        let is_exact = is_closed && tags.iter().all(|tag| tag.is_present);
        let freedom = if is_exact { Freedom::Exact } else { Freedom::Flexible(level) };
        Row { tags, is_closed, freedom, name: None }
    }

    pub fn tag(&self, hash: i32) -> Option<&RowTag> {
        self.tags.binary_search_by_key(&hash, |tag| tag.hash).ok().map(|at| &self.tags[at])
    }

    pub fn flexible_level(&self) -> Option<Level> {
        match self.freedom {
            Freedom::Flexible(level) => Some(level),
            _ => None,
        }
    }

    /// The pairs of types that must be equal for this row to be `fixed`, which cannot change. It
    /// fails with the tag that is at fault, if one is.
    pub(super) fn fit(&self, fixed: &Row) -> Result<Vec<(Ty, Ty)>, Option<Symbol>> {
        let is_flexible = self.flexible_level().is_some();
        if !is_flexible && self.freedom != fixed.freedom
            || matches!(self.freedom, Freedom::Rigid(_))
        {
            return Err(None);
        }
        if self.is_closed {
            if let Some(extra) = fixed.tags.iter().find(|tag| self.tag(tag.hash).is_none()) {
                return Err(Some(extra.name.clone()));
            }
            if !fixed.is_closed {
                return Err(None);
            }
        }
        let mut pairs = Vec::new();
        for tag in &self.tags {
            match fixed.tag(tag.hash) {
                None if fixed.is_closed && !tag.is_present => {}
                Some(own) if tag.has_form_of(own) && (own.is_present || !tag.is_present) => {
                    let other = |at: usize| own.args[at.min(own.args.len() - 1)];
                    pairs.extend(tag.args.iter().enumerate().map(|(at, &arg)| (arg, other(at))));
                }
                _ => return Err(Some(tag.name.clone())),
            }
        }
        Ok(pairs)
    }
}

/// The row that two flexible rows make, and the pairs of types that must then be equal.
pub(super) type Merged = (Row, Vec<(Ty, Ty)>);

impl Types {
    pub fn variant(&mut self, tags: Vec<RowTag>, is_closed: bool, level: Level) -> Ty {
        self.add(Node::Variant(Rc::new(Row::new(tags, is_closed, level))))
    }

    /// Changes the bounds of a flexible row, where no unification could.
    pub fn edit_row(&mut self, ty: Ty, edit: impl FnOnce(&mut Row)) {
        let ty = self.find(ty);
        if let Node::Variant(row) = &mut self.nodes[ty] {
            edit(Rc::make_mut(row));
        }
    }

    pub(super) fn merge(&self, a: &Row, b: &Row, level: Level) -> Result<Merged, Option<Symbol>> {
        let mut tags = Vec::new();
        let mut pairs = Vec::new();
        for (one, other) in [(a, b), (b, a)] {
            for tag in one.tags.iter().filter(|tag| other.tag(tag.hash).is_none()) {
                if !other.is_closed {
                    tags.push(tag.clone());
                } else if tag.is_present {
                    return Err(Some(tag.name.clone()));
                }
            }
        }
        for (x, y) in a.tags.iter().filter_map(|tag| Some((tag, b.tag(tag.hash)?))) {
            let (strong, weak) = if y.is_present && !x.is_present { (y, x) } else { (x, y) };
            let mut tag = strong.clone();
            if x.name != y.name || tag.is_present && !weak.has_form_of(strong) {
                return Err(Some(tag.name));
            }
            if tag.is_present {
                pairs.extend(weak.args.iter().map(|&arg| (arg, strong.args[0])));
            } else {
                tag.is_constant |= weak.is_constant;
                let is_new =
                    |arg: &&Ty| !strong.args.iter().any(|&own| self.is_plainly(own, **arg));
                tag.args.extend(weak.args.iter().filter(is_new));
            }
            tags.push(tag);
        }
        let is_closed = a.is_closed || b.is_closed;
        if is_closed && tags.is_empty() {
            return Err(None);
        }
        Ok((Row::new(tags, is_closed, level), pairs))
    }

    /// Whether two types can be seen at a glance to be equal.
    pub(super) fn is_plainly(&self, a: Ty, b: Ty) -> bool {
        match (self.node(a), self.node(b)) {
            (Node::Named(a, xs), Node::Named(b, ys)) => {
                a == b && xs.iter().zip(ys.iter()).all(|(&x, &y)| self.find(x) == self.find(y))
            }
            _ => self.find(a) == self.find(b),
        }
    }
}
