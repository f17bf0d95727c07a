//! Code that leaves the stack as it found it: bindings, stores, output and throws.

use ilx::Scalar;

use super::scope::Variable;
use super::types::{Head, Ty};
use super::{Code, Generator, Production, optional};

/// Each is given some type, to use if it needs one.
const STATEMENTS: &[Production<Code>] = &[
    (14, |g, ty| {
        let value = g.expr(ty);
        Some(g.bind_and_show(ty, &value))
    }),
    (8, |g, _| {
        let (call, ty) = g.over_operands(Generator::call_anything)?;
        Some(g.bind_and_show(&ty, &call.into_code()))
    }),
    (4, |g, _| {
        let element = g.any_type();
        let ty =
            [Ty::I64, Ty::named(g.word("List List Tree"), [element])][g.rng.usize(..2)].clone();
        let call = g.over_operands(|g| g.call_recursive(&ty))?;
        Some(g.bind_and_show(&ty, &call.into_code()))
    }),
    (3, Generator::bind_with_flag),
    (4, |g, _| Some(g.compare_with_itself()? + "conv i64; call print_i64; pop\n")),
    (2, |g, _| Some(g.compare_two_makings()? + "conv i64; call print_i64; pop\n")),
    (2, Generator::guarded_call),
    (12, |g, _| g.suspension()),
    (2, |g, _| Some(g.apply_chosen_closure())),
    (1, |g, _| Some(g.guarded_recursion())),
    (4, |g, _| Some(g.quiet_loop())),
    (10, |g, _| Some(g.show_something())),
    (12, |g, _| g.assignment()),
    (4, Generator::store_into),
    (3, |g, ty| Some(g.overwrite(ty))),
    (3, Generator::bind_object),
    (3, Generator::bind_closure),
    (3, |g, ty| Some(g.expr(ty) + "pop\n")),
    (2, |g, ty| Some(g.over_operands(|g| g.address(ty) + &g.expr(ty)) + "stind\n")),
    (4, |g, _| Some(g.choice(&Generator::block, true))),
    (4, |g, _| Some(g.counted_loop())),
    (3, |g, _| Some(g.array_loop())),
    (1, |g, _| Some(g.irreducible_loop())),
    (3, |g, _| (!g.frame.has_operands).then(|| g.try_around(Generator::block))),
    (1, |g, _| (!g.frame.has_operands).then(|| g.sometimes(Generator::finish))),
    (8, |g, _| (g.frame.in_try || g.one_in(8)).then(|| g.sometimes(Generator::throw))),
    (4, |g, _| g.is_risky().then(|| g.sometimes(|_| "trap\n".into()))),
];

impl Generator {
    pub fn statement(&mut self) -> Code {
        let ty = self.any_type();
        let code = self.produce("statement", STATEMENTS, &ty).unwrap_or_else(|| self.effect());
        optional("", &code)
    }

    /// A small statement whose place in the order of events shows.
    pub fn effect(&mut self) -> Code {
        let code = match self.rng.u32(..4) {
            0 => "call next; pop\n".into(),
            1 => format!("ldc i64 {}; call print_i64; pop\n", self.number()),
            2 => self.small_expr(&Ty::I64) + "call print_i64; pop\n",
            _ => match self.variable(|variable| variable.ty == Ty::I64 && variable.store.is_some())
            {
                Some(total) => total.assign(&format!("{}ldc i64 3; add; ", total.load)) + "\n",
                None => Code::new(),
            },
        };
        optional("", &code)
    }

    pub fn show_something(&mut self) -> Code {
        let code = match self.rng.u32(..12) {
            0 => self.expr(&Ty::STR) + "call print_str; ",
            1 => self.expr(&Ty::scalar(Scalar::F64)) + "call print_f64; ",
            2 | 3 => {
                let ty = self.any_type();
                self.expr(&ty) + &self.digest(&ty) + "call print_i64; "
            }
            _ => self.digest_variable() + "call print_i64; ",
        };
        optional("", &(code + "pop\n"))
    }

    /// Binds `value` and often shows it, since a closure that is never applied tests little.
    pub fn bind_and_show(&mut self, ty: &Ty, value: &str) -> Code {
        let bound = self.bind(ty, value);
        let shown = self.one_in(2).then(|| self.digest_variable() + "call print_i64; pop\n");
        bound + &optional("", &shown.unwrap_or_default())
    }

    /// Chooses a value together with a constant, and soon after branches on that constant.
    fn bind_with_flag(&mut self, ty: &Ty) -> Option<Code> {
        let arm = |g: &mut Generator| g.small_expr(ty) + &g.constant(Scalar::Bool);
        let chosen = self.over_operands(|g| g.choice(&arm, true));
        let (set_flag, flag) = self.keep(&Ty::BOOL, "");
        let bound = self.bind(ty, "");
        let between = self.repeat(0..=1, Generator::quiet_statement);
        let block = self.block();
        let skip = self.name("L");
        Some(format!("{chosen}{set_flag}{bound}{between}{flag}brfalse {skip}\n{block}{skip}: "))
    }

