//! Defining functions, which may be polymorphic, recursive, labelled or staged, and calling them.

use super::types::{Bindings, Opaque, Ty};
use super::{Code, Generator};

/// Something in scope.
#[derive(Clone)]
pub struct Value {
    pub name: String,
    /// Its type after `fuel`, without labels. An optional parameter has the type that it is given at.
    pub ty: Ty,
    pub generics: Vec<Ty>,
    /// One for each parameter, unless none has a label. The last parameter never has.
    labels: Vec<Label>,
    /// For a recursive function, the first argument: how many levels deep it may go.
    fuel: Option<Code>,
}

#[derive(Clone, PartialEq)]
enum Label {
    None,
    Required(String),
    Optional(String),
}

impl Value {
    pub fn new(name: String, ty: Ty) -> Value {
        Value { name, ty, generics: Vec::new(), labels: Vec::new(), fuel: None }
    }

    /// Whether its name alone is an expression of its type.
    pub fn is_plain(&self) -> bool {
        self.generics.is_empty() && self.labels.is_empty() && self.fuel.is_none()
    }

    /// Its line in a signature.
    pub fn specification(&self) -> Code {
        let mut code =
            format!("val {} : {}", self.name, if self.fuel.is_some() { "int -> " } else { "" });
        let (params, result) = split(&self.ty, self.labels.len());
        for (label, ty) in self.labels.iter().zip(params) {
            code += &match label {
                Label::None => format!("{ty} -> "),
                Label::Required(name) => format!("{name}:{ty} -> "),
                Label::Optional(name) => format!("?{name}:{ty} -> "),
            };
        }
        format!("{code}{result}\n")
    }

    /// The numbers of arguments that it can be called with.
    fn arities(&self) -> std::ops::RangeInclusive<usize> {
        if self.labels.is_empty() {
            usize::from(self.is_plain())..=split(&self.ty, usize::MAX).0.len()
        } else {
            self.labels.len()..=self.labels.len()
        }
    }
}

/// Up to `count` parameters of `ty`, and what it gives after them.
fn split(mut ty: &Ty, count: usize) -> (Vec<&Ty>, &Ty) {
    let mut params = Vec::new();
    while params.len() < count && ty.is("->") {
        params.push(&ty.args[0]);
        ty = &ty.args[1];
    }
    (params, ty)
}

impl Generator {
    pub fn local_function(&mut self, ty: &Ty) -> Code {
        self.scoped(|g| {
            let definition = g.define(Some(ty.clone()));
            let body = g.call(ty).unwrap_or_else(|| g.expr(ty));
            format!("({definition} in {body})")
        })
    }

    /// Defines a function, or a recursive group, and brings it into scope.
    pub fn functions(&mut self) -> Code {
        self.define(None)
    }

    fn define(&mut self, result: Option<Ty>) -> Code {
        let generics = self.several(0..=4, |g| {
            let kind = g.word("'a 'a 'd");
            Ty::new(&g.name(kind), [])
        });
        // Most have none, and few have two.
        let generics = &generics[..generics.len().saturating_sub(2)];
        let is_recursive = self.one_in(3);
        let count = if is_recursive && generics.is_empty() && self.one_in(3) { 2 } else { 1 };
        let (code, mut group) = self.scoped(|g| {
            for ty in generics {
                let witness = g.name("w");
                let is_data = ty.name.starts_with("'d");
                g.opaques.push(Opaque {
                    ty: ty.clone(),
                    witness,
                    show: "show_any".into(),
                    is_data,
                });
            }
            let group =
                g.several(count..=count, |g| g.signature(generics, result.clone(), is_recursive));
            let recursive = if is_recursive { &group[..] } else { &[] };
            let bodies: Vec<Code> = group
                .iter()
                .map(|(it, arity)| g.scoped(|g| g.function(it, *arity, generics, recursive)))
                .collect();
            (bodies.join("\nand "), group)
        });
        for (mut function, _) in group.drain(..) {
            function.generics = generics.to_vec();
            function.fuel = is_recursive.then(|| self.word("1 2 3 (opaque(2))").into());
            self.values.push(function);
        }
        format!("let {}{code}", if is_recursive { "rec " } else { "" })
    }

    /// A new function and its number of parameters. The first are a value of each of `generics`.
    fn signature(
        &mut self,
        generics: &[Ty],
        result: Option<Ty>,
        is_recursive: bool,
    ) -> (Value, usize) {
        let params = [generics.to_vec(), self.several(1..=3, Generator::any_type)].concat();
        let mut labels = vec![Label::None; params.len()];
        // Inside its own group a function's labels would not be known yet.
        if !is_recursive && self.rng.bool() {
            for label in &mut labels[generics.len()..params.len() - 1] {
                *label = match self.rng.u32(..5) {
                    0 => Label::None,
                    1 | 2 => Label::Optional(self.name("o")),
                    _ => Label::Required(self.name("k")),
                };
            }
        }
        if labels.iter().all(|label| *label == Label::None) {
            labels.clear();
        }
        let arity = params.len();
        let result = result.unwrap_or_else(|| self.any_type());
        let ty = params.into_iter().rfold(result, |result, param| Ty::func(param, result));
        (Value { labels, ..Value::new(self.name("f"), ty) }, arity)
    }

