//! The body being written: its variables, and what its stack and handlers allow.

use super::types::{Field, Head, Signature, Ty};
use super::{Code, Generator};

/// Something that code can read, and perhaps write or take the address of.
#[derive(Clone)]
pub struct Variable {
    pub ty: Ty,
    pub load: Code,
    /// The code that goes before the value, and the code that goes after it.
    pub store: Option<(Code, Code)>,
    pub address: Option<Code>,
    /// The closure that it is known to hold, for `callclo`.
    pub closure: Option<String>,
    /// If it is the positive number that a recursion counts down, what may be called with less.
    pub fuels: Vec<Signature>,
}

impl Variable {
    pub fn constant(ty: Ty, load: Code) -> Variable {
        Variable { ty, load, store: None, address: None, closure: None, fuels: Vec::new() }
    }

    /// A parameter, local or capture: `kind` is `arg`, `loc` or `env`.
    pub fn named(kind: &str, name: &str, ty: Ty) -> Variable {
        if ty.head == Head::Address {
            let address = format!("ldarg {name}; ");
            return Variable {
                store: Some((address.clone(), "stind; ".into())),
                address: Some(address.clone()),
                ..Variable::constant(ty.args[0].clone(), address + "ldind; ")
            };
        }
        Variable {
            store: Some((Code::new(), format!("st{kind} {name}; "))),
            address: Some(format!("ld{kind}a {name}; ")),
            ..Variable::constant(ty, format!("ld{kind} {name}; "))
        }
    }

    pub fn capture(field: &Field) -> Variable {
        let variable = Variable::named("env", &field.name, field.ty.clone());
        if field.mutable { variable } else { variable.read_only() }
    }

    /// A field of the object, of type `owner`, that `load` gives.
    pub fn field(load: &str, owner: &Ty, field: &Field) -> Variable {
        let member = format!("{owner}::{}; ", field.name);
        Variable {
            store: field.mutable.then(|| (load.into(), format!("stfld {member}"))),
            address: field.mutable.then(|| format!("{load}ldflda {member}")),
            ..Variable::constant(field.ty.clone(), format!("{load}ldfld {member}"))
        }
    }

    pub fn read_only(self) -> Variable {
        Variable { store: None, address: None, ..self }
    }

    pub fn assign(&self, value: &str) -> Code {
        let (before, after) = self.store.as_ref().expect("the variable can be written");
        format!("{before}{value}{after}")
    }
}

pub struct Frame {
    pub generics: Vec<u32>,
    pub result: Ty,
    pub variables: Vec<Variable>,
    locals: String,
    /// Whether operands are waiting, which rules out `try` and `ret`.
    pub has_operands: bool,
    pub in_try: bool,
    /// Whether the next loop is to make no calls.
    pub is_quiet: bool,
}

impl Frame {
    pub fn new(generics: Vec<u32>, result: Ty) -> Frame {
        let variables = Vec::new();
        let locals = String::new();
        Frame {
            generics,
            result,
            variables,
            locals,
            has_operands: false,
            in_try: false,
            is_quiet: false,
        }
    }
}

impl Generator {
    /// `{ locals code }`, with `write` run in `frame`.
    pub fn body(&mut self, frame: Frame, write: impl FnOnce(&mut Generator) -> Code) -> String {
        let outer = std::mem::replace(&mut self.frame, frame);
        let code = write(self);
        let frame = std::mem::replace(&mut self.frame, outer);
        format!("{{\n{}{code}}}", frame.locals)
    }

    /// Runs `write`, then forgets the variables that it brought into scope.
    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Generator) -> T) -> T {
        let count = self.frame.variables.len();
        let made = write(self);
        self.frame.variables.truncate(count);
        made
    }

    /// Runs `write` for code that has operands under it.
    pub fn over_operands<T>(&mut self, write: impl FnOnce(&mut Generator) -> T) -> T {
        let had_operands = std::mem::replace(&mut self.frame.has_operands, true);
        let made = self.scoped(write);
        self.frame.has_operands = had_operands;
        made
    }

    /// Declares a local, which is not in scope yet.
    pub fn local(&mut self, ty: &Ty) -> Variable {
        let name = self.name("v");
        self.frame.locals += &super::optional("", &format!("local {name}: {ty}\n"));
        Variable::named("loc", &name, ty.clone())
    }

    /// Stores `value` in a new local and brings that into scope.
    pub fn bind(&mut self, ty: &Ty, value: &str) -> Code {
        let local = self.local(ty);
        let code = local.assign(value);
        self.frame.variables.push(local);
        code + "\n"
    }

    /// Stores `value` in a local that no other code writes. Gives that code, and the load.
    pub fn keep(&mut self, ty: &Ty, value: &str) -> (Code, Code) {
        let local = self.local(ty);
        (local.assign(value), local.load)
    }

    pub fn new_static(&mut self, ty: Ty) -> Variable {
        let name = self.name("s");
        self.declare(format!("static {name}: {ty}"));
        let store = Some((Code::new(), format!("stsfld {name}; ")));
        Variable { store, ..Variable::constant(ty, format!("ldsfld {name}; ")) }
    }

    /// A variable, or now and then a static, that passes `test`. Recent ones are likelier.
    pub fn variable(&mut self, test: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let statics = if self.one_in(3) { &self.statics[..] } else { &[] };
        let visible = statics.iter().chain(&self.frame.variables);
        let fitting: Vec<&Variable> = visible.filter(|variable| test(variable)).collect();
        let count = (!fitting.is_empty()).then_some(fitting.len())?;
        Some(fitting[self.rng.usize(..count).max(self.rng.usize(..count))].clone())
    }
}
