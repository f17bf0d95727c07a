//! Choosing types, and declaring structs, unions and classes.

use std::sync::LazyLock;

use ilx::{DeclKind, FunctionKind, Scalar, Verified};

use super::scope::{Frame, Variable};
use super::types::{Decl, Field, Head, Signature, Ty, commas, vars};
use super::{Code, Generator};

const LIBRARY: &str = include_str!("library.ilx");

impl Generator {
    pub fn library(&mut self) {
        static MODULE: LazyLock<Verified> = LazyLock::new(|| crate::verified(LIBRARY));
        let module = &*MODULE;
        for declaration in LIBRARY.split("\n\n").skip(1) {
            self.declare(declaration.trim_end().into());
        }
        for name in Scalar::ALL.iter().filter(|s| !s.is_float()).map(|s| s.name()) {
            let body = "{ ldarg x; conv i64; ret }";
            self.declare(format!("fn weigh.{name}(x: {name}): i64 for weigh<{name}> {body}"));
        }

        let ty = |ty| Ty::from_library(module, ty);
        let fields = |fields: &[ilx::Field]| -> Vec<Field> {
            let field = |f: &ilx::Field| (f.name.to_string(), ty(f.ty), f.mutable);
            fields
                .iter()
                .map(field)
                .map(|(name, ty, mutable)| Field { name, ty, mutable })
                .collect()
        };
        for declared in module.type_ids().map(|id| &module[id]) {
            let mut decl = Decl {
                name: declared.name.to_string(),
                generics: (0..declared.generics.len() as u32).collect(),
                fields: fields(&declared.fields),
                ..Decl::default()
            };
            match &declared.kind {
                _ if declared.name.contains('.') => continue,
                DeclKind::Closure(_) => continue,
                DeclKind::Union(cases) => {
                    decl.cases =
                        cases.iter().map(|c| (c.name.to_string(), fields(&c.fields))).collect();
                }
                kind => decl.is_class = matches!(kind, DeclKind::Class { .. }),
            }
            self.add_decl(decl);
        }
        for function in module.function_ids().map(|id| &module[id]) {
            if function.kind == FunctionKind::Plain && !function.name.contains('.') {
                self.functions.push(Signature {
                    name: function.name.to_string(),
                    generics: (0..function.generics.len() as u32).collect(),
                    params: function.params.iter().map(|param| ty(param.ty)).collect(),
                    result: ty(function.result),
                });
            }
        }
    }

    /// The declaration of `ty` at its type arguments, if it is a struct, union or class.
    pub fn decl(&self, ty: &Ty) -> Option<Decl> {
        let Head::Named(name) = &ty.head else { return None };
        self.decls.iter().find(|decl| decl.name == **name).map(|decl| decl.at(&ty.args))
    }

    pub fn is_object_type(&self, ty: &Ty) -> bool {
        ty.is_function() || *ty == Ty::OBJECT || self.decl(ty).is_some_and(|decl| decl.is_class)
    }

    pub fn scalar(&mut self) -> Scalar {
        if self.one_in(3) { Scalar::I64 } else { Scalar::ALL[self.rng.usize(..Scalar::ALL.len())] }
    }

    /// Any type, but mostly one that is about already.
    pub fn any_type(&mut self) -> Ty {
        match self.rng.u32(..10) {
            0..3 => self.variable(|variable| variable.ty.nodes() < 12).map(|variable| variable.ty),
            3..5 => self.rng.choice(&self.frame.generics).copied().map(Ty::var),
            5 => Some(self.fresh_type(1)),
            _ => None,
        }
        .unwrap_or_else(|| self.favourite())
    }

    fn favourite(&mut self) -> Ty {
        self.rng.choice(&self.favourites).expect("there are favourites from the start").clone()
    }

