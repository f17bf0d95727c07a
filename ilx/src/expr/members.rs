//! Finds fields and cases by name.

use rustc_hash::FxHashMap;

use super::tree::{Checked, Tree, mistake};
use crate::{DeclKind, Name, Type, TypeId};

/// A field or a case: its name, or its number from 0, counting a base's fields first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member(Key);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Key {
    Number(u32),
    Name(Name),
}

impl From<u32> for Member {
    fn from(number: u32) -> Member {
        Member(Key::Number(number))
    }
}

macro_rules! from_names {
    ($($name:ty),*) => {$(
        impl From<$name> for Member {
            fn from(name: $name) -> Member {
                Member(Key::Name(name[..].into()))
            }
        }
    )*};
}
from_names!(&str, String, &String, Name, &Name);

/// One of the lists of members in a declaration.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum List {
    Fields,
    Cases,
    FieldsOfCase(u32),
}

/// The number of each name, in the lists that have been searched.
#[derive(Clone, Default)]
pub(super) struct Positions(FxHashMap<(TypeId, List), FxHashMap<Name, u32>>);

/// These check a name. A number is checked where it is used.
impl Tree {
    pub fn field_number(&mut self, ty: Type, field: Member) -> Checked<u32> {
        let name = match field.0 {
            Key::Number(number) => return Ok(number),
            Key::Name(name) => name,
        };
        self.declaration(ty, "a struct or class", |kind| !matches!(kind, DeclKind::Union(_)))?;
        let mut inherited = 0;
        for owner in self.ancestry(ty).into_iter().rev() {
            let Some((id, _)) = self.module.types.as_named(owner) else { continue };
            if let Some(number) = self.position(id, List::Fields, &name) {
                return Ok(inherited + number);
            }
            inherited += self.module[id].fields.len() as u32;
        }
        Err(mistake!(UnknownName, "`{}` has no field `{name}`", self.show(ty)))
    }

    pub fn case_number(&mut self, union: Type, case: Member) -> Checked<u32> {
        let name = match case.0 {
            Key::Number(number) => return Ok(number),
            Key::Name(name) => name,
        };
        let id = self.declaration(union, "a union", |kind| matches!(kind, DeclKind::Union(_)))?;
        self.position(id, List::Cases, &name)
            .ok_or_else(|| mistake!(UnknownName, "`{}` has no case `{name}`", self.show(union)))
    }

    pub fn case_field_number(&mut self, union: Type, case: u32, field: Member) -> Checked<u32> {
        let name = match field.0 {
            Key::Number(number) => return Ok(number),
            Key::Name(name) => name,
        };
        let (case_name, _) = self.case_fields(union, case)?;
        let id = self.declaration(union, "a union", |_| true)?;
        self.position(id, List::FieldsOfCase(case), &name)
            .ok_or_else(|| mistake!(UnknownName, "`{case_name}` has no field `{name}`"))
    }

    fn position(&mut self, id: TypeId, list: List, name: &Name) -> Option<u32> {
        if self.undefined_types.contains_key(&id) {
            return None;
        }
        let decl = &self.module[id];
        let numbers = self.positions.0.entry((id, list)).or_insert_with(|| {
            let fields = match (list, &decl.kind) {
                (List::Cases, DeclKind::Union(cases)) => {
                    return cases.iter().map(|case| case.name.clone()).zip(0..).collect();
                }
                (List::FieldsOfCase(case), DeclKind::Union(cases)) => &cases[case as usize].fields,
                _ => &decl.fields,
            };
            fields.iter().map(|field| field.name.clone()).zip(0..).collect()
        });
        numbers.get(name).copied()
    }
}
