//! `external`. In the library it names an operation of `translate` or an import. In a program it
//! names one of OCaml's `%` primitives, and stands for the library value that does the same.

use super::Checker;
use super::env::{Context, Scoped};
use super::value::Target;
use crate::source::Result;
use crate::syntax::{self, Label, Name, Symbol, TypeKind};
use crate::typed::{ExprKind, Primitive};
use crate::types::{GENERIC, Node, Ty};

/// Each library value, as its module and name, with the primitives that it can stand for.
#[rustfmt::skip]
const EQUIVALENTS: &[(&str, &[(&str, &str)])] = &[
    ("Stdlib", &[
        ("raise", "raise reraise raise_notrace"), ("ignore", "ignore"), ("@@", "apply"), ("|>", "revapply"),
        ("=", "equal"), ("<>", "notequal"), ("==", "eq"), ("!=", "noteq"), ("compare", "compare"),
        ("<", "lessthan ltint ltfloat"), ("<=", "lessequal leint lefloat"),
        (">", "greaterthan gtint gtfloat"), (">=", "greaterequal geint gefloat"),
        ("not", "boolnot"), ("&&", "sequand"), ("||", "sequor"),
        ("fst", "field0"), ("snd", "field1"), ("!", "field0"), (":=", "setfield0"), ("ref", "makemutable"),
        ("incr", "incr"), ("decr", "decr"), ("succ", "succint"), ("pred", "predint"),
        ("~-", "negint"), ("+", "addint"), ("-", "subint"), ("*", "mulint"), ("/", "divint"), ("mod", "modint"),
        ("land", "andint"), ("lor", "orint"), ("lxor", "xorint"),
        ("lsl", "lslint"), ("lsr", "lsrint"), ("asr", "asrint"),
        ("~-.", "negfloat"), ("+.", "addfloat"), ("-.", "subfloat"), ("*.", "mulfloat"), ("/.", "divfloat"),
        ("abs_float", "absfloat"), ("float_of_int", "floatofint"), ("int_of_float", "intoffloat"),
    ]),
    // Functions of OCaml's runtime, which programs name to save a call.
    ("Stdlib", &[
        ("=", "caml_equal caml_string_equal caml_bytes_equal"), ("<>", "caml_notequal caml_string_notequal caml_bytes_notequal"),
        ("compare", "caml_compare caml_int_compare caml_float_compare caml_string_compare caml_bytes_compare"),
        ("float_of_string", "caml_float_of_string"), ("int_of_string", "caml_int_of_string"),
    ]),
    ("Bytes", &[
        ("create", "caml_create_bytes"), ("unsafe_fill", "caml_fill_bytes"),
        ("unsafe_blit", "caml_blit_bytes"), ("unsafe_blit_string", "caml_blit_string"),
    ]),
    ("Array", &[
        ("make", "caml_make_vect caml_array_make"), ("sub", "caml_array_sub"), ("blit", "caml_array_blit"),
        ("fill", "caml_array_fill"),
    ]),
    ("Hashtbl", &[("seeded_hash_param", "caml_hash")]),
    ("Sys", &[("opaque_identity", "opaque")]),
    ("Runtime", &[("swap_16", "bswap16"), ("swap_32", "bswap_int32"), ("swap_64", "bswap_int64"), ("swap_native", "bswap_native")]),
    ("Lazy", &[("force", "lazy_force")]),
    ("Array", &[
        ("length", "array_length floatarray_length"),
        ("get", "array_safe_get floatarray_safe_get"), ("set", "array_safe_set floatarray_safe_set"),
        ("unsafe_get", "array_unsafe_get floatarray_unsafe_get"),
        ("unsafe_set", "array_unsafe_set floatarray_unsafe_set"),
    ]),
    ("String", &[
        ("length", "string_length"), ("get", "string_safe_get"), ("unsafe_get", "string_unsafe_get"),
        ("get_uint16_le", "caml_string_get16 caml_string_get16u"),
        ("get_int32_le", "caml_string_get32 caml_string_get32u"),
        ("get_int64_le", "caml_string_get64 caml_string_get64u"),
    ]),
    ("Bytes", &[
        ("length", "bytes_length"), ("unsafe_to_string", "bytes_to_string"), ("unsafe_of_string", "bytes_of_string"),
        ("get", "bytes_safe_get"), ("set", "bytes_safe_set string_safe_set"),
        ("get_uint8", "bytes_safe_get bytes_unsafe_get"), ("set_uint8", "bytes_safe_set bytes_unsafe_set"),
        ("unsafe_get", "bytes_unsafe_get"), ("unsafe_set", "bytes_unsafe_set string_unsafe_set"),
        ("get_uint16_le", "caml_bytes_get16 caml_bytes_get16u"), ("set_uint16_le", "caml_bytes_set16 caml_bytes_set16u"),
        ("get_int32_le", "caml_bytes_get32 caml_bytes_get32u"), ("set_int32_le", "caml_bytes_set32 caml_bytes_set32u"),
        ("get_int64_le", "caml_bytes_get64 caml_bytes_get64u"), ("set_int64_le", "caml_bytes_set64 caml_bytes_set64u"),
    ]),
];

