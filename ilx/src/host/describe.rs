//! Values as text for people, the same from either engine.

use crate::host::Value;
use crate::text::{print_literal, print_string};
use crate::{DeclKind, Field, Module, Name, TypeId, Verified};

/// The most values that a description shows, however large, deep or cyclic the whole is.
pub const MAX_SHOWN: usize = 100;
/// The most bytes that it shows of one string.
const MAX_STRING_BYTES: usize = 4096;

/// One level of a value. Its parts are `T`s, which only the engine can look into.
pub enum View<T> {
    /// `unit`, a scalar, a string or a null.
    Plain(Value),
    /// The name of a struct, a class or a union's case, and its fields.
    Record(String, Vec<(Name, T)>),
    /// The elements of an array. Those after the first [`MAX_SHOWN`] may be left out.
    Array(Vec<T>),
    /// A closure or a `fnptr`.
    Function,
    /// A buffer.
    Buffer,
    /// A host object, of the Rust type with this name.
    Host(&'static str),
}

impl<T> View<T> {
    /// A struct or an object of the type `id`, whose `parts` start with its bases' fields.
    pub fn record(module: &Verified, id: TypeId, parts: Vec<T>) -> View<T> {
        let lineage: Vec<_> =
            std::iter::successors(Some(id), |&id| module.base_class(id)).collect();
        let top = &module[lineage[lineage.len() - 1]];
        // Erased, a closure is a class that extends one of the prelude's.
        if matches!(top.kind, DeclKind::Closure(_)) || crate::names::is_prelude_name(&top.name) {
            return View::Function;
        }
        let fields = lineage.iter().rev().flat_map(|&id| &module[id].fields);
        View::named(module[id].name.to_string(), fields, parts)
    }

    /// A case of the union `id`.
    pub fn case(module: &Module, id: TypeId, case: usize, parts: Vec<T>) -> View<T> {
        let DeclKind::Union(cases) = &module[id].kind else { unreachable!("expected a union") };
        let name = format!("{}::{}", module[id].name, cases[case].name);
        View::named(name, cases[case].fields.iter(), parts)
    }

    fn named<'a>(name: String, fields: impl Iterator<Item = &'a Field>, parts: Vec<T>) -> View<T> {
        View::Record(name, fields.map(|field| field.name.clone()).zip(parts).collect())
    }
}

/// One line that shows `value`, such as `IoError [code: 2, path: "a.txt"]`.
pub fn describe<T, E>(value: T, view: impl FnMut(T) -> Result<View<T>, E>) -> Result<String, E> {
    let mut printer = Printer { view, text: String::new(), shown: 0 };
    printer.value(value)?;
    Ok(printer.text)
}

struct Printer<F> {
    view: F,
    text: String,
    shown: usize,
}

impl<F> Printer<F> {
    fn value<T, E>(&mut self, value: T) -> Result<(), E>
    where
        F: FnMut(T) -> Result<View<T>, E>,
    {
        self.shown += 1;
        let parts: Vec<(Option<Name>, T)> = match (self.view)(value)? {
            View::Plain(value) => return self.word(&plain(&value)),
            View::Function => return self.word("<function>"),
            View::Buffer => return self.word("<buffer>"),
            View::Host(name) => return self.word(&format!("<{name}>")),
            View::Record(name, fields) if fields.is_empty() => return self.word(&name),
            View::Record(name, fields) => {
                self.text += &format!("{name} ");
                fields.into_iter().map(|(name, part)| (Some(name), part)).collect()
            }
            View::Array(elements) => elements.into_iter().map(|part| (None, part)).collect(),
        };
        self.text.push('[');
        for (index, (name, part)) in parts.into_iter().enumerate() {
            if index > 0 {
                self.text += ", ";
            }
            if self.shown == MAX_SHOWN {
                self.text.push('…');
                break;
            }
            if let Some(name) = name {
                self.text += &format!("{name}: ");
            }
            self.value(part)?;
        }
        self.word("]")
    }

    fn word<E>(&mut self, word: &str) -> Result<(), E> {
        self.text += word;
        Ok(())
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Unit => "()".into(),
        Value::Null => "null".into(),
        Value::Str(bytes) if bytes.len() > MAX_STRING_BYTES => {
            print_string(&bytes[..MAX_STRING_BYTES]) + "…"
        }
        Value::Str(bytes) => print_string(bytes),
        scalar => print_literal(scalar.as_literal().expect("a plain value has no parts")),
    }
}
