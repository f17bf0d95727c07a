//! Turns the user's names, which may clash, into names that are declared once.

use rustc_hash::FxHashMap;

use crate::{Name, Scalar};

/// One name space.
#[derive(Clone, Default)]
pub(super) struct Names {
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

/// `name`, moved aside if ILX keeps it for a built-in type or for the prelude.
pub(super) fn unreserved(name: Name) -> Name {
    let is_built_in = matches!(
        &*name,
        "unit"
            | "str"
            | "object"
            | "array"
            | "fnptr"
            | "forall"
            | "buffer"
            | "buffer.constant"
            | "buffer.local"
            | "buffer.private"
    ) || Scalar::ALL.iter().any(|scalar| scalar.name() == &*name);
    if is_built_in || name.starts_with("ilx.") { format!("_{name}").into() } else { name }
}
