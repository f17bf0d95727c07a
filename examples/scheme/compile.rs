//! Compiles one top-level form to a module, within the scope of those before it.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use ilx_jit::ilx::expr::{Builder, Expr, Method, Var};
use ilx_jit::ilx::{CheckedOp::*, CompareOp::*, Scope, StaticId, Type, Verified};

use crate::read::{Datum, MAX_DEPTH, Name, Result};
use crate::session::Session;

/// A procedure has a method for each number of arguments up to this. More are passed as a list.
const MAX_ARITY: usize = 4;

/// Gives a module that replaces the runtime's function `entry` with one that evaluates `form`.
pub fn compile(session: &Session, scope: &Scope, form: &Datum) -> Result<Verified> {
    // Each local function is first taken to be only ever called. If some are not, this tries again.
    let escaping = &mut HashSet::new();
    loop {
        let (b, known) = (&Builder::within(scope), escaping.len());
        let named = |name| b.named(b.find_type(name).expect("the runtime declares it"), &[]);
        let (value, class) = (named("Value"), named("Procedure"));
        let mut this = Compiler { b, session, value, class, escaping, state: State::default() };
        b.define(b.declare("entry", &[], &[], value), this.top_level(form)?);
        if this.escaping.len() == known {
            return Ok(b.clone().finish()?);
        }
    }
}

struct Compiler<'a> {
    b: &'a Builder,
    session: &'a Session,
    value: Type,
    class: Type,
    /// The names of the local procedures that must be `Value`s.
    escaping: &'a mut HashSet<Rc<str>>,
    state: State,
}

#[derive(Default)]
struct State {
    /// The variables in scope. One that is an ILX function and not a `Value` has an arity.
    locals: Vec<(Name, Var, Option<usize>)>,
    depth: usize,
    /// The operands of arithmetic in this procedure, unless another has been found inside it.
    numbers: Option<Vec<Expr>>,
    /// What runs before the form does.
    setup: Vec<Expr>,
    /// The statics that this module declares, and the library's values for some of them.
    globals: HashMap<String, StaticId>,
    wanted: Vec<(Name, Datum)>,
}

