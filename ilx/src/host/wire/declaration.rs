//! The names in a Rust struct or enum, and how they line up with a guest's.

use super::GuestRecord;
use crate::Name;
use crate::host::ValueType;

/// The names of a Rust struct or enum. A struct is one case.
#[derive(Debug, PartialEq, Eq)]
pub struct Declaration {
    pub name: &'static str,
    /// Whether the guest's type may be called anything, as for `Option`.
    pub fits_any_name: bool,
    pub is_union: bool,
    pub cases: &'static [Case],
}

#[derive(Debug, PartialEq, Eq)]
pub struct Case {
    /// What the guest may call it. Messages use the first.
    pub names: &'static [&'static str],
    pub fields: Fields,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fields {
    Named(&'static [&'static str]),
    /// So many, which are matched by position.
    Numbered(usize),
}

/// A Rust struct or enum as a [`ValueType`].
#[derive(Clone, Debug)]
pub struct Derived {
    pub declaration: &'static Declaration,
    pub args: Vec<ValueType>,
    /// By case. It is a function because a type may contain itself.
    pub field_types: fn() -> Vec<Vec<ValueType>>,
}

pub fn derived(
    declaration: &'static Declaration,
    args: Vec<ValueType>,
    field_types: fn() -> Vec<Vec<ValueType>>,
) -> ValueType {
    ValueType::Derived(Box::new(Derived { declaration, args, field_types }))
}

impl PartialEq for Derived {
    fn eq(&self, other: &Derived) -> bool {
        self.declaration == other.declaration && self.args == other.args
    }
}

impl Eq for Derived {}

/// Where a guest's type has each case and field of a [`Declaration`]. Both sides have the same ones.
pub struct Arrangement {
    /// For each of Rust's cases, the guest's, and the guest's field for each of Rust's.
    pub cases: Vec<(usize, Vec<usize>)>,
    /// For each of the guest's cases, Rust's.
    pub own_cases: Vec<usize>,
}

impl Declaration {
    /// Lines this up with `guest`, or says what differs.
    pub fn arrange<T>(&self, guest: &GuestRecord<T>) -> Result<Arrangement, String> {
        let name = &guest.name;
        if !self.fits_any_name && **name != *self.name {
            return Err("their names differ".into());
        }
        if self.is_union != guest.is_union {
            return Err(format!(
                "`{name}` is a {}",
                if guest.is_union { "union" } else { "struct" }
            ));
        }
        let places = if self.is_union {
            let own = self.cases.iter().map(|case| case.names);
            places(own, guest.cases.iter().map(|case| &case.name), name, "case")?
        } else {
            vec![0]
        };
        let mut arrangement = Arrangement { cases: Vec::new(), own_cases: vec![0; places.len()] };
        for (index, (own, place)) in self.cases.iter().zip(places).enumerate() {
            let case = &guest.cases[place];
            let owner =
                if self.is_union { format!("{name}::{}", case.name) } else { name.to_string() };
            let fields = own.fields.arrange(case.fields.iter().map(|(name, _)| name), &owner)?;
            arrangement.cases.push((place, fields));
            arrangement.own_cases[place] = index;
        }
        Ok(arrangement)
    }
}

impl Fields {
    fn arrange<'a>(
        &self,
        guest: impl ExactSizeIterator<Item = &'a Name>,
        owner: &str,
    ) -> Result<Vec<usize>, String> {
        match *self {
            Fields::Named(names) => places(names.chunks(1), guest, owner, "field"),
            Fields::Numbered(count) if count == guest.len() => Ok((0..count).collect()),
            Fields::Numbered(count) => {
                Err(format!("`{owner}` has {} fields, and Rust's has {count}", guest.len()))
            }
        }
    }
}

/// For each of Rust's `own` parts, which goes by any of some names, its place among the `guest`'s.
/// Each of those is matched exactly once.
fn places<'a>(
    own: impl Iterator<Item = &'static [&'static str]>,
    guest: impl Iterator<Item = &'a Name>,
    owner: &str,
    part: &str,
) -> Result<Vec<usize>, String> {
    let mut unmatched: Vec<Option<&Name>> = guest.map(Some).collect();
    let mut places = Vec::new();
    for names in own {
        let place = unmatched.iter().position(|name| name.is_some_and(|it| names.contains(&&**it)));
        let place = place.ok_or_else(|| format!("`{owner}` has no {part} `{}`", names[0]))?;
        unmatched[place] = None;
        places.push(place);
    }
    match unmatched.into_iter().flatten().next() {
        Some(name) => Err(format!("Rust's type lacks the {part} `{name}` of `{owner}`")),
        None => Ok(places),
    }
}