    /// A loop without calls, over numbers in objects that may be aliases, and then their values.
    fn quiet_loop(&mut self) -> Code {
        let ty = Ty::scalar(self.scalar());
        let first = self.frame.variables.len();
        let mut code = self.repeat(1..=3, |g| g.bind_object(&ty).unwrap_or_default());
        self.frame.is_quiet = true;
        code += &if self.one_in(2) { self.counted_loop() } else { self.array_loop() };
        self.frame.is_quiet = false;
        for index in first..self.frame.variables.len() {
            let variable = self.frame.variables[index].clone();
            let shown = variable.load + &self.digest(&variable.ty) + "call print_i64; pop\n";
            code += &optional("", &shown);
        }
        code
    }

    /// A store of arithmetic on variables, which makes no call, now and then under a test.
    pub fn quiet_statement(&mut self) -> Code {
        let number =
            |variable: &Variable| variable.ty.as_scalar().is_some_and(|s| s != Scalar::Bool);
        let Some(target) = self.variable(|variable| number(variable) && variable.store.is_some())
        else {
            return Code::new();
        };
        let ty = &target.ty;
        let operand = |g: &mut Generator| match g.variable(number) {
            Some(variable) => format!("{}conv {ty}; ", variable.load),
            None => format!("ldc {ty} 3; "),
        };
        let divides = self.is_risky() || self.is_risky();
        let op = if divides { "div" } else { self.word("add add sub mul min max") };
        let store = target.assign(&format!("{}{}{op}; ", operand(self), operand(self))) + "\n";
        if !self.one_in(3) {
            return optional("", &store);
        }
        let test = operand(self) + &operand(self) + self.word("clt cle cne");
        let skip = self.name("L");
        optional("", &format!("{test}; brfalse {skip}\n{store}{skip}: "))
    }

    fn assignment(&mut self) -> Option<Code> {
        let variable = self.variable(|variable| variable.store.is_some())?;
        let value = match variable.ty.as_scalar().filter(|scalar| *scalar != Scalar::Bool) {
            Some(_) if self.one_in(2) => {
                format!("{}{}add; ", variable.load, self.expr(&variable.ty))
            }
            _ => self.expr(&variable.ty),
        };
        Some(variable.assign(&value) + "\n")
    }

    /// Stores to an element or a field of whatever an expression gives, which may be an alias.
    fn store_into(&mut self, ty: &Ty) -> Option<Code> {
        if ty.head == Head::Array {
            return Some(self.expr(ty) + &self.index() + &self.expr(&ty.args[0]) + "stelem\n");
        }
        let field = self.pick(&self.decl(ty)?.fields).filter(|field| field.mutable)?;
        Some(format!("{}stfld {ty}::{}\n", self.exprs([ty, &field.ty]), field.name))
    }

    /// Binds an object, a cell if need be, and brings its fields into scope.
    fn bind_object(&mut self, ty: &Ty) -> Option<Code> {
        let is_class = self.decl(ty).is_some_and(|decl| decl.is_class);
        let ty = if is_class { ty.clone() } else { Ty::named("Cell", [ty.clone()]) };
        let value = self.expr(&ty);
        let code = self.bind(&ty, &value);
        let load = self.frame.variables.last()?.load.clone();
        let fields = self.decl(&ty)?.fields;
        self.frame.variables.extend(fields.iter().map(|field| Variable::field(&load, &ty, field)));
        Some(code)
    }

    /// Binds a closure at its own type, and brings its captures into scope.
    fn bind_closure(&mut self, ty: &Ty) -> Option<Code> {
        let (value, own, captures) = ty.is_function().then(|| self.new_closure(ty))?;
        let cast =
            if self.one_in(4) { format!("box object; castclo {own}; ") } else { Code::new() };
        let (code, load) = self.keep(&own, &(value + &cast));
        for capture in &captures {
            let store = (load.clone(), format!("stclofld {own}::{}; ", capture.name));
            let field = Variable::field(&load, &own, capture).read_only();
            self.frame
                .variables
                .push(Variable { store: capture.mutable.then_some(store), ..field });
        }
        let closure = Some(own.to_string());
        self.frame.variables.push(Variable { closure, ..Variable::constant(ty.clone(), load) });
        Some(code + "\n")
    }

    pub fn throw(&mut self) -> Code {
        if self.one_in(4) {
            self.small_expr(&Ty::OBJECT) + "throw\n"
        } else {
            self.small_expr(&Ty::I64) + "newobj Failure; throw\n"
        }
    }

    /// Declares a static and stores its first value, which is often its last. The code that makes
    /// that value may read the static if its zero does no harm, or if the module takes risks.
    pub fn initialise_static(&mut self) -> Code {
        let ty = self.any_type();
        let variable = self.new_static(ty.clone());
        let is_early = (ty.as_scalar().is_some() || self.risk > 0) && self.one_in(2);
        let seen = if self.one_in(3) { variable.clone() } else { variable.clone().read_only() };
        let mut code = Code::new();
        if is_early {
            self.statics.push(seen.clone());
            code += &self.statement();
        }
        code += &optional("", &(variable.assign(&self.expr(&ty)) + "\n"));
        if !is_early {
            self.statics.push(seen);
        }
        code
    }
}
