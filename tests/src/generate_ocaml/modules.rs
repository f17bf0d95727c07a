//! Structures, signatures and functors.

use super::functions::Value;
use super::types::{Opaque, Ty};
use super::{Code, Generator, optional};

impl Generator {
    /// A structure, which may have a signature, and is then opened, included or used by name.
    pub fn structure(&mut self) -> Code {
        let name = self.name("M");
        let (items, mut exports) = self.items();
        let mut signature = Code::new();
        if self.rng.bool() {
            self.rng.shuffle(&mut exports);
            exports.truncate(3);
            let lines: Code = exports.iter().map(|it| optional("", &it.specification())).collect();
            signature = optional("", &format!(" : sig\n{lines}end"));
        }
        let mut code = optional("", &format!("module {name}{signature} = struct\n{items}end\n"));
        if self.one_in(3) {
            code += &optional("", &format!("{} {name}\n", self.word("open include")));
            self.values.extend(exports);
            return code;
        }
        code + &self.import(&name, &exports, &[])
    }

    /// A functor over a module with a type `t`, and its application to one or two.
    pub fn functor(&mut self) -> Code {
        let [signature, functor, parameter] = ["S", "F", "X"].map(|prefix| self.name(prefix));
        let is_data = self.rng.bool();
        let inner = abstract_type(&parameter, is_data);
        let (members, items, exports) = self.scoped(|g| {
            g.opaques.push(inner.clone());
            let mut members = vec![Value::new("first".into(), inner.ty.clone())];
            members.extend(g.several(1..=3, |g| {
                let ty = Ty::func(
                    g.any_type(),
                    if g.rng.bool() { inner.ty.clone() } else { g.any_type() },
                );
                Value::new(g.name("m"), ty)
            }));
            g.values.extend(members.iter().map(|member| qualified(&parameter, member, &[])));
            let (items, exports) = g.items();
            (members, items, exports)
        });
        let own = [(inner.ty.clone(), Ty::parse("t"))];
        let specify = |it: &Value| {
            optional("", &Value::new(it.name.clone(), it.ty.substitute(&own)).specification())
        };
        let lines: Code = members.iter().map(specify).collect();
        let mut code = optional(
            "",
            &format!("module type {signature} = sig\ntype t\nval show : t -> string\n{lines}end\n"),
        );
        code += &optional(
            "",
            &format!("module {functor} ({parameter} : {signature}) = struct\n{items}end\n"),
        );

        for _ in 0..self.rng.u32(1..=2) {
            let [argument, result] = ["A", "M"].map(|prefix| self.name(prefix));
            let mut actual = self.type_for(&Ty::parse(if is_data { "'d" } else { "'a" }));
            let mut body =
                format!("type t = {actual}\nlet show (x : t) = {} x\n", self.show(&actual));
            for member in &members {
                let ty = member.ty.substitute(&[(inner.ty.clone(), actual.clone())]);
                body += &self.definition(&member.name, &ty);
            }
            let mut seal = Code::new();
            if self.rng.bool() {
                seal = format!(" : {signature}");
                let outer = abstract_type(&argument, is_data);
                actual = outer.ty.clone();
                self.opaques.push(outer);
            }
            code += &optional("", &format!("module {argument}{seal} = struct\n{body}end\n"));
            code += &optional("", &format!("module {result} = {functor} ({argument})\n"));
            let bindings = [(inner.ty.clone(), actual)];
            self.values
                .extend(members.iter().map(|member| qualified(&argument, member, &bindings)));
            code += &self.import(&result, &exports, &bindings);
        }
        code
    }

    /// The body of a structure, and the values that it defines.
    fn items(&mut self) -> (Code, Vec<Value>) {
        let outer = self.values.len();
        let items = self.several(2..=3, Generator::item).concat();
        (items, self.values.split_off(outer))
    }

    /// Brings the values of `module` into scope, and prints the last.
    fn import(&mut self, module: &str, exports: &[Value], bindings: &[(Ty, Ty)]) -> Code {
        self.values.extend(exports.iter().map(|export| qualified(module, export, bindings)));
        if exports.is_empty() { Code::new() } else { self.check_value(self.values.len() - 1) }
    }
}

fn abstract_type(module: &str, is_data: bool) -> Opaque {
    let [name, witness, show] = ["t", "first", "show"].map(|member| format!("{module}.{member}"));
    Opaque { ty: Ty::new(&name, []), witness, show, is_data }
}

fn qualified(module: &str, value: &Value, bindings: &[(Ty, Ty)]) -> Value {
    let mut value = value.clone();
    value.name = format!("{module}.{}", value.name);
    value.ty = value.ty.substitute(bindings);
    value
}
