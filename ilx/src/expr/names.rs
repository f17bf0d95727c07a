//! Turns the user's names, which may clash, into names that are declared once.

use rustc_hash::FxHashMap;

use crate::names::{check_type_name, is_prelude_name};
use crate::{Name, Space};

/// One name space.
#[derive(Clone, Default)]
pub(crate) struct Names {
    /// For each name in use, the last suffix tried on it.
    taken: FxHashMap<Name, u32>,
}

impl Names {
    /// A name space in which `names` are not available.
    pub fn without(names: impl IntoIterator<Item = Name>) -> Names {
        Names { taken: names.into_iter().map(|name| (name, 1)).collect() }
    }

    /// `wanted` if it is free, else the first of `wanted_2`, `wanted_3`, … that is.
    pub fn fresh(&mut self, wanted: &Name) -> Name {
        if is_prelude_name(wanted) {
            return self.fresh(&format!("_{wanted}").into());
        }
        let mut name = wanted.clone();
        while self.taken.contains_key(&name) {
            let suffix = self.taken.entry(wanted.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{wanted}_{suffix}").into();
        }
        self.taken.insert(name.clone(), 1);
        name
    }
}

/// `name`, moved aside if ILX text gives it to a built-in type.
pub(super) fn unreserved(name: Name) -> Name {
    let is_buffer = Space::ALL.iter().any(|space| space.type_name() == &*name);
    if is_buffer || check_type_name(&name, "a type").is_err() {
        format!("_{name}").into()
    } else {
        name
    }
}