    /// A type with up to `depth` new constructors over small favourites and variables in scope.
    pub fn fresh_type(&mut self, depth: u32) -> Ty {
        let part = |g: &mut Generator| match g.rng.choice(&g.frame.generics).copied() {
            Some(number) if g.one_in(2) => Ty::var(number),
            _ if depth > 1 && g.one_in(3) => g.fresh_type(depth - 1),
            _ => Some(g.favourite()).filter(|ty| ty.nodes() < 6).unwrap_or(Ty::I64),
        };
        match self.rng.u32(..24) {
            0..4 => Ty::scalar(self.scalar()),
            4 => [Ty::UNIT, Ty::STR, Ty::OBJECT][self.rng.usize(..3)].clone(),
            5..7 => Ty::new(Head::Array, [part(self)]),
            7 => Ty::new(Head::Pointer, self.several(1..=4, part)),
            8..15 => {
                let most = if self.one_in(6) { 8 } else { 3 };
                let params = self.several(1..=most, part);
                params.into_iter().fold(part(self), |result, param| Ty::func(param, result))
            }
            15..17 => {
                // The first argument has the variable's type, so that the body has such a value.
                let number = self.number();
                self.frame.generics.push(number);
                let result = if self.one_in(2) { part(self) } else { self.fresh_type(1) };
                self.frame.generics.pop();
                let body = if self.one_in(8) { result } else { Ty::func(Ty::var(number), result) };
                Ty::new(Head::Forall(number), [body])
            }
            _ => {
                let decl = &self.decls[self.rng.usize(..self.decls.len())];
                let name = decl.name.clone();
                let count = decl.generics.len();
                Ty::named(&name, self.several(count..=count, part))
            }
        }
    }

    /// Declares a struct, a union or a class, and makes it a favourite.
    pub fn new_type(&mut self) {
        let kind = self.word("struct union class");
        let generics = if self.one_in(4) { vec![self.number()] } else { Vec::new() };
        let name = self.name(&kind[..1].to_uppercase());
        let mut decl = Decl { name, generics, is_class: kind == "class", ..Decl::default() };
        decl.has_identity = self.one_in(4);
        let prefix = if decl.has_identity { "identity " } else { "" };
        self.frame.generics = decl.generics.clone();
        let own = decl.ty();
        match kind {
            "struct" => {
                let most = if self.one_in(4) { 12 } else { 3 };
                decl.fields = self.several(0..=most, |g| g.field(false));
                self.declare(format!("{prefix}struct {own} [{}]", commas(&decl.fields)));
                self.add_decl(decl.clone());
            }
            "union" => {
                let is_recursive = self.one_in(2);
                // A union of lone scalars and references, as a dynamic language has, is packed.
                let is_dynamic = self.one_in(2);
                for index in 0..self.rng.usize(if is_dynamic { 3..=7 } else { 1..=5 }) {
                    let mut fields = self.several(0..=2, |g| g.field(decl.has_identity));
                    if is_dynamic {
                        fields.truncate(1);
                        for field in &mut fields {
                            field.ty = match self.rng.usize(..4) {
                                0 => Ty::OBJECT,
                                1 => field.ty.clone(),
                                _ => Ty::scalar(self.scalar()),
                            };
                        }
                    }
                    while is_recursive && index > 0 && fields.len() < 4 && self.one_in(2) {
                        let field = Field { ty: own.clone(), ..self.field(false) };
                        fields.insert(self.rng.usize(..=fields.len()), field);
                    }
                    decl.cases.push((self.name("K"), fields));
                }
                let cases =
                    decl.cases.iter().map(|(name, all)| format!("{name} [{}]", commas(all)));
                self.declare(format!("{prefix}union {own} {{ {} }}", commas(cases)));
                self.add_decl(decl.clone());
            }
            _ => {
                decl.is_abstract = self.one_in(3);
                decl.methods = self.several(0..=2, |g| {
                    let result = g.any_type();
                    g.signature("m", result)
                });
                self.new_class(decl.clone(), None);
            }
        }
        self.frame.generics.clear();
        let args = decl.generics.iter().map(|_| self.favourite()).collect::<Vec<_>>();
        self.favourites.push(Ty::named(&decl.name, args));
    }

    fn field(&mut self, may_change: bool) -> Field {
        let ty = if self.one_in(3) { Ty::scalar(self.scalar()) } else { self.any_type() };
        Field { name: self.name("x"), ty, mutable: may_change && self.one_in(2) }
    }

