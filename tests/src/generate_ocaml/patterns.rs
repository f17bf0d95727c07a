//! Patterns, and the expressions that match against them.

use super::functions::Value;
use super::types::Ty;
use super::{Code, Generator, optional};

impl Generator {
    pub fn matching(&mut self, ty: &Ty) -> Code {
        let subject = match self.rng.u32(..4) {
            0 => Ty::new("*", self.several(2..=3, Generator::any_type)),
            _ => self.any_type(),
        };
        // With a tuple written in place, `ocamlopt` evaluates from left to right, for once.
        let value = self.expr(&subject);
        let mut arms = self.arms(&subject, ty, "");
        if !self.one_in(12) {
            arms += &self.scoped(|g| format!(" | {} -> {}", g.irrefutable(&subject), g.expr(ty)));
        }
        match self.rng.u32(..6) {
            0 => format!("((function{arms}) {value})"),
            1 => format!(
                "(match {value} with{}{arms})",
                self.arms(&Ty::parse("exn"), ty, "exception ")
            ),
            _ => format!("(match {value} with{arms})"),
        }
    }

    pub fn handling(&mut self, ty: &Ty) -> Code {
        let exn = Ty::parse("exn");
        let raise = format!("if {} then raise {}", self.expr(&Ty::parse("bool")), self.expr(&exn));
        let body = self.expr(ty);
        let arms = self.arms(&exn, ty, "");
        let others =
            if self.rng.bool() { format!(" | _ -> {}", self.leaf(ty)) } else { Code::new() };
        format!("(try {}{body} with{arms}{others})", optional("", &format!("({raise}); ")))
    }

    pub fn destructuring(&mut self, ty: &Ty) -> Code {
        let subject = self.any_type();
        let value = self.expr(&subject);
        self.scoped(|g| format!("(let {} = {value} in {})", g.irrefutable(&subject), g.expr(ty)))
    }

    fn arms(&mut self, subject: &Ty, result: &Ty, keyword: &str) -> Code {
        let most = if subject.is_scalar() { 7 } else { 4 };
        let arm = |g: &mut Generator| {
            let pattern = g.refutable(subject, 3, true);
            let mut guard = Code::new();
            if g.one_in(4) && !g.can_change(subject) {
                guard = optional("", &format!(" when {}", g.expr(&Ty::parse("bool"))));
            }
            let body = if g.rng.bool() { g.expr(result) } else { g.leaf(result) };
            optional("", &format!(" | {keyword}{pattern}{guard} -> {body}"))
        };
        self.several(1..=most, |g| g.scoped(arm)).concat()
    }

    /// Whether a pattern could look into a part of a `ty` that may be assigned to.
    fn can_change(&self, ty: &Ty) -> bool {
        let cases = self.cases(ty);
        let mut fields = cases.iter().flat_map(|case| &case.fields);
        ty.is("array") || fields.any(|it| it.is_mutable || it.ty != *ty && self.can_change(&it.ty))
    }

    /// A new variable, which is brought into scope.
    pub fn binder(&mut self, ty: &Ty) -> Code {
        let name = self.name("x");
        self.values.push(Value::new(name.clone(), ty.clone()));
        name
    }

    /// A pattern that cannot fail, and reads nothing that can change.
    pub fn irrefutable(&mut self, ty: &Ty) -> Code {
        match &self.cases(ty)[..] {
            [only] if !ty.is("exn") && !self.can_change(ty) && self.rng.bool() => {
                only.write(|field| self.irrefutable(&field.ty))
            }
            _ => self.binder(ty),
        }
    }

    fn pattern(&mut self, ty: &Ty, depth: u32, may_bind: bool) -> Code {
        match self.rng.u32(..5) {
            0..3 if depth > 0 => optional("_", &self.refutable(ty, depth, may_bind)),
            1..4 if may_bind => self.binder(ty),
            _ => "_".into(),
        }
    }

    fn refutable(&mut self, ty: &Ty, depth: u32, may_bind: bool) -> Code {
        let depth = depth - 1;
        let part = |g: &mut Generator, ty: &Ty| g.pattern(ty, depth, may_bind);
        match (self.rng.u32(..12), &*ty.name) {
            (0 | 1, _) => {
                let [left, right] = [(); 2].map(|()| self.refutable(ty, depth + 1, false));
                format!("({left} | {right})")
            }
            (2, _) if may_bind => {
                format!("({} as {})", self.refutable(ty, depth + 1, true), self.binder(ty))
            }
            // The two sides bind one variable, from different places.
            (3..6, "*") if may_bind && ty.args.len() == 2 && ty.args[0] == ty.args[1] => {
                let [left, right] = [(); 2].map(|()| self.pattern(&ty.args[0], depth, false));
                format!("(({name}, {right}) | ({left}, {name}))", name = self.binder(&ty.args[0]))
            }
            (3..8, "char") => self
                .word(r"('a'..'z') ('0'..'9') ('A'..'b') ('\000'..'\032') ('\128'..'\255')")
                .into(),
            (3..9, "int") => format!("({})", self.rng.i32(-2..7)),
            (_, "int") => match self.literal(ty) {
                // `ocamlopt` 5.3 can match 1 against the pattern for `min_int`.
                least if ["(-4611686018427387904)", "0x4000000000000000"].contains(&&*least) => {
                    "(-4611686018427387903)".into()
                }
                other => other,
            },
            (_, "float") => self.word("0. (-0.) 1. 0.5 (-2.5) 1e30").into(),
            (_, "array") => {
                format!("[|{}|]", self.several(0..=3, |g| part(g, &ty.args[0])).join("; "))
            }
            (3..6, "list") => {
                format!("[{}]", self.several(1..=3, |g| part(g, &ty.args[0])).join("; "))
            }
            _ if ty.is_scalar() => self.literal(ty),
            _ => {
                let cases = self.cases(ty);
                let Some(mut case) = self.rng.choice(cases) else { return part(self, ty) };
                if case.has_labels() {
                    self.rng.shuffle(&mut case.fields);
                    case.fields.truncate(self.rng.usize(1..=3));
                }
                case.write(|field| part(self, &field.ty))
            }
        }
    }
}
