//! Types as text.
//!
//! A type's tree can be exponentially larger than its graph, so none is printed without bound. A
//! message cuts a long type short. A module's text gives it an abbreviation.

use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{angle_brackets, join, name_or_gap, quote};
use crate::{Module, Name, Type, TypeKind, Types};

/// The length past which a message cuts a type short.
const LONGEST_IN_MESSAGE: usize = 200;
/// The names and constructors past which a module's text abbreviates a type.
const LARGEST_IN_MODULE: usize = 64;

impl Module {
    /// The text of `ty`, a type of `types`, cut short if it is long. `vars` names its variables.
    #[doc(hidden)]
    pub fn show_type(&self, types: &Types, ty: Type, vars: &[Name]) -> String {
        let mut printer = TypePrinter::new(self, types, LONGEST_IN_MESSAGE);
        printer.vars = vars.to_vec();
        let text = printer.print(ty);
        if text.len() <= LONGEST_IN_MESSAGE {
            return text;
        }
        format!("{}…", &text[..text.floor_char_boundary(LONGEST_IN_MESSAGE)])
    }
}

pub(super) struct TypePrinter<'m> {
    module: &'m Module,
    types: &'m Types,
    longest: usize,
    /// The names of declared types, which no type variable may hide.
    declared: FxHashSet<Name>,
    vars: Vec<Name>,
    /// The variables of the enclosing `forall`s, each with its place in [`nth_variable`].
    bound: Vec<(Name, usize)>,
    /// Which types are abbreviated. Empty for a message.
    is_large: Vec<bool>,
    abbreviations: FxHashMap<Type, String>,
    definitions: Vec<String>,
    /// The names of all type variables, which no abbreviation may take.
    variable_names: FxHashSet<Name>,
}

impl<'m> TypePrinter<'m> {
    fn new(module: &'m Module, types: &'m Types, longest: usize) -> Self {
        let (declared, vars, bound, is_large, abbreviations, definitions, variable_names) =
            Default::default();
        TypePrinter {
            module,
            types,
            longest,
            declared,
            vars,
            bound,
            is_large,
            abbreviations,
            definitions,
            variable_names,
        }
    }

    pub fn for_module(module: &'m Module) -> Self {
        let mut printer = TypePrinter::new(module, &module.types, usize::MAX);
        printer.declared = module.type_ids().map(|id| module[id].name.clone()).collect();
        let mut sizes: Vec<usize> = Vec::new();
        for ty in (0..module.types.count()).map(Type::new) {
            let kind = &module.types[ty];
            let size = 1 + kind.children().filter_map(|c| sizes.get(c.index())).sum::<usize>();
            printer.declared.extend(kind.hideable_name().map(Name::from));
            let is_large = size > LARGEST_IN_MODULE && !matches!(kind, TypeKind::Address(_));
            printer.is_large.push(is_large);
            sizes.push(if is_large { 1 } else { size });
        }
        printer
    }

    /// Begins a declaration with these type variables. One that would hide a type gains primes.
    pub fn enter(&mut self, vars: Vec<Name>) {
        self.vars = vars;
        for index in 0..self.vars.len() {
            let mut name = self.vars[index].clone();
            while self.declared.contains(&name) || self.vars[..index].contains(&name) {
                name = format!("{name}'").into();
            }
            self.variable_names.insert(name.clone());
            self.vars[index] = name;
        }
    }

    pub fn var(&self, index: usize) -> &str {
        &self.vars[index]
    }

    /// The declarations of the abbreviations that were needed, each after those that it uses.
    pub fn into_abbreviations(self) -> Vec<String> {
        self.definitions
    }

    pub fn print(&mut self, ty: Type) -> String {
        let mut out = String::new();
        self.write(&mut out, ty, false);
        out
    }

    /// `<A, B>`, or nothing if there are no `args`.
    pub fn print_args(&mut self, args: &[Type]) -> String {
        angle_brackets(join(args, ", ", |&arg| self.print(arg)))
    }

    fn write(&mut self, out: &mut String, ty: Type, as_atom: bool) {
        if out.len() > self.longest {
            return;
        }
        crate::with_stack(|| match self.is_large.get(ty.index()) {
            Some(true) => *out += &self.abbreviate(ty),
            _ => self.write_in_full(out, ty, as_atom),
        });
    }

