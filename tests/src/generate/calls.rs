//! Calls of every kind, and the functions that they declare.

use super::scope::{Frame, Variable};
use super::types::{Bindings, Decl, Head, Signature, Ty, angled, commas, vars};
use super::{Code, Generator, Production, optional};

/// Code that ends in a call, which may then be made a tail call.
pub struct Call {
    pub operands: Code,
    pub instr: Code,
    pub may_be_tail: bool,
}

impl Call {
    pub fn into_code(self) -> Code {
        self.operands + &self.instr
    }

    /// This call, made on what `code` leaves.
    pub fn after(self, code: &str) -> Call {
        Call { operands: format!("{code}{}", self.operands), ..self }
    }
}

const CALLS: &[Production<Call>] = &[
    (20, Generator::recur),
    (10, Generator::call_existing),
    (6, |g, ty| {
        let signature = g.signature("f", ty.clone());
        g.call_new(signature)
    }),
    (4, Generator::call_recursive),
    (10, Generator::apply_something),
    (6, Generator::project),
    (3, Generator::call_virtual),
    (1, |g, ty| {
        let params = g.several(0..=3, Generator::any_type);
        let pointer = Ty::new(Head::Pointer, params.iter().chain([ty]).cloned());
        let operands = g.exprs(params.iter().chain([&pointer]));
        Some(Call { operands, instr: format!("calli {pointer}; "), may_be_tail: true })
    }),
];

impl Generator {
    pub fn call(&mut self, ty: &Ty) -> Option<Call> {
        // Choosing a call has taken a level already.
        self.depth += 1;
        let call = self.over_operands(|g| g.produce("call", CALLS, ty));
        self.depth -= 1;
        call
    }

    /// A new signature that gives `result`, perhaps with a type variable of its own.
    pub fn signature(&mut self, prefix: &str, result: Ty) -> Signature {
        let generics = if self.one_in(5) { vec![self.number()] } else { Vec::new() };
        let count = self.frame.generics.len();
        self.frame.generics.extend(&generics);
        let most = if self.one_in(10) { 10 } else { 3 };
        let mut params = self.several(0..=most, |g| match g.any_type() {
            ty if g.one_in(12) => Ty::new(Head::Address, [ty]),
            ty => ty,
        });
        self.frame.generics.truncate(count);
        params.extend(vars(&generics));
        Signature { name: self.name(prefix), generics, params, result }
    }

    /// `fn name<T>(params): result`, and the parameters as variables.
    pub fn header(&mut self, signature: &Signature) -> (String, Vec<Variable>) {
        let Signature { name, generics, params, result } = signature;
        let named: Vec<(String, &Ty)> = params.iter().map(|ty| (self.name("p"), ty)).collect();
        let list = commas(named.iter().map(|(name, ty)| format!("{name}: {ty}")));
        let variables = named.iter().map(|(name, ty)| Variable::named("arg", name, (*ty).clone()));
        (format!("fn {name}{}({list}): {result}", angled(&vars(generics))), variables.collect())
    }

    /// Makes `signature` generic in the variables in scope, and gives it a value of each.
    pub fn lift(&self, mut signature: Signature) -> Signature {
        signature.generics.extend(&self.frame.generics);
        signature.params.extend(vars(&self.frame.generics));
        signature
    }

    pub fn define(&mut self, signature: &Signature, write: impl FnOnce(&mut Generator) -> Code) {
        let (header, params) = self.header(signature);
        let mut frame = Frame::new(signature.generics.clone(), signature.result.clone());
        frame.variables = params;
        let body = self.body(frame, write);
        self.declare(format!("{header} {body}"));
    }

    /// Each variable in scope, standing for itself.
    fn unchanged(&self) -> Bindings {
        self.frame.generics.iter().map(|&number| (number, Ty::var(number))).collect()
    }

    pub fn call_new(&mut self, signature: Signature) -> Option<Call> {
        let signature = self.lift(signature);
        self.define(&signature, Generator::finish);
        self.functions.push(signature.clone());
        let signature = self.instantiate(&signature, self.unchanged());
        Some(self.call_with("call", &signature, 0))
    }

