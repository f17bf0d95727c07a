//! Code that leaves one value of a given type: making values, and taking them apart.

use ilx::Scalar;

use super::calls::Call;
use super::scope::Variable;
use super::types::{Decl, Field, Head, Ty};
use super::{Code, Generator, Production, optional};

const EXPRESSIONS: &[Production<Code>] = &[
    (10, |g, ty| Some(g.variable(|variable| variable.ty == *ty)?.load)),
    (16, |g, ty| g.operation(ty.as_scalar()?)),
    (12, |g, ty| Some(g.construct(ty)).filter(|_| ty.as_scalar().is_none())),
    (16, |g, ty| g.call(ty).map(Call::into_code)),
    (8, |g, ty| g.project(ty).map(Call::into_code)),
    (5, |g, ty| Some(g.choice(&|g| g.expr(ty), true))),
    (4, |g, ty| Some(g.statement() + &g.expr(ty))),
    (1, |g, ty| Some(g.expr(ty) + &g.statement())),
    (3, Generator::through_container),
    (1, Generator::through_box),
    (4, Generator::combined),
    (2, Generator::handled),
    (1, |g, ty| {
        let (before, after) = g.variable(|v| v.ty == *ty && v.store.is_some())?.store?;
        before.is_empty().then(|| format!("{}dup; {after}", g.expr(ty)))
    }),
    (1, |g, ty| Some(g.address(ty) + "ldind; ")),
];

impl Generator {
    pub fn expr(&mut self, ty: &Ty) -> Code {
        if ty.head == Head::Address {
            return self.over_operands(|g| g.address(&ty.args[0]));
        }
        let code = self
            .over_operands(|g| g.produce("expr", EXPRESSIONS, ty).unwrap_or_else(|| g.leaf(ty)));
        let simpler = match ty.as_scalar() {
            Some(Scalar::Bool) => "ldc bool true; ".into(),
            Some(_) => format!("ldc {ty} 1; "),
            None => format!("ldzero {ty}; "),
        };
        optional(&simpler, &code)
    }