/// As [`EQUIVALENTS`], for the primitives that start with `int32_`, `int64_` or `nativeint_`.
#[rustfmt::skip]
const INTEGER_EQUIVALENTS: &[(&str, &str)] = &[
    ("neg", "neg"), ("add", "add"), ("sub", "sub"), ("mul", "mul"), ("div", "div"), ("rem", "mod"),
    ("logand", "and"), ("logor", "or"), ("logxor", "xor"),
    ("shift_left", "lsl"), ("shift_right_logical", "lsr"), ("shift_right", "asr"),
    ("of_int", "of_int"), ("to_int", "to_int"), ("of_int32", "of_int32"), ("to_int32", "to_int32"),
    ("of_nativeint", "of_nativeint"), ("to_nativeint", "to_nativeint"),
];

/// The library values that do what `primitive`, without its `%`, does at some type.
fn equivalents(primitive: &str) -> Vec<(&'static str, &'static str)> {
    let integers = [("Int32", "int32_"), ("Int64", "int64_"), ("Nativeint", "nativeint_")];
    let integers = integers.into_iter().filter_map(|(module, prefix)| {
        Some((module, INTEGER_EQUIVALENTS, primitive.strip_prefix(prefix)?))
    });
    let others = EQUIVALENTS.iter().map(|&(module, values)| (module, values, primitive));
    let mut found = Vec::new();
    for (module, values, wanted) in integers.chain(others) {
        let fitting = values.iter().filter(|(_, names)| names.split(' ').any(|own| own == wanted));
        found.extend(fitting.map(|&(value, _)| (module, value)));
    }
    found
}

impl Checker<'_> {
    pub(super) fn external(
        &mut self,
        name: &Name,
        ty: &syntax::Type,
        primitive: &Symbol,
    ) -> Result<()> {
        let arrows = std::iter::successors(Some(ty), |ty| match &ty.kind {
            TypeKind::Arrow(_, _, result) => Some(result),
            _ => None,
        });
        let arity = arrows.count() - 1;
        let scheme = self.declarations().declared_scheme(ty)?;
        let target = if self.env.in_library() {
            Target::Primitive(Primitive { name: primitive.clone(), arity })
        } else if &**primitive == "%identity" && arity > 0 {
            Target::Primitive(Primitive { name: "%cast".into(), arity: 1 })
        } else {
            let unlabelled = self.without_labels(scheme.body);
            self.equivalent(name, primitive, unlabelled)?
        };
        self.bind_value(name, scheme, target);
        Ok(())
    }

    /// The library value that is `primitive` at the type `ty`.
    fn equivalent(&mut self, name: &Name, primitive: &str, ty: Ty) -> Result<Target> {
        let place = self.place(name.span);
        let candidates = equivalents(primitive.strip_prefix('%').unwrap_or(primitive));
        if candidates.is_empty() && !primitive.starts_with('%') {
            return place.unsupported("externals that are written in C");
        }
        if candidates.is_empty() {
            return place.unsupported(&format!("the primitive {primitive}"));
        }
        for (module, value) in candidates {
            let generic = Context { level: GENERIC, ..self.env.context.clone() };
            let found =
                self.within(generic, |checker| checker.use_library(module, value, name.span))?;
            match (self.program.types.unify(found.ty, ty), found.kind) {
                (Ok(()), ExprKind::Variable(var, args)) => return Ok(Target::Variable(var, args)),
                (Ok(()), ExprKind::Primitive(own)) => return Ok(Target::Primitive(own)),
                _ => {}
            }
        }
        place.unsupported(&format!("{primitive} at the type `{}`", self.show(ty)))
    }

    fn without_labels(&mut self, ty: Ty) -> Ty {
        let Node::Arrow(_, param, result) = *self.program.types.node(ty) else { return ty };
        let result = self.without_labels(result);
        self.program.types.add(Node::Arrow(Label::None, param, result))
    }
}