    /// Declares one to three functions that call each other with a falling first argument.
    pub fn call_recursive(&mut self, ty: &Ty) -> Option<Call> {
        let count = [1, 1, 1, 2, 3][self.rng.usize(..5)];
        let group = self.several(count..=count, |g| {
            let mut signature = g.signature("f", ty.clone());
            signature.params.insert(0, Ty::I64);
            g.lift(signature)
        });
        for signature in &group {
            self.define(signature, |g| g.recursion(0, group.clone()));
        }
        let signature = self.instantiate(&group[0], self.unchanged());
        let fuel = match self.rng.u32(..8) {
            fuel @ 0..5 => format!("ldc i64 {fuel}; "),
            _ => self.small_expr(&Ty::I64) + "ldc i64 3; and; ",
        };
        Some(self.call_with("call", &signature, 1).after(&fuel))
    }

    /// A body that may call `group` as long as the variable at `fuel` is positive.
    pub fn recursion(&mut self, fuel: usize, group: Vec<Signature>) -> Code {
        let counter = self.frame.variables[fuel].clone().read_only();
        self.frame.variables[fuel] = counter.clone();
        let first = if self.one_in(5) { self.statement() } else { Code::new() };
        let depth = self.depth;
        let label = self.name("L");
        self.depth = depth.min(self.rng.u32(..3));
        let base = self.scoped(Generator::finish);
        self.depth = depth.max(2);
        self.budget += if self.constructions < 100 { 4 } else { 0 };
        self.frame.variables[fuel].fuels = group;
        let step = self.recursive_step();
        self.depth = depth;
        let test = match self.rng.u32(..3) {
            0 => format!("ldc i64 0; cle; brtrue {label}"),
            1 => format!("ldc i64 0; cgt; brfalse {label}"),
            _ => format!("switch [{label}]"),
        };
        format!("{first}{}{test}\n{step}{label}: {base}", counter.load)
    }

    /// The shapes of recursion that optimisers look for, or else any body.
    fn recursive_step(&mut self) -> Code {
        let ty = self.frame.result.clone();
        let first = self.repeat(0..=1, Generator::statement);
        let Some(call) = self.over_operands(|g| g.recur(&ty)) else {
            return first + &self.finish();
        };
        let cases = self.decl(&ty).map_or(Vec::new(), |decl| decl.cases);
        let case = cases.iter().find(|(_, fields)| fields.iter().any(|field| field.ty == ty));
        let rest = match (self.rng.u32(..4), case, ty.as_scalar()) {
            (0, ..) if call.may_be_tail => format!("{}tail {}\n", call.operands, call.instr),
            (1 | 2, Some((name, fields)), _) => {
                let mut call = Some(call.into_code());
                let mut values = Code::new();
                for field in fields {
                    let recursive = call.take_if(|_| field.ty == ty);
                    values += &recursive.unwrap_or_else(|| self.expr(&field.ty));
                }
                format!("{values}newdata {ty}::{name}; ret\n")
            }
            (1 | 2, _, Some(scalar)) if scalar != ilx::Scalar::Bool => {
                let mut operands = [call.into_code(), Code::new()];
                let second = self.one_in(2).then(|| self.over_operands(|g| g.recur(&ty))).flatten();
                operands[1] = second.map_or_else(|| self.small_expr(&ty), Call::into_code);
                self.rng.shuffle(&mut operands);
                format!("{}{}; ret\n", operands.concat(), self.word("add add mul sub max"))
            }
            _ => optional("", &self.bind(&ty, &call.into_code())) + &self.finish(),
        };
        first + &rest
    }

    /// A call with less fuel. A variable that the result leaves free may be given a larger type.
    fn recur(&mut self, ty: &Ty) -> Option<Call> {
        let counter = self.variable(|variable| !variable.fuels.is_empty())?;
        let callee = self.pick(&counter.fuels)?;
        let mut bindings = if self.one_in(8) { Vec::new() } else { self.unchanged() };
        callee.result.matches(ty, &callee.generics, &mut bindings).then_some(())?;
        let callee = self.instantiate(&callee, bindings);
        let fuel = format!("{}ldc i64 1; sub; ", counter.load);
        let depth = self.depth;
        self.depth = depth.min(self.rng.u32(..3));
        let call = self.call_with("call", &callee, 1).after(&fuel);
        self.depth = depth;
        if callee.name != "self" {
            return Some(call);
        }
        let steps: String = callee.params.iter().map(|ty| format!("({ty}) ")).collect();
        Some(Call { instr: format!("callfunc {steps}: {ty}; "), ..call.after("ldarg self; ") })
    }

    fn call_existing(&mut self, ty: &Ty) -> Option<Call> {
        let callee = self.fitting(&self.functions.clone(), ty)?;
        Some(self.call_with("call", &callee, 0))
    }