    /// Declares `class` with some fields of its own, and then some subclasses of it.
    fn new_class(&mut self, mut class: Decl, base: Option<&Decl>) {
        let own_fields = self.several(0..=3, |g| g.field(true));
        // A value of each type variable, for the methods to use.
        let witnesses = class.generics.iter().filter(|_| base.is_none());
        let witness = |&n: &u32| Field { name: format!("w{n}"), ty: Ty::var(n), mutable: false };
        let own_fields: Vec<Field> = witnesses.map(witness).chain(own_fields).collect();
        class.fields.extend(own_fields.iter().cloned());
        let own = class.ty();
        let fields: Vec<_> =
            class.fields.iter().map(|f| Variable::field("ldarg self; ", &own, f)).collect();
        let mut methods = String::new();
        for method in &class.methods {
            methods += &match base {
                None if class.is_abstract => format!("abstract {}\n", self.header(method).0),
                None => self.method("virtual", method, &fields),
                Some(base) if base.is_abstract || self.one_in(2) => {
                    self.method("override", method, &fields)
                }
                Some(_) => continue,
            };
        }
        let keyword = if class.is_abstract { "abstract class" } else { "class" };
        let prefix = if class.has_identity && base.is_none() { "identity " } else { "" };
        let extends = base.map_or(String::new(), |base| format!(" extends {}", base.ty()));
        self.declare(format!(
            "{prefix}{keyword} {own} [{}]{extends} {{\n{methods}}}",
            commas(own_fields)
        ));
        self.add_decl(class.clone());

        for _ in 0..self.rng.usize(..3 - class.bases.len()) {
            let mut subclass = Decl { name: self.name("C"), is_abstract: false, ..class.clone() };
            subclass.bases.push(class.name.clone());
            self.refill();
            self.new_class(subclass, Some(&class));
        }
    }

    /// A method that sees `fields`, in a type whose variables are those now in scope.
    pub fn method(&mut self, keyword: &str, method: &Signature, fields: &[Variable]) -> String {
        // Its own variables are renamed, since an enclosing method may be another of its overrides.
        let generics: Vec<u32> = method.generics.iter().map(|_| self.number()).collect();
        let renaming: Vec<_> = method.generics.iter().copied().zip(vars(&generics)).collect();
        let method = Signature { generics, ..method.substitute(&renaming) };
        let (header, params) = self.header(&method);
        let mut frame =
            Frame::new([&self.frame.generics[..], &method.generics].concat(), method.result);
        frame.variables = [fields, &params].concat();
        format!("{keyword} {header} {}\n", self.body(frame, Generator::finish))
    }

    /// Makes `decl` available, with a case of `weigh` that adds up its fields.
    fn add_decl(&mut self, decl: Decl) {
        let own = decl.ty();
        let sum = |fields: &[Field], load: &str| -> Code {
            let add = |Field { name, ty, .. }: &Field| {
                format!("ldarg x; {load}::{name}; call weigh<{ty}>; call weigh.mix\n")
            };
            fields.iter().map(add).collect::<Code>() + "ret\n"
        };
        let body = if decl.cases.is_empty() {
            let test = if decl.is_class { "ldarg x; isnull; brtrue null\n" } else { "" };
            let fields = sum(&decl.fields, &format!("ldfld {own}"));
            format!("{test}ldc i64 2\n{fields}null: ldc i64 0; ret\n")
        } else {
            let arms = commas(decl.cases.iter().map(|(name, _)| format!("{name}: {name}")));
            let cases = decl.cases.iter().zip(3..).map(|((name, fields), number)| {
                format!(
                    "{name}: ldc i64 {number}\n{}",
                    sum(fields, &format!("lddata {own}::{name}"))
                )
            });
            format!("ldarg x; datacase {own} [{arms}]; trap\n{}", cases.collect::<Code>())
        };
        self.declare(format!("fn weigh.{own}(x: {own}): i64 for weigh<{own}> {{\n{body}}}"));
        self.decls.push(decl);
    }
}
