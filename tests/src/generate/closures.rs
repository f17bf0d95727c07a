//! Making closures, and applying them in groups of any size with effects in between.

use super::calls::Call;
use super::scope::{Frame, Variable};
use super::types::{Decl, Field, Head, Signature, Ty, angled, commas, vars};
use super::{Code, Generator, NOTE, optional};

/// One step from a value to a part or a result of it, with the type that it gives.
enum Step {
    Value(Ty),
    Type(Ty),
    Field(Code),
    Element,
}

impl Generator {
    /// Makes a closure of the function type `ty`. Gives the code and the closure's type.
    pub fn closure(&mut self, ty: &Ty) -> (Code, String) {
        let may_reuse = self.budget > 0 && self.depth > 0 && self.one_in(3);
        if let Some(known) = may_reuse.then(|| self.known_closure(ty)).flatten() {
            self.budget = self.budget.saturating_sub(1);
            return (format!("{}newclo {}; ", self.exprs(&known.params), known.name), known.name);
        }
        let (code, own, _) = self.new_closure(ty);
        (code, own.to_string())
    }

    pub fn known_closure(&mut self, ty: &Ty) -> Option<Signature> {
        self.fitting(&self.closures.clone(), ty)
    }

    /// Declares a closure that takes some of the steps of `ty` and returns a function for the rest.
    pub fn new_closure(&mut self, ty: &Ty) -> (Code, Ty, Vec<Field>) {
        let knows_itself = self.one_in(16);
        self.declare_closure(ty, knows_itself)
    }

    /// A closure that `knows_itself` is also stored in a cell that it alone captures, and notes at
    /// each run whether `self` is still the object in that cell.
    pub fn declare_closure(&mut self, ty: &Ty, knows_itself: bool) -> (Code, Ty, Vec<Field>) {
        let (values, captures, variables) = self.captures();
        let mut frame = Frame::new(self.frame.generics.clone(), ty.clone());
        frame.variables = variables;
        let mut binders = String::new();
        let mut params = Vec::new();
        while frame.result.is_function() && (binders.is_empty() || !self.one_in(4)) {
            let Ty { head, mut args } = frame.result;
            frame.result = args.pop().expect("a function has a result");
            if let Head::Forall(bound) = head {
                let number = self.number();
                binders += &format!("forall T{number}. ");
                frame.generics.push(number);
                frame.result = frame.result.substitute(&[(bound, Ty::var(number))]);
            } else {
                let name = self.name("p");
                binders += &format!("({name}: {}) ", args[0]);
                frame.variables.push(Variable::named("arg", &name, args[0].clone()));
                params.extend(args);
            }
        }

        let result = frame.result.clone();
        let counts_down = params.first() == Some(&Ty::I64) && frame.generics == self.frame.generics;
        let recurs = counts_down && self.depth > 0 && self.budget > 4 && self.one_in(5);
        let body = self.body(frame, |g| {
            let mut check = Code::new();
            if knows_itself {
                let compare = "ldarg self; ldenv home; ldfld Cell<object>::value; ceq; conv i64; ";
                check = optional("", &format!("{compare}{NOTE}"));
            }
            if !recurs {
                return check + &g.finish();
            }
            g.budget -= 4;
            let fuel = g.frame.variables[captures.len()].clone();
            let limit = fuel.assign(&format!("{}ldc i64 3; and; ", fuel.load));
            let name = "self".into();
            let generics = Vec::new();
            let result = result.clone();
            check
                + &limit
                + &g.recursion(captures.len(), vec![Signature { name, generics, params, result }])
        });

        let name = self.name("F");
        let generics = self.frame.generics.clone();
        let own = Ty::named(&name, vars(&generics));
        if knows_itself {
            let home = Ty::named("Cell", [Ty::OBJECT]);
            let fields =
                commas(captures.iter().map(Field::to_string).chain([format!("home: {home}")]));
            self.declare(format!("closure {own} [{fields}] {binders}: {result} {body}"));
            let (set_cell, cell) = self.keep(&home, &format!("ldzero object; newobj {home}; "));
            let (set_made, made) = self.keep(&own, &format!("{values}{cell}newclo {own}; "));
            let code = format!("{set_cell}{set_made}{cell}{made}stfld {home}::value; {made}");
            return (code, own, captures);
        }
        self.declare(format!("closure {own} [{}] {binders}: {result} {body}", commas(&captures)));
        if self.frame.variables.iter().all(|variable| variable.fuels.is_empty()) {
            let params = captures.iter().map(|capture| capture.ty.clone()).collect();
            self.closures.push(Signature { name, generics, params, result: ty.clone() });
        }
        (format!("{values}newclo {own}; "), own, captures)
    }

    /// Chooses what a closure captures. Gives the loads, the fields, and how its code sees them.
    fn captures(&mut self) -> (Code, Vec<Field>, Vec<Variable>) {
        let most = [0, 1, 2, 2, 3, 6][self.rng.usize(..6)];
        let mut chosen: Vec<_> = (0..most).filter_map(|_| self.variable(|_| true)).collect();
        for ty in vars(&self.frame.generics) {
            chosen.extend(self.variable(|variable| variable.ty == ty));
        }
        let mut values = Code::new();
        let mut fields = Vec::new();
        let mut variables = Vec::new();
        for Variable { ty, load, mut fuels, .. } in chosen {
            fuels.retain(|callee| callee.name != "self");
            let field =
                Field { name: self.name("c"), ty, mutable: fuels.is_empty() && self.one_in(5) };
            values += &load;
            variables.push(Variable { fuels, ..Variable::capture(&field) });
            fields.push(field);
        }
        (values, fields, variables)
    }