    /// Calls any function, whatever it gives. That is how lists and trees come to be made and walked.
    pub fn call_anything(&mut self) -> Option<(Call, Ty)> {
        let callee = self.rng.choice(&self.functions)?.clone();
        let callee = self.instantiate(&callee, Vec::new());
        Some((self.call_with("call", &callee, 0), callee.result))
    }

    /// One of `candidates` that can give a `ty`, instantiated to do so. Later ones are likelier.
    pub fn fitting(&mut self, candidates: &[Signature], ty: &Ty) -> Option<Signature> {
        let fits = |(index, Signature { generics, result, .. }): (usize, &Signature)| {
            let mut bindings = Vec::new();
            let is_too_general = matches!(result.head, Head::Var(_)) && ty.nodes() > 6;
            let fits = !is_too_general && result.matches(ty, generics, &mut bindings);
            fits.then_some((index, bindings))
        };
        let mut fitting: Vec<(usize, Bindings)> =
            candidates.iter().enumerate().filter_map(fits).collect();
        let count = (!fitting.is_empty()).then_some(fitting.len())?;
        let (chosen, bindings) =
            fitting.remove(self.rng.usize(..count).max(self.rng.usize(..count)));
        Some(self.instantiate(&candidates[chosen], bindings))
    }

    /// `signature` with its type arguments in its name. Those not in `bindings` are chosen freely.
    fn instantiate(&mut self, signature: &Signature, mut bindings: Bindings) -> Signature {
        bindings.retain(|(number, _)| signature.generics.contains(number));
        for &number in &signature.generics {
            if bindings.iter().all(|(bound, _)| *bound != number) {
                bindings.push((number, self.type_argument()));
            }
        }
        let args: Vec<Ty> =
            vars(&signature.generics).iter().map(|v| v.substitute(&bindings)).collect();
        let name = format!("{}{}", signature.name, angled(&args));
        Signature { name, generics: Vec::new(), ..signature.substitute(&bindings) }
    }

    /// Any type while the budget lasts, and after that one that needs no code to make.
    pub fn type_argument(&mut self) -> Ty {
        self.budget = self.budget.saturating_sub(1);
        if self.budget == 0 { Ty::scalar(self.scalar()) } else { self.any_type() }
    }

    /// Calls an instantiated `callee`, whose first `given` arguments are on the stack already.
    fn call_with(&mut self, word: &str, callee: &Signature, given: usize) -> Call {
        Call {
            operands: self.exprs(&callee.params[given..]),
            instr: format!("{word} {}; ", callee.name),
            may_be_tail: callee.params.iter().all(|param| param.head != Head::Address),
        }
    }

    fn call_virtual(&mut self, ty: &Ty) -> Option<Call> {
        let class = self.any_type();
        let decl = self.decl(&class)?;
        let mut bindings = Vec::new();
        let method = self.pick(&decl.methods)?;
        method.result.matches(ty, &method.generics, &mut bindings).then_some(())?;
        let receiver = self.expr(&class);
        Some(self.call_method(&class, &decl, &method, bindings).0.after(&receiver))
    }

    /// Calls `method` on the `class` that is on the stack, and gives the type of its result.
    pub fn call_method(
        &mut self,
        class: &Ty,
        decl: &Decl,
        method: &Signature,
        bindings: Bindings,
    ) -> (Call, Ty) {
        let mut method = self.instantiate(method, bindings);
        method.name = format!("{class}::{}", method.name);
        let word = if !decl.is_abstract && self.one_in(6) { "call" } else { "callvirt" };
        (self.call_with(word, &method, 0), method.result)
    }

    pub fn function_pointer(&mut self, ty: &Ty) -> Code {
        let (result, params) = ty.args.split_last().expect("a `fnptr` has a result");
        let fits =
            |f: &&Signature| f.generics.is_empty() && f.params == params && f.result == *result;
        let known = self.rng.choice(self.functions.iter().filter(fits).collect::<Vec<_>>());
        if let Some(function) = known.filter(|_| self.rng.bool()) {
            return format!("ldftn {}; ", function.name);
        }
        let name = self.name("f");
        let generics = self.frame.generics.clone();
        let signature =
            Signature { name, generics, params: params.to_vec(), result: result.clone() };
        self.define(&signature, Generator::finish);
        let code = format!("ldftn {}{}; ", signature.name, angled(&vars(&signature.generics)));
        self.functions.push(signature);
        code
    }
}
