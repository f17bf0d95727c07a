//! The generator's view of types, and how it chooses them.

use std::fmt;
use std::iter::Peekable;
use std::sync::Arc;

use super::{Code, Generator};

const SCALARS: &str = "int bool char float string unit int32 int64 nativeint";

/// A constructor, such as `list`, `*`, `->` or `'a`, and its arguments.
#[derive(Clone, PartialEq)]
pub struct Ty {
    pub name: Arc<str>,
    pub args: Vec<Ty>,
}

/// The type that each of some variables stands for.
pub type Bindings = Vec<(Ty, Ty)>;

/// A type whose values can only be passed on: a function's own variable, or a module's abstract type.
#[derive(Clone)]
pub struct Opaque {
    pub ty: Ty,
    /// A value of it.
    pub witness: Code,
    /// A function from it to `string`.
    pub show: Code,
    pub is_data: bool,
}

impl Ty {
    pub fn new(name: &str, args: impl IntoIterator<Item = Ty>) -> Ty {
        Ty { name: name.into(), args: args.into_iter().collect() }
    }

    pub fn func(param: Ty, result: Ty) -> Ty {
        Ty::new("->", [param, result])
    }

    /// Reads OCaml's notation, with spaces round each operator.
    pub fn parse(text: &str) -> Ty {
        let spaced = text.replace('(', " ( ").replace(')', " ) ").replace(',', " , ");
        let mut words = spaced.split_whitespace().peekable();
        let ty = parse_arrow(&mut words);
        assert!(words.next().is_none(), "`{text}` is not a type");
        ty
    }

    pub fn is(&self, name: &str) -> bool {
        &*self.name == name
    }

    pub fn is_scalar(&self) -> bool {
        SCALARS.split(' ').any(|name| self.is(name))
    }

    /// Whether it is one of the integer types that have a module of their own.
    pub fn is_boxed_integer(&self) -> bool {
        matches!(&*self.name, "int32" | "int64" | "nativeint")
    }

    pub fn nodes(&self) -> usize {
        1 + self.args.iter().map(Ty::nodes).sum::<usize>()
    }

    pub fn substitute(&self, bindings: &[(Ty, Ty)]) -> Ty {
        match bindings.iter().find(|(variable, _)| variable == self) {
            Some((_, ty)) => ty.clone(),
            None => Ty::new(&self.name, self.args.iter().map(|arg| arg.substitute(bindings))),
        }
    }

    /// Whether some choice of `generics` makes this type `target`. Adds that choice to `bindings`.
    fn matches(&self, target: &Ty, generics: &[Ty], bindings: &mut Bindings) -> bool {
        if !generics.contains(self) {
            let mut args = self.args.iter().zip(&target.args);
            return self.name == target.name
                && self.args.len() == target.args.len()
                && args.all(|(arg, target)| arg.matches(target, generics, bindings));
        }
        if let Some((_, ty)) = bindings.iter().find(|(variable, _)| variable == self) {
            return ty == target;
        }
        bindings.push((self.clone(), target.clone()));
        true
    }
}

fn parse_arrow<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>) -> Ty {
    let mut parts = vec![parse_application(words)];
    while words.next_if_eq(&"*").is_some() {
        parts.push(parse_application(words));
    }
    let left = if parts.len() == 1 { parts.remove(0) } else { Ty::new("*", parts) };
    if words.next_if_eq(&"->").is_some() { Ty::func(left, parse_arrow(words)) } else { left }
}

fn parse_application<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>) -> Ty {
    let first = words.next().expect("a type follows");
    let mut args = vec![if first == "(" { parse_arrow(words) } else { Ty::new(first, []) }];
    while first == "(" && words.next() == Some(",") {
        args.push(parse_arrow(words));
    }
    while let Some(name) = words.next_if(|word| word.starts_with(char::is_alphabetic)) {
        args = vec![Ty::new(name, args)];
    }
    args.remove(0)
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args: Vec<String> = self.args.iter().map(Ty::to_string).collect();
        match (&*self.name, &args[..]) {
            (operator @ ("*" | "->"), _) => write!(f, "({})", args.join(&format!(" {operator} "))),
            (name, []) => f.write_str(name),
            (name, [arg]) => write!(f, "{arg} {name}"),
            (name, _) => write!(f, "({}) {name}", args.join(", ")),
        }
    }
}

impl Generator {
    pub fn opaque(&self, ty: &Ty) -> Option<&Opaque> {
        self.opaques.iter().find(|opaque| opaque.ty == *ty)
    }

