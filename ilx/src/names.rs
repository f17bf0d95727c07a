//! Which names a declaration may take.

use crate::problem::Problem;
use crate::{Scalar, Type};

/// The built-in type, without type arguments, that `name` spells.
pub(crate) fn built_in_type(name: &str) -> Option<Type> {
    match name {
        "unit" => Some(Type::UNIT),
        "str" => Some(Type::STR),
        "object" => Some(Type::OBJECT),
        // Most names are longer than a scalar's, or are type variables.
        _ if !(2..=4).contains(&name.len()) => None,
        _ => Scalar::ALL.into_iter().find(|scalar| scalar.name() == name).map(Type::scalar),
    }
}

pub(crate) fn is_prelude_name(name: &str) -> bool {
    name.starts_with("ilx.")
}

/// Objects if no module may declare `name`.
pub(crate) fn check_name(name: &str) -> Result<(), Problem> {
    if is_prelude_name(name) { Err(Problem::PreludeName(name.into())) } else { Ok(()) }
}

/// Objects if `name` cannot name `what`, a declared type or a type variable.
pub(crate) fn check_type_name(name: &str, what: &'static str) -> Result<(), Problem> {
    if built_in_type(name).is_some() || matches!(name, "array" | "fnptr" | "forall") {
        return Err(Problem::Reserved { what, name: name.into() });
    }
    check_name(name)
}