    fn write_in_full(&mut self, out: &mut String, ty: Type, as_atom: bool) {
        // Only a child from another table can have a higher id, and that could make a cycle.
        let Some(kind) = self.types.get(ty).filter(|kind| kind.children().all(|child| child < ty))
        else {
            return out.push('?');
        };
        match *kind {
            TypeKind::Func(..) | TypeKind::Forall(_) if as_atom => {
                self.write_list(out, "(", &[ty], ")");
            }
            TypeKind::Unit => *out += "unit",
            TypeKind::Str => *out += "str",
            TypeKind::Object => *out += "object",
            TypeKind::Scalar(scalar) => *out += scalar.name(),
            TypeKind::Array(element) => self.write_list(out, "array<", &[element], ">"),
            TypeKind::Buffer(space, element) => {
                *out += space.type_name();
                self.write_list(out, "<", &[element], ">");
            }
            TypeKind::Continuation(reply, result) => {
                self.write_list(out, "cont<", &[reply, result], ">")
            }
            TypeKind::Weak(key, Type::UNIT) => self.write_list(out, "weak<", &[key], ">"),
            TypeKind::Weak(key, value) => self.write_list(out, "weak<", &[key, value], ">"),
            TypeKind::Named(id, ref args) => {
                *out += &name_or_gap(self.module.get_type(id).map(|decl| &decl.name));
                if !args.is_empty() {
                    self.write_list(out, "<", args, ">");
                }
            }
            TypeKind::Func(param, result) => {
                self.write(out, param, true);
                *out += " -> ";
                self.write(out, result, false);
            }
            TypeKind::Forall(body) => {
                *out += &forall(&self.bind_fresh());
                out.push(' ');
                self.write(out, body, false);
                self.bound.pop();
            }
            TypeKind::FnPtr(ref params, result) => {
                self.write_list(out, "fnptr(", params, "): ");
                self.write(out, result, true);
            }
            TypeKind::Address(target) => {
                out.push('&');
                self.write(out, target, true);
            }
            TypeKind::Var(index) => *out += &self.var_name(index),
            TypeKind::Bound(index) => *out += &self.bound_name(index),
        }
    }

    fn write_list(&mut self, out: &mut String, open: &str, list: &[Type], close: &str) {
        *out += open;
        for (index, &ty) in list.iter().enumerate() {
            *out += if index > 0 { ", " } else { "" };
            self.write(out, ty, false);
        }
        *out += close;
    }

    fn var_name(&self, index: u32) -> String {
        let name = self.vars.get(index as usize);
        name.map_or_else(|| format!("?{index}"), |name| quote(name).into_owned())
    }

    fn bound_name(&self, index: u32) -> String {
        name_or_gap(self.bound.iter().rev().nth(index as usize).map(|(name, _)| name))
    }

    /// Enters a `forall`, with a variable that hides nothing.
    fn bind_fresh(&mut self) -> Name {
        let mut number = self.bound.last().map_or(0, |&(_, last)| last + 1);
        let mut name = nth_variable(number);
        while self.declared.contains(&name) || self.vars.contains(&name) {
            number += 1;
            name = nth_variable(number);
        }
        self.bound.push((name.clone(), number));
        name
    }

    /// The abbreviation of `ty`, applied to the variables that are free in it.
    fn abbreviate(&mut self, ty: Type) -> String {
        let vars = self.types.vars_needed(ty).min(self.vars.len() as u32);
        let bound = self.types.binders_needed(ty).min(self.bound.len() as u32);
        let free = |printer: &Self| {
            let vars = (0..vars).map(|index| printer.var_name(index));
            let bound = (0..bound).rev().map(|index| printer.bound_name(index));
            angle_brackets(join(vars.chain(bound), ", ", |name| name))
        };
        let known = self.abbreviations.get(&ty);
        if let Some(name) = known.filter(|name| !self.vars.iter().any(|var| **var == ***name)) {
            return format!("{name}{}", free(self));
        }

        let outer = (mem::take(&mut self.vars), mem::take(&mut self.bound));
        self.vars = (0..vars).map(|_| self.bind_fresh()).collect();
        self.bound.clear();
        (0..bound).for_each(|_| _ = self.bind_fresh());
        let mut expansion = String::new();
        self.write_in_full(&mut expansion, ty, false);
        let mut name = format!("Type@{}", self.definitions.len() + 1);
        while self.declared.contains(&*name) || self.variable_names.contains(&*name) {
            name.push('\'');
        }
        self.definitions.push(format!("type {name}{} = {expansion}", free(self)));
        (self.vars, self.bound) = outer;

        let applied = format!("{name}{}", free(self));
        self.abbreviations.insert(ty, name);
        applied
    }
}

/// `forall T.`
pub(super) fn forall(variable: &str) -> String {
    match quote(variable) {
        word if word.contains('.') && !word.starts_with('`') => format!("forall `{word}`."),
        name => format!("forall {name}."),
    }
}

fn nth_variable(number: usize) -> Name {
    ["T", "U", "V", "W"]
        .get(number)
        .map_or_else(|| format!("T{number}").into(), |&name| name.into())
}