    /// Whether values of `ty` hold no code, so that they can be compared, hashed and assigned.
    pub fn is_data(&self, ty: &Ty) -> bool {
        !matches!(&*ty.name, "->" | "lazy_t")
            && self.opaque(ty).is_none_or(|opaque| opaque.is_data)
            && self.decl(ty).is_none_or(|decl| decl.is_data)
            && ty.args.iter().all(|arg| self.is_data(arg))
    }

    fn may_hold_opaque(&self, ty: &Ty) -> bool {
        let fields =
            self.decl(ty).into_iter().flat_map(|decl| &decl.cases).flat_map(|it| &it.fields);
        let mut parts =
            fields.map(|field| &field.ty).filter(|it| it.name != ty.name).chain(&ty.args);
        self.opaque(ty).is_some() || parts.any(|it| self.may_hold_opaque(it))
    }

    /// Whether `variable` may stand for `ty`. Its first letter says what kind of type it takes.
    fn may_stand_for(&self, variable: &Ty, ty: &Ty) -> bool {
        let is_of_its_kind = match variable.name.as_bytes()[1] {
            b'd' | b'e' => self.is_data(ty),
            b'h' => self.is_data(ty) && !self.may_hold_opaque(ty),
            b'w' => ty.is_boxed_integer(),
            // `ocamlopt` boxes numbers afresh, and skips over a `lazy` that has been forced.
            b'p' => {
                let may_move = ty.is_boxed_integer() || ty.is("float") || ty.is("lazy_t");
                !may_move && self.opaque(ty).is_none()
            }
            _ => true,
        };
        is_of_its_kind && ty.nodes() < 10
    }

    /// The choice of some of `generics` that makes `general` into `target`, if there is one.
    pub fn unify(&self, general: &Ty, target: &Ty, generics: &[Ty]) -> Option<Bindings> {
        let mut bindings = Vec::new();
        let fits = general.matches(target, generics, &mut bindings)
            && bindings.iter().all(|(variable, ty)| self.may_stand_for(variable, ty));
        fits.then_some(bindings)
    }

    /// Adds a free choice for each of `generics` that `bindings` lacks.
    pub fn complete(&mut self, mut bindings: Bindings, generics: &[Ty]) -> Bindings {
        for variable in generics {
            if bindings.iter().all(|(bound, _)| bound != variable) {
                bindings.push((variable.clone(), self.type_for(variable)));
            }
        }
        bindings
    }

    pub fn type_for(&mut self, variable: &Ty) -> Ty {
        loop {
            let ty = self.any_type();
            if self.may_stand_for(variable, &ty) {
                return ty;
            }
        }
    }

    /// Any type, but mostly one that is about already.
    pub fn any_type(&mut self) -> Ty {
        let known = match self.rng.u32(..10) {
            0..4 => self.recent(|value| value.is_plain() && value.ty.nodes() < 8).map(|it| it.ty),
            4 => self.rng.choice(&self.opaques).map(|opaque| opaque.ty.clone()),
            5 | 6 => Some(self.fresh_type(1)),
            _ => None,
        };
        known.unwrap_or_else(|| self.favourite())
    }

    fn favourite(&mut self) -> Ty {
        self.rng.choice(&self.favourites).expect("there are favourites from the start").clone()
    }

    /// A type with up to `depth` new constructors over small favourites and opaque types.
    pub fn fresh_type(&mut self, depth: u32) -> Ty {
        let part = |g: &mut Generator| match g.rng.choice(&g.opaques).map(|it| it.ty.clone()) {
            Some(ty) if g.one_in(3) => ty,
            _ if depth > 0 && g.one_in(3) => g.fresh_type(depth - 1),
            _ => Some(g.favourite()).filter(|ty| ty.nodes() < 4).unwrap_or(Ty::parse("int")),
        };
        match self.rng.u32(..if depth == 0 { 8 } else { 20 }) {
            0..6 => Ty::parse(self.word(SCALARS)),
            6 => Ty::parse("float"),
            7 => Ty::parse(self.word("int exn")),
            8..14 => {
                Ty::new(self.word("list list array array option ref ref lazy_t"), [part(self)])
            }
            14 => Ty::new("result", self.several(2..=2, part)),
            15..17 => Ty::new("*", self.several(2..=3, part)),
            _ => {
                let params = self.several(1..=2, part);
                params.into_iter().fold(part(self), |result, param| Ty::func(param, result))
            }
        }
    }
}
