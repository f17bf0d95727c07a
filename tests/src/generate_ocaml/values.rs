//! Making values of each type, and showing them.

use super::functions::Value;
use super::types::Ty;
use super::{Code, Generator};

const FLOATS: &str = "0. (-0.) 1. (-1.) 2. 0.5 (-2.5) 0.1 3.5 255.9 1e-7 123456789.125 1e15 1e30 5e-324 \
    4611686018427387904. 9007199254740993. infinity neg_infinity nan max_float epsilon_float";
const CHARS: &str =
    r#"'a' 'b' 'z' 'A' '0' '9' '_' '\n' '\t' '\\' '\'' '"' '\032' '\000' '\127' '\200' '\255'"#;
const STRINGS: &str = r#""" "a" "b" "ab" "abc" "abcd" "Hello,\032world" "\032a\tb\n" "a,b,,c" "\000\255\"" "12" "-0x1F" "0b101" "1_000" "0u4611686018427387904" "4611686018427387904" "-4611686018427387904" "0x7fffffffffffffff" "2147483648" "1.5e3" "true""#;

impl Generator {
    /// A variable that passes `test`. Recent ones are likelier.
    pub fn recent(&mut self, test: impl Fn(&Value) -> bool) -> Option<Value> {
        let fitting: Vec<&Value> = self.values.iter().filter(|value| test(value)).collect();
        let count = (!fitting.is_empty()).then_some(fitting.len())?;
        Some(fitting[self.rng.usize(..count).max(self.rng.usize(..count))].clone())
    }

    pub fn variable(&mut self, ty: &Ty) -> Option<Code> {
        Some(self.recent(|value| value.is_plain() && value.ty == *ty)?.name)
    }

    /// An expression with no effects.
    pub fn leaf(&mut self, ty: &Ty) -> Code {
        match self.variable(ty) {
            Some(variable) if !self.one_in(4) => variable,
            _ if ty.is_scalar() && self.one_in(4) => format!("(opaque {})", self.literal(ty)),
            _ if self.one_in(8) => self.simplest(ty),
            _ => self.construct(ty, &Generator::leaf),
        }
    }

    /// A new value, whose parts `part` makes.
    pub fn construct(&mut self, ty: &Ty, part: &dyn Fn(&mut Generator, &Ty) -> Code) -> Code {
        if let Some(opaque) = self.opaque(ty) {
            return opaque.witness.clone();
        }
        match &*ty.name {
            _ if ty.is_scalar() => self.literal(ty),
            "list" if !self.one_in(4) => {
                format!("[{}]", self.several(0..=3, |g| part(g, &ty.args[0])).join("; "))
            }
            "array" => format!("[|{}|]", self.several(1..=3, |g| part(g, &ty.args[0])).join("; ")),
            "ref" if self.rng.bool() => format!("(ref {})", part(self, &ty.args[0])),
            "lazy_t" => format!("(lazy {})", part(self, &ty.args[0])),
            "->" => self.scoped(|g| {
                let pattern = g.irrefutable(&ty.args[0]);
                format!("(fun {pattern} -> {})", part(g, &ty.args[1]))
            }),
            _ => {
                let cases = self.cases(ty);
                let mut case = self.rng.choice(cases).expect("any other type has cases");
                if case.has_labels() {
                    self.rng.shuffle(&mut case.fields);
                }
                // A leaf of a recursive type must end somewhere.
                case.write(|field| {
                    self.budget = self.budget.saturating_sub((field.ty == *ty).into());
                    let ends =
                        field.ty == *ty && self.budget.min(self.depth) == 0 && !self.one_in(4);
                    if ends { self.simplest(ty) } else { part(self, &field.ty) }
                })
            }
        }
    }

    /// The value that the shrinker tries first.
    pub fn simplest(&self, ty: &Ty) -> Code {
        if let Some(opaque) = self.opaque(ty) {
            return opaque.witness.clone();
        }
        match &*ty.name {
            "int" => "1".into(),
            "int32" | "int64" | "nativeint" => format!("1{}", suffix(ty)),
            "float" => "1.".into(),
            "char" => "'a'".into(),
            "string" => "\"\"".into(),
            "array" => format!("[|{}|]", self.simplest(&ty.args[0])),
            "lazy_t" => format!("(lazy {})", self.simplest(&ty.args[0])),
            "->" => format!("(fun _ -> {})", self.simplest(&ty.args[1])),
            _ => self.cases(ty)[0].write(|field| self.simplest(&field.ty)),
        }
    }

    /// A constant of a scalar type. Only a float's may be unfit for a pattern.
    pub fn literal(&mut self, ty: &Ty) -> Code {
        let width = match &*ty.name {
            "unit" => return "()".into(),
            "bool" => return self.word("true false").into(),
            "float" => return self.word(FLOATS).into(),
            "char" => return self.word(CHARS).into(),
            "string" => return self.word(STRINGS).into(),
            "int" => 63,
            "int32" => 32,
            _ => 64,
        };
        let near = self.rng.i64(-2..=1);
        let number = match self.rng.u32(..12) {
            0..4 => self.rng.i64(0..6),
            4 => self.rng.i64(-5..0),
            5 => self.rng.i64(0..300),
            6 | 7 => (1i64 << (width - 1)).wrapping_add(near),
            8 => (1i64 << self.rng.u32(..width)).wrapping_add(near),
            9 => {
                [1, -1][self.rng.usize(..2)] * (1 << [30, 31, 32, 61, 62][self.rng.usize(..5)])
                    + near
            }
            _ => self.rng.i64(..),
        };
        let number = number << (64 - width) >> (64 - width);
        match number {
            _ if self.one_in(12) => {
                format!("{:#x}{}", number as u64 & u64::MAX >> (64 - width), suffix(ty))
            }
            ..0 => format!("({number}{})", suffix(ty)),
            _ => format!("{number}{}", suffix(ty)),
        }
    }

    /// A function from `ty` to `string`.
    pub fn show(&mut self, ty: &Ty) -> Code {
        if let Some(opaque) = self.opaque(ty) {
            return opaque.show.clone();
        }
        match &*ty.name {
            "*" => format!("({})", self.show_by_cases(ty)),
            "->" => {
                format!("(show_call {} {})", self.simplest(&ty.args[0]), self.show(&ty.args[1]))
            }
            name if ty.args.is_empty() => format!("show_{name}"),
            name => {
                let args: Vec<Code> = ty.args.iter().map(|arg| self.show(arg)).collect();
                format!("(show_{name} {})", args.join(" "))
            }
        }
    }

    pub fn show_by_cases(&mut self, ty: &Ty) -> Code {
        let mut code = Code::from("function");
        for case in self.cases(ty) {
            let mut shown = Vec::new();
            let pattern = case.write(|field| {
                let name = format!("x{}", shown.len());
                shown.push(format!("{} {name}", self.show(&field.ty)));
                name
            });
            code += &format!(" | {pattern} -> group {:?} [{}]", case.constructor, shown.join("; "));
        }
        code
    }
}

/// The letter after a literal of an integer type.
pub fn suffix(ty: &Ty) -> &'static str {
    match &*ty.name {
        "int32" => "l",
        "int64" => "L",
        "nativeint" => "n",
        _ => "",
    }
}