    /// Declares and makes a closure without binders that extends the class `ty`.
    pub fn object_expression(&mut self, ty: &Ty, class: &Decl) -> Code {
        let inherited = self.field_values(&class.fields);
        let (values, captures, mut variables) = self.captures();
        variables
            .extend(class.fields.iter().map(|field| Variable::field("ldarg self; ", ty, field)));
        let methods: String = class
            .methods
            .iter()
            .map(|method| self.method("override", method, &variables))
            .collect();
        let own = self.name("O") + &angled(&vars(&self.frame.generics));
        self.declare(format!("closure {own} [{}] extends {ty} {{\n{methods}}}", commas(captures)));
        format!("{inherited}{values}newclo {own}; ")
    }

    /// Applies a function, made for the purpose or not, until it gives a `ty`.
    pub fn apply_something(&mut self, ty: &Ty) -> Option<Call> {
        let most = if self.one_in(8) { 7 } else { 2 };
        let mut function = Some(ty.clone()).filter(|ty| ty.nodes() < 16)?;
        let mut steps = Vec::new();
        for _ in 0..self.rng.usize(1..=most) {
            let param = self.any_type();
            let result = function;
            if self.one_in(8) {
                let number = self.number();
                let general = Ty::func(Ty::var(number), result.clone());
                function = Ty::new(Head::Forall(number), [general]);
                steps.push((Step::Value(param.clone()), result.clone()));
                steps.push((Step::Type(param.clone()), Ty::func(param, result)));
            } else {
                function = Ty::func(param.clone(), result.clone());
                steps.push((Step::Value(param), result));
            }
        }
        steps.reverse();
        let (code, closure) = if self.one_in(5) {
            let (code, closure) = self.closure(&function);
            (code, Some(closure))
        } else {
            (self.expr(&function), None)
        };
        Some(self.follow(steps, closure).after(&code))
    }

    /// Reaches a `ty` from a variable, by applying it and taking it apart.
    pub fn project(&mut self, ty: &Ty) -> Option<Call> {
        (0..4).find_map(|_| {
            let variable =
                self.variable(|v| !v.ty.args.is_empty() || matches!(v.ty.head, Head::Named(_)))?;
            let mut steps = Vec::new();
            let mut at = variable.ty.clone();
            while steps.is_empty() || at != *ty {
                let step = self.step_from(&at, Some(ty)).filter(|_| steps.len() < 10)?;
                at = step.1.clone();
                steps.push(step);
            }
            Some(self.follow(steps, variable.closure).after(&variable.load))
        })
    }

    /// Applies the function on the stack until it is one no more, and gives the type of the result.
    pub fn saturate(&mut self, ty: &Ty) -> (Call, Ty) {
        let mut at = ty.clone();
        let mut steps = Vec::new();
        while at.is_function() {
            let step = self.step_from(&at, None).expect("a function can be applied");
            at = step.1.clone();
            steps.push(step);
        }
        (self.follow(steps, None), at)
    }

    fn step_from(&mut self, ty: &Ty, goal: Option<&Ty>) -> Option<(Step, Ty)> {
        Some(match ty.head {
            Head::Func => (Step::Value(ty.args[0].clone()), ty.args[1].clone()),
            Head::Forall(number) => {
                let arg = goal.cloned().unwrap_or_else(|| self.type_argument());
                let result = ty.args[0].substitute(&[(number, arg.clone())]);
                (Step::Type(arg), result)
            }
            Head::Array => (Step::Element, ty.args[0].clone()),
            _ => {
                let field = self.pick(&self.decl(ty)?.fields)?;
                (Step::Field(format!("ldfld {ty}::{}; ", field.name)), field.ty)
            }
        })
    }

    /// Takes `steps` from the value on the stack, which may be known to be a `closure`.
    fn follow(&mut self, steps: Vec<(Step, Ty)>, mut closure: Option<String>) -> Call {
        let mut call = Call { operands: Code::new(), instr: Code::new(), may_be_tail: false };
        let mut group = String::new();
        let mut steps = steps.into_iter().peekable();
        while let Some((step, result)) = steps.next() {
            call.operands += &std::mem::take(&mut call.instr);
            call.may_be_tail = matches!(step, Step::Value(_) | Step::Type(_));
            match step {
                Step::Value(ty) => {
                    call.operands += &self.expr(&ty);
                    group += &format!("({ty}) ");
                }
                Step::Type(ty) => group += &format!("<{ty}> "),
                Step::Field(load) => call.instr = load,
                Step::Element => call.instr = self.index() + "ldelem; ",
            }
            let goes_on = matches!(steps.peek(), Some((Step::Value(_) | Step::Type(_), _)));
            if group.is_empty() || goes_on && !self.one_in(3) {
                continue;
            }
            let word =
                closure.take().map_or("callfunc".into(), |closure| format!("callclo {closure}"));
            call.instr = format!("{word} {}: {result}; ", std::mem::take(&mut group));
            if goes_on && self.one_in(2) {
                call.instr += &self.over_operands(Generator::effect);
            }
        }
        call
    }
}