    pub fn exprs<'a>(&mut self, types: impl IntoIterator<Item = &'a Ty>) -> Code {
        types.into_iter().map(|ty| self.expr(ty)).collect()
    }

    /// An expression that is a leaf, or close to one.
    pub fn small_expr(&mut self, ty: &Ty) -> Code {
        let depth = self.depth;
        self.depth = depth.min(self.rng.u32(..2));
        let code = self.expr(ty);
        self.depth = depth;
        code
    }

    fn leaf(&mut self, ty: &Ty) -> Code {
        if !matches!(ty.head, Head::Var(_)) && self.one_in(8) && self.is_risky() {
            return format!("ldzero {ty}; ");
        }
        match self.variable(|variable| variable.ty == *ty) {
            Some(variable) if ty.as_scalar().is_none() || !self.one_in(4) => variable.load,
            _ => self.construct(ty),
        }
    }

    /// Makes a new value.
    fn construct(&mut self, ty: &Ty) -> Code {
        self.constructions += 1;
        match &ty.head {
            // A value may need a closure that needs such a value, for ever.
            Head::Named(_) if self.constructions > 300 => format!("ldzero {ty}; "),
            Head::Unit => "ldunit; ".into(),
            Head::Str => self.string(),
            Head::Scalar(scalar) => self.scalar_leaf(*scalar),
            Head::Var(_) => match self.variable(|variable| variable.ty == *ty) {
                Some(variable) => variable.load,
                None => format!("ldzero {ty}; "),
            },
            Head::Object => {
                let inner = if self.depth == 0 { Ty::I64 } else { self.any_type() };
                format!("{}box {inner}; ", self.small_expr(&inner))
            }
            Head::Array => self.array(&ty.args[0]),
            Head::Func | Head::Forall(_) => self.closure(ty).0,
            Head::Pointer => self.function_pointer(ty),
            Head::Address => self.address(&ty.args[0]),
            Head::Named(_) => {
                let decl = self.decl(ty).expect("the type is declared");
                if decl.is_class {
                    return self.instance(ty, &decl);
                }
                let is_spent = self.depth == 0 || self.budget == 0;
                let (fields, instr) = match self.pick(&decl.cases[..]) {
                    Some(case) => {
                        let recurs = case.1.iter().any(|field| field.ty.mentions(&ty.head));
                        let (name, fields) =
                            if recurs && is_spent { decl.cases[0].clone() } else { case };
                        (fields, format!("newdata {ty}::{name}; "))
                    }
                    None => (decl.fields, format!("newobj {ty}; ")),
                };
                let has_zero = decl.cases.iter().any(|(_, fields)| fields.is_empty());
                if has_zero && self.one_in(10) {
                    return format!("ldzero {ty}; ");
                }
                self.field_values(&fields) + &instr
            }
        }
    }

    pub fn field_values(&mut self, fields: &[Field]) -> Code {
        self.exprs(fields.iter().map(|field| &field.ty))
    }

    /// An instance of a class, of one of its subclasses, or of a closure that extends it.
    fn instance(&mut self, ty: &Ty, class: &Decl) -> Code {
        // Without this order, a field of a subclass could ask for an instance for ever.
        let may_descend = self.depth > 0 && self.budget > 0;
        self.budget = self.budget.saturating_sub(1);
        let fits = |d: &&Decl| d.name == class.name || may_descend && d.bases.contains(&class.name);
        let concrete = self.decls.iter().filter(fits).filter(|decl| !decl.is_abstract);
        match self.rng.choice(concrete.collect::<Vec<_>>()).map(|decl| decl.at(&ty.args)) {
            Some(decl) if class.methods.is_empty() || !may_descend || !self.one_in(3) => {
                let made = Ty::named(&decl.name, ty.args.clone());
                format!("{}newobj {made}; ", self.field_values(&decl.fields))
            }
            _ => self.object_expression(ty, class),
        }
    }

    fn string(&mut self) -> Code {
        if self.depth > 0 && self.one_in(4) {
            let bytes = self.small_expr(&Ty::new(Head::Array, [Ty::scalar(Scalar::U8)]));
            let (start, length) = (self.index(), self.index());
            return format!("{bytes}{start}{length}newstr; ");
        }
        format!("ldstr \"{}\"; ", self.word(r" a b ab ab \xff\0 abcdefghijklmnopq"))
    }

    /// An array that, unless the module takes risks, has at least two elements.
    fn array(&mut self, element: &Ty) -> Code {
        let length = match self.rng.u32(..3) {
            _ if self.is_risky() => format!("{}ldc i64 3; rem; ", self.small_expr(&Ty::I64)),
            0 => format!("{}ldc i64 3; and; ldc i64 2; add; ", self.small_expr(&Ty::I64)),
            _ => format!("ldc i64 {}; ", self.word("2 2 3 4 5 9")),
        };
        let mut code = format!("{length}{}newarr {element}; ", self.expr(element));
        if self.depth > 0 && self.one_in(2) {
            code += &format!("dup; {}{}stelem; ", self.index(), self.expr(element));
        }
        code
    }

    /// An index that, unless the module takes risks, is 0 or 1.
    pub fn index(&mut self) -> Code {
        match self.rng.u32(..3) {
            _ if self.is_risky() => self.small_expr(&Ty::I64),
            0 => format!("{}ldc i64 1; and; ", self.small_expr(&Ty::I64)),
            index => format!("ldc i64 {}; ", index - 1),
        }
    }

    /// The address of a variable, field or element.
    pub fn address(&mut self, ty: &Ty) -> Code {
        let known = self.variable(|variable| variable.ty == *ty && variable.address.is_some());
        match (self.rng.u32(..6), known.and_then(|variable| variable.address)) {
            (0, _) => {
                let array = self.expr(&Ty::new(Head::Array, [ty.clone()]));
                format!("{array}{}ldelema; ", self.index())
            }
            (1, _) => {
                let cell = Ty::named("Cell", [ty.clone()]);
                format!("{}ldflda {cell}::value; ", self.expr(&cell))
            }
            (2, Some(_)) if self.depth > 0 && self.budget > 0 => {
                self.budget -= 1;
                self.choice(&|g| g.address(ty), true)
            }
            (_, Some(address)) => address,
            (_, None) => {
                let local = self.local(ty);
                let value = self.expr(ty);
                local.assign(&value) + &local.address.expect("a local has an address")
            }
        }
    }

    /// Takes a `ty` out of a new or existing container.
    fn through_container(&mut self, ty: &Ty) -> Option<Code> {
        let (container, take) = match self.rng.u32(..4) {
            _ if ty.nodes() > 12 => return None,
            0 => {
                return Some(
                    self.expr(&Ty::new(Head::Array, [ty.clone()])) + &self.index() + "ldelem; ",
                );
            }
            1 => (Ty::named("Cell", [ty.clone()]), "value"),
            2 => (Ty::named("Pair", [ty.clone(), self.any_type()]), "first"),
            _ => (Ty::named("Pair", [self.any_type(), ty.clone()]), "second"),
        };
        Some(format!("{}ldfld {container}::{take}; ", self.expr(&container)))
    }

    /// Takes a `ty` out of an object, which may well be something else.
    fn through_box(&mut self, ty: &Ty) -> Option<Code> {
        let boxed = |g: &mut Generator| format!("{}box {ty}; ", g.expr(ty));
        let either = |g: &mut Generator| if g.one_in(2) { boxed(g) } else { g.expr(&Ty::OBJECT) };
        let cast = if self.is_object_type(ty) && self.one_in(2) { "castclass" } else { "unbox" };
        if self.one_in(2) {
            let object = if self.is_risky() { either(self) } else { boxed(self) };
            return Some(format!("{object}{cast} {ty}; "));
        }
        let object = self.choice(&either, true);
        let other = self.small_expr(ty);
        let (fits, done) = (self.name("L"), self.name("L"));
        Some(format!(
            "{object}dup; isinst {ty}; brtrue {fits}; pop; {other}br {done}\n\
             {fits}: {cast} {ty}\n{done}: "
        ))
    }

    /// Turns the `ty` on the stack into an `i64`, applying it if it is a function.
    pub fn digest(&mut self, ty: &Ty) -> Code {
        self.over_operands(|g| match &ty.head {
            Head::Scalar(scalar) if !scalar.is_float() => "conv i64; ".into(),
            Head::Func | Head::Forall(_) => {
                let (call, result) = g.saturate(ty);
                let applied = call.into_code() + &g.digest(&result);
                if g.risk == 0 || g.is_risky() {
                    return applied;
                }
                let (null, done) = (g.name("L"), g.name("L"));
                format!("dup; isnull; brtrue {null}; {applied}br {done}\n{null}: pop; ldc i64 9\n{done}: ")
            }
            Head::Pointer => {
                let (result, params) = ty.args.split_last().expect("a `fnptr` has a result");
                let (store, load) = g.keep(ty, "");
                format!("{store}{}{load}calli {ty}; {}", g.exprs(params), g.digest(result))
            }
            Head::Array if g.one_in(2) => g.index() + "ldelem; " + &g.digest(&ty.args[0]),
            Head::Named(_) if g.budget > 0 && !g.one_in(3) => {
                g.budget -= 1;
                g.digest_part(ty)
            }
            _ => format!("call weigh<{ty}>; "),
        })
    }

    fn digest_part(&mut self, ty: &Ty) -> Code {
        let decl = self.decl(ty).expect("the type is declared");
        if let Some(method) = self.pick(&decl.methods) {
            let (call, result) = self.call_method(ty, &decl, &method, Vec::new());
            call.into_code() + &self.digest(&result)
        } else if let Some(field) = self.pick(&decl.fields) {
            format!("ldfld {ty}::{}; {}", field.name, self.digest(&field.ty))
        } else if decl.cases.is_empty() {
            format!("call weigh<{ty}>; ")
        } else {
            let (store, load) = self.keep(ty, "");
            store
                + &self.match_on(
                    &Variable::constant(ty.clone(), load),
                    &Generator::digest_variable,
                    true,
                )
        }
    }

    /// An `i64` that depends on a recent variable.
    pub fn digest_variable(&mut self) -> Code {
        let recent = self.frame.variables.last().cloned().filter(|_| self.rng.bool());
        match recent.or_else(|| self.variable(|_| true)) {
            Some(variable) => {
                optional("ldc i64 1; ", &(variable.load + &self.digest(&variable.ty)))
            }
            None => "ldsfld state; ".into(),
        }
    }
}