    /// `name parameters = body`. The body may call `group`, with less fuel.
    fn function(
        &mut self,
        function: &Value,
        arity: usize,
        generics: &[Ty],
        group: &[(Value, usize)],
    ) -> Code {
        let (params, result) = split(&function.ty, arity);
        let mut code = function.name.clone();
        let fuel = (!group.is_empty()).then(|| self.binder(&Ty::parse("int")));
        if let Some(fuel) = &fuel {
            code += &format!(" {fuel}");
        }
        let mut arrow = "=";
        for (index, ty) in params.into_iter().enumerate() {
            // A staged function does something before it takes the rest.
            if index > 0 && index >= generics.len() && self.one_in(4) {
                code += &format!(" {arrow} {}; fun", self.expr(&Ty::parse("unit")));
                arrow = "->";
            }
            let param = match function.labels.get(index) {
                _ if index < generics.len() => {
                    let witness = self.opaque(ty).expect("it is in scope").witness.clone();
                    self.values.push(Value::new(witness.clone(), ty.clone()));
                    witness
                }
                None | Some(Label::None) => self.irrefutable(ty),
                Some(Label::Required(name)) => format!("~{name}:{}", self.binder(ty)),
                Some(Label::Optional(name)) if self.one_in(3) => {
                    format!("?{name}:{}", self.binder(&Ty::new("option", [ty.clone()])))
                }
                Some(Label::Optional(name)) => {
                    let default = self.expr(ty);
                    format!("?{name}:({} = {default})", self.binder(ty))
                }
            };
            code += &format!(" {param}");
        }
        let Some(fuel) = fuel else { return format!("{code} {arrow} {}", self.expr(result)) };
        let base = self.leaf(result);
        for (callee, _) in group {
            self.values.push(Value { fuel: Some(format!("({fuel} - 1)")), ..callee.clone() });
        }
        let (callee, arity) = self.rng.choice(group).expect("the group is not empty").clone();
        let callee = Value { fuel: Some(format!("({fuel} - 1)")), ..callee };
        let call = self.apply(&callee, arity, Vec::new());
        let given = split(&callee.ty, arity).1;
        let step = if given == result && self.one_in(3) {
            call
        } else {
            format!("(let {} = {call} in {})", self.binder(given), self.expr(result))
        };
        format!("{code} {arrow} if {fuel} <= 0 then {base} else {step}")
    }

    /// Calls a function in scope that can give a `ty`. Recent ones are likelier.
    pub fn call(&mut self, ty: &Ty) -> Option<Code> {
        let mut fitting = Vec::new();
        for (index, value) in self.values.iter().enumerate() {
            for count in value.arities() {
                let bindings = self.unify(split(&value.ty, count).1, ty, &value.generics);
                fitting.extend(bindings.map(|bindings| (index, count, bindings)));
            }
        }
        let choices = (!fitting.is_empty()).then_some(fitting.len())?;
        let (index, count, bindings) =
            fitting.remove(self.rng.usize(..choices).max(self.rng.usize(..choices)));
        let callee = self.values[index].clone();
        let bindings = self.complete(bindings, &callee.generics);
        Some(self.apply(&callee, count, bindings))
    }

    /// Prints the value at `index`, after applying it to all that it takes.
    pub fn check_value(&mut self, index: usize) -> Code {
        self.refill();
        self.depth = 2;
        let callee = self.values[index].clone();
        let count = *callee.arities().end();
        let bindings = self.complete(Vec::new(), &callee.generics);
        let result = split(&callee.ty, count).1.substitute(&bindings);
        let call = self.apply(&callee, count, bindings);
        self.check(&call, &result)
    }

    /// Supplies `count` arguments, labelled ones in any order, at once or in two groups.
    fn apply(&mut self, callee: &Value, count: usize, bindings: Bindings) -> Code {
        let is_split = count > 1 && self.one_in(3);
        let cut = if is_split { self.rng.usize(..=count) } else { count };
        let mut groups: [Vec<Code>; 2] = Default::default();
        let mut labelled = Vec::new();
        for (index, ty) in split(&callee.ty, count).0.into_iter().enumerate() {
            let ty = ty.substitute(&bindings);
            match callee.labels.get(index) {
                None | Some(Label::None) => groups[usize::from(index >= cut)].push(self.expr(&ty)),
                Some(Label::Required(name)) => {
                    let group = usize::from(is_split && self.rng.bool());
                    labelled.push((group, format!("~{name}:({})", self.expr(&ty))));
                }
                // A positional argument in the first group would take the default for a later one.
                Some(Label::Optional(name)) => match self.rng.u32(..4) {
                    0 => labelled
                        .push((0, format!("?{name}:({})", self.expr(&Ty::new("option", [ty]))))),
                    1 => labelled.push((0, format!("~{name}:({})", self.expr(&ty)))),
                    _ => {}
                },
            }
        }
        for (group, argument) in labelled {
            groups[group].insert(self.rng.usize(..=groups[group].len()), argument);
        }
        let [first, second] = groups;
        let head = [callee.name.clone()].into_iter().chain(callee.fuel.clone());
        let first = format!("({})", head.chain(first).collect::<Vec<_>>().join(" "));
        if second.is_empty() {
            return first;
        }
        // Using the partial application twice shows which effects it has had already.
        let partial = self.name("g");
        let rest = format!("({partial} {})", second.join(" "));
        let again = if rest.len() < 200 && self.rng.bool() {
            format!("let _ = {rest} in ")
        } else {
            Code::new()
        };
        format!(
            "(let {partial} = {first} in p {}; {}{rest})",
            self.number(),
            super::optional("", &again)
        )
    }
}