impl Compiler<'_> {
    fn top_level(&mut self, form: &Datum) -> Result<Expr> {
        let result = match self.definition(form) {
            Some((name, value)) => self.assign(&name, &value)?,
            None => self.expr(form)?,
        };
        while let Some((name, value)) = self.state.wanted.pop() {
            let value = self.expr(&self.definition(&value).map_or(value, |it| it.1))?;
            let store = self.store(&name, value);
            self.state.setup.push(store);
        }
        Ok(self.b.seq(&[self.b.seq(&self.state.setup), result]))
    }

    fn expr(&mut self, form: &Datum) -> Result<Expr> {
        let (b, form) = (self.b, &self.session.expand(form, |it| self.local(it).is_some())?);
        self.state.depth += 1;
        let expr = match (self.keyword(form), form, form.items()) {
            _ if self.state.depth > MAX_DEPTH => Err("the expression is nested too deeply")?,
            ("quote", _, [_, datum]) => self.constant(datum),
            ("if", _, [_, test, yes, no @ ..]) if no.len() <= 1 => {
                let test = self.expr(test)?;
                b.if_(self.runtime("is_true", &[test]), self.expr(yes)?, self.sequence(no)?)
            }
            ("begin", _, [_, forms @ ..]) => self.sequence(forms)?,
            ("set!", _, [_, Datum::Symbol(name), value]) => match self.variable(name) {
                Some(var) => b.seq(&[b.set(var, self.expr(value)?), self.sequence(&[])?]),
                None => b.seq(&[self.load(name), self.assign(name, value)?]),
            },
            ("lambda", _, [_, _, _, ..]) => self.closure(form)?,
            (_, Datum::Symbol(name), _) if let Some(var) = self.variable(name) => var.get(),
            (_, Datum::Symbol(name), _) => self.load(name),
            _ if !matches!(form, Datum::List(_) | Datum::Dot) => self.constant(form),
            ("", _, [operator, operands @ ..]) => self.call(operator, operands)?,
            (keyword, ..) => Err(format!("bad syntax in ({keyword} ...)"))?,
        };
        self.state.depth -= 1;
        Ok(expr)
    }

    fn sequence(&mut self, forms: &[Datum]) -> Result<Expr> {
        let exprs = forms.iter().map(|form| self.expr(form)).collect::<Result<Vec<_>>>()?;
        Ok(self.b.seq(&[&[self.make("Unspecified", self.b.unit())], &exprs[..]].concat()))
    }

    /// A constant that is on the heap is made once, and kept in a static.
    fn constant(&mut self, datum: &Datum) -> Expr {
        let (b, value) = (self.b, self.build(datum));
        if datum.items().is_empty() && !matches!(datum, Datum::String(_)) {
            return value;
        }
        let home = b.declare_static("constant", self.value);
        b.make_private(home);
        self.state.setup.push(b.store_static(home, value));
        b.load_static(home)
    }

    fn build(&self, datum: &Datum) -> Expr {
        let b = self.b;
        let home = |n| b.find_static(&format!("user %{n}"));
        let all = |items: &[Datum]| items.iter().map(|item| self.build(item)).collect::<Vec<_>>();
        match (datum, datum.items()) {
            (Datum::Symbol(name), _) => self.make("Symbol", self.symbol(name)),
            (Datum::Object(n), _) => home(n).map_or_else(|| b.trap(), |home| b.load_static(home)),
            (Datum::Scalar(case, literal), _) => self.make(case, b.lit(*literal)),
            (Datum::String(s), _) => self.make("String", self.runtime("decode", &[b.string(&**s)])),
            (Datum::Vector(_), items) => self.make("Vector", b.array(self.value, &all(items))),
            (_, [items @ .., Datum::Dot, tail]) => self.list(&all(items), Some(tail)),
            (_, items) => self.list(&all(items), None),
        }
    }

    fn call(&mut self, operator: &Datum, operands: &[Datum]) -> Result<Expr> {
        let b = self.b;
        let values = operands.iter().map(|form| self.expr(form)).collect::<Result<Vec<_>>>()?;
        let mut vars: Vec<_> = values.iter().map(|_| b.var("operand", self.value)).collect();
        let args: Vec<_> = vars.iter().map(|var| var.get()).collect();
        let name = if let Datum::Symbol(name) = operator { Some(name) } else { None };
        let body = match (name, name.and_then(|name| self.local(name))) {
            // This is what a `let` becomes.
            _ if self.fixed_arity(operator) == Some(args.len()) => {
                let body;
                (vars, body) = self.lambda(operator)?;
                body
            }
            (_, Some((var, arity))) if arity == Some(args.len()) => {
                b.apply(var.get(), &[&args[..], &[b.unit()]].concat())
            }
            (Some(name), None) if let Some(result) = self.arithmetic(name, &args) => {
                self.state.numbers.iter_mut().for_each(|numbers| numbers.extend(&values));
                result
            }
            (Some(name), None) if let Some(result) = self.primitive(name, &args) => result,
            (Some(name), None) => {
                let [value, procedure] = self.global(name).map(|home| b.load_static(home));
                let failure = self.fail("not_callable", &[value, self.symbol(name)]);
                b.if_(b.is_null(procedure), failure, self.apply(procedure, &args))
            }
            _ => b.bind("callee", self.expr(operator)?, |callee| {
                self.apply(self.unwrap("Procedure", "apply", callee), &args)
            }),
        };
        Ok(vars.iter().zip(values).rfold(body, |body, (&var, value)| b.let_(var, value, body)))
    }

    fn apply(&self, procedure: Expr, args: &[Expr]) -> Expr {
        match args.len() {
            ..=MAX_ARITY => self.b.call_method(procedure, format!("call{}", args.len()), &[], args),
            _ => self.b.call_method(procedure, "call_list", &[], &[self.list(args, None)]),
        }
    }

    /// Calls the runtime's `name/arity`, if it has one, and converts to and from the types of that.
    fn primitive(&self, name: &Name, args: &[Expr]) -> Option<Expr> {
        let function = self.session.primitive(self.session.built_in_name(name)?, args.len())?;
        let args = args.iter().zip(&function.params).map(|(&arg, param)| {
            self.session.case_of(param.ty).map_or(arg, |case| self.unwrap(case, &name.text, arg))
        });
        let call = self.runtime(&function.name, &args.collect::<Vec<_>>());
        Some(self.session.case_of(function.result).map_or(call, |case| self.make(case, call)))
    }

    /// Two fixnums are handled in line, and anything else by a call.
    fn arithmetic(&self, name: &Name, args: &[Expr]) -> Option<Expr> {
        let (b, text) = (self.b, self.session.built_in_name(name)?);
        if let ("+" | "-" | "*", [front @ .., last], 3..=16) = (text, args, args.len()) {
            let var = b.var("partial", self.value);
            let rest = self.arithmetic(name, &[var.get(), *last])?;
            return Some(b.let_(var, self.arithmetic(name, front)?, rest));
        }
        let &[x, y] = args else { return None };
        let [m, n] = [x, y].map(|arg| b.case_field(arg, "Fixnum", 0));
        let choose = |fast, slow| b.if_(self.runtime("fixnums", args), fast, slow);
        let comparisons = [("=", Eq), ("<", Lt), ("<=", Le), (">", Gt), (">=", Ge)];
        if let Some(&(_, op)) = comparisons.iter().find(|it| it.0 == text) {
            let slow = b.compare(op, self.runtime("order", args), b.lit(0.0));
            return Some(self.make("Boolean", choose(b.compare(op, m, n), slow)));
        }
        let &(_, op) = [("+", Add), ("-", Sub), ("*", Mul)].iter().find(|it| it.0 == text)?;
        let fast = self.make("Fixnum", b.checked(op, m, n, self.fail("overflow", &[])));
        Some(choose(fast, self.make("Flonum", self.runtime(&format!("flonum {text}"), args))))
    }

    /// The procedure that a `lambda` makes. ILX works out what it captures.
    fn closure(&mut self, form: &Datum) -> Result<Expr> {
        let (b, (mut params, body)) = (self.b, self.procedure(form)?);
        let method = match self.fixed_arity(form) {
            Some(arity @ ..=MAX_ARITY) => Method::new(format!("call{arity}"), &[], &params, body),
            arity => {
                let list = b.mutable("arguments", self.value);
                let step = |name| self.runtime(name, &[list.get()]);
                let last = match params.pop_if(|_| arity.is_none()) {
                    Some(rest) => b.let_(rest, list.get(), body),
                    None => b.seq(&[step("expect_none"), body]),
                };
                let next = b.set(list, step("others"));
                let bind = |body, &param| b.let_(param, step("first"), b.seq(&[next, body]));
                Method::new("call_list", &[], &[list], params.iter().rfold(last, bind))
            }
        };
        Ok(self.make("Procedure", b.object(b.var("this", self.class), &[], &[method], None)))
    }

    /// As `lambda`. If the body has no other procedure in it, it gets a second copy for when the
    /// parameters that it does arithmetic on are all fixnums. There the optimiser drops their tests.
    fn procedure(&mut self, form: &Datum) -> Result<(Vec<Var>, Expr)> {
        self.state.numbers = Some(Vec::new());
        let (b, (params, body)) = (self.b, self.lambda(form)?);
        let numbers = self.state.numbers.take().unwrap_or_default();
        let tested = params.iter().map(|param| param.get()).filter(|it| numbers.contains(it));
        let test = tested.map(|it| self.runtime("fixnums", &[it, it])).reduce(|x, y| b.and(x, y));
        Ok((params, test.map_or(body, |test| b.if_(test, body, body))))
    }

    /// The parameters of a `lambda`, and its body, whose definitions all see each other.
    fn lambda(&mut self, form: &Datum) -> Result<(Vec<Var>, Expr)> {
        let (b, outer) = (self.b, self.state.locals.len());
        let list = &form.items()[1..2];
        let mut params = Vec::new();
        for param in if let [Datum::List(items)] = list { items } else { list } {
            match param {
                Datum::Symbol(name) => params.push(self.declare(name, None)),
                Datum::Dot => {}
                _ => Err("a parameter must be a name")?,
            }
        }
        let (mut functions, mut steps) = (Vec::new(), vec![self.sequence(&[])?]);
        for (name, form) in self.scan(&form.items()[2..], 0)? {
            match name.and_then(|name| self.local(&name)) {
                Some((var, Some(_))) if self.fixed_arity(&form).is_some() => {
                    let (mut params, body) = self.procedure(&form)?;
                    params.push(b.var("_", Type::UNIT));
                    functions.push((var, b.lambda(&params, self.value, body)));
                }
                Some((var, _)) => steps.extend([b.set(var, self.expr(&form)?), steps[0]]),
                None => steps.push(self.expr(&form)?),
            }
        }
        let defined = self.state.locals.drain(outer..).skip(params.len());
        let bind = |body, (_, var, _)| b.let_(var, b.zero(self.value), body);
        let body = b.let_rec(&functions, b.seq(&steps));
        Ok((params, defined.filter(|local| local.2.is_none()).fold(body, bind)))
    }

    /// Brings the definitions of a body into scope, and lists its forms with what they define.
    fn scan(&mut self, forms: &[Datum], depth: usize) -> Result<Vec<(Option<Name>, Datum)>> {
        let mut items = Vec::new();
        for form in forms {
            let form = self.session.expand(form, |name| self.local(name).is_some())?;
            if self.keyword(&form) == "begin" && depth < MAX_DEPTH {
                items.extend(self.scan(&form.items()[1..], depth + 1)?);
            } else if let Some((name, value)) = self.definition(&form) {
                let is_function = !self.escaping.contains(&name.text);
                self.declare(&name, self.fixed_arity(&value).filter(|_| is_function));
                items.push((Some(name), value));
            } else {
                items.push((None, form));
            }
        }
        Ok(items)
    }

    fn definition(&self, form: &Datum) -> Option<(Name, Datum)> {
        let [_, head, body @ ..] = form.items() else { return None };
        match (self.keyword(form), head, head.items(), body) {
            ("define", Datum::Symbol(name), _, [value]) => Some((name.clone(), value.clone())),
            ("define", _, [Datum::Symbol(name), params @ ..], _) => {
                let lambda = [&[Datum::symbol("lambda", true), Datum::list(params)], body].concat();
                Some((name.clone(), Datum::list(&lambda)))
            }
            _ => None,
        }
    }

    /// How many parameters `form` has, if it is a `lambda` without one for the rest.
    fn fixed_arity(&self, form: &Datum) -> Option<usize> {
        let [_, Datum::List(params), _, ..] = form.items() else { return None };
        (self.keyword(form) == "lambda" && !params.contains(&Datum::Dot)).then_some(params.len())
    }

    /// The special form that `form` is, or else "".
    fn keyword(&self, form: &Datum) -> &'static str {
        let (Datum::List(_), [Datum::Symbol(name), ..]) = (form, form.items()) else { return "" };
        let mut all = ["quote", "if", "begin", "set!", "lambda", "define", "define-syntax"].iter();
        all.find(|&&word| *word == *name.text && self.local(name).is_none()).unwrap_or(&"")
    }

    fn declare(&mut self, name: &Name, arity: Option<usize>) -> Var {
        // A last parameter of type `unit` lets a function of no arguments be called.
        let params = |arity| [vec![self.value; arity], vec![Type::UNIT]].concat();
        let var = match arity {
            Some(arity) => self.b.var(&*name.text, self.b.func_type(&params(arity), self.value)),
            None => self.b.mutable(&*name.text, self.value),
        };
        self.state.locals.push((name.clone(), var, arity));
        var
    }

    fn local(&self, name: &Name) -> Option<(Var, Option<usize>)> {
        self.state.locals.iter().rfind(|local| local.0 == *name).map(|local| (local.1, local.2))
    }

    /// A local as a `Value`. If it was taken for a function, it will be one at the next attempt.
    fn variable(&mut self, name: &Name) -> Option<Var> {
        let (var, arity) = self.local(name)?;
        self.escaping.extend(arity.map(|_| name.text.clone()));
        Some(var)
    }

    /// A global is two statics: its value, and for calls the same as a `Procedure` or else null.
    /// The first module to mention it declares them, and gives it the library's value if there is one.
    fn global(&mut self, name: &Name) -> [StaticId; 2] {
        let (b, State { globals, wanted, .. }) = (self.b, &mut self.state);
        let key = format!("{} {}", if name.in_library { "library" } else { "user" }, name.text);
        if b.find_static(&key).is_none() && !globals.contains_key(&key) {
            wanted.extend(self.session.built_in(&name.text).map(|value| (name.clone(), value)));
        }
        [(key.clone(), self.value), (format!("call {key}"), self.class)].map(|(key, ty)| {
            let declare = |key: &String| b.declare_static(&**key, ty);
            b.find_static(&key).unwrap_or_else(|| *globals.entry(key).or_insert_with_key(declare))
        })
    }

    fn load(&mut self, name: &Name) -> Expr {
        let value = self.b.load_static(self.global(name)[0]);
        self.runtime("bound", &[value, self.symbol(name)])
    }

    fn assign(&mut self, name: &Name, value: &Datum) -> Result<Expr> {
        self.session.defined.borrow_mut().insert(name.text.clone(), None);
        let value = self.expr(value)?;
        Ok(self.b.seq(&[self.store(name, value), self.sequence(&[])?]))
    }

    fn store(&mut self, name: &Name, value: Expr) -> Expr {
        let (b, [home, for_calls]) = (self.b, self.global(name));
        let procedure = self.runtime("procedure_or_null", &[b.load_static(home)]);
        b.seq(&[b.store_static(home, value), b.store_static(for_calls, procedure)])
    }

    fn runtime(&self, name: &str, args: &[Expr]) -> Expr {
        self.b.call(self.b.find_function(name).expect("the runtime declares it"), &[], args)
    }

    fn fail(&self, function: &str, args: &[Expr]) -> Expr {
        self.b.seq(&[self.runtime(function, args), self.b.trap()])
    }

    fn symbol(&self, name: &Name) -> Expr {
        self.b.lit(self.session.intern(&name.text))
    }

    fn make(&self, name: &str, field: Expr) -> Expr {
        self.b.variant(self.value, name, &[field])
    }

    /// The field of the variable `value`, which the primitive `who` needs to be of this `case`.
    fn unwrap(&self, case: &str, who: &str, value: Expr) -> Expr {
        let message = self.b.string(format!("{who}: not a {}:", case.to_lowercase()));
        let failure = self.fail("fail", &[message, value]);
        self.b.if_(self.b.is_case(value, case), self.b.case_field(value, case, 0), failure)
    }

    fn list(&self, items: &[Expr], tail: Option<&Datum>) -> Expr {
        let cons = |rest, &item| self.make("Pair", self.runtime("cons/2", &[item, rest]));
        items.iter().rfold(tail.map_or(self.runtime("null", &[]), |tail| self.build(tail)), cons)
    }
}
