//! Probes of what an optimiser believes about classes, cases and null.
//!
//! A probe moves values among a few variables, round loops and through merges, and takes them apart
//! with no test, with the right test, or with a test of something else. Which cast or null is the
//! first to trap, and what was noted before it, is fixed.

use super::scope::Variable;
use super::types::{Field, Head, Ty};
use super::{Code, Generator, NOTE, optional};

/// One thing that a variable may turn out to hold.
#[derive(Clone)]
enum View {
    /// A box of this type, or an object of it.
    Instance(Ty),
    /// This case of a union.
    Case(String, Vec<Field>),
}

impl Generator {
    pub fn cast_probe(&mut self) {
        let argument = |g: &mut Generator| g.rng.i64(0..4);
        self.probe(12, argument, |g| {
            g.depth = 1;
            let (subject, views) = g.subject();
            let inputs = g.frame.variables.iter().map(|input| input.load.clone()).collect();
            let places = Vec::new();
            Probe { g, subject, views, inputs, places, pool: Code::new(), depth: 0 }.body()
        });
    }

    /// The type of a probe's variables, and what they may hold.
    fn subject(&mut self) -> (Ty, Vec<View>) {
        let ty = self.any_type();
        let mut views = Vec::new();
        if let Some(decl) = self.decl(&ty) {
            views.extend(decl.cases.into_iter().map(|(name, fields)| View::Case(name, fields)));
            let below = self.decls.iter().filter(|other| other.bases.contains(&decl.name));
            views.extend(below.map(|it| View::Instance(Ty::named(&it.name, ty.args.clone()))));
        }
        if self.is_object_type(&ty) && self.one_in(2) {
            views.push(View::Instance(ty.clone()));
        }
        if !views.is_empty() {
            self.rng.shuffle(&mut views);
            return (ty, views);
        }
        let view = |g: &mut Generator| {
            View::Instance(match g.rng.u32(..5) {
                0 => Ty::scalar(g.scalar()),
                1 => Ty::new(Head::Array, [Ty::scalar(g.scalar())]),
                2 => Ty::named("Cell", [Ty::scalar(g.scalar())]),
                _ => g.any_type(),
            })
        };
        (Ty::OBJECT, self.several(2..=3, view))
    }
}

struct Probe<'a> {
    g: &'a mut Generator,
    subject: Ty,
    views: Vec<View>,
    /// The loads of the arguments and of the counters in scope, each from 0 to 3.
    inputs: Vec<Code>,
    /// The variables of the type `subject`.
    places: Vec<Variable>,
    /// The load of an array of four values, from which an input picks one.
    pool: Code,
    /// How deeply statements are nested here.
    depth: u32,
}

impl Probe<'_> {
    fn body(&mut self) -> Code {
        let subject = self.subject.clone();
        let mut values = format!("ldc i64 4; {}newarr {subject}; ", self.new_value(0));
        for index in 1..4 {
            let value =
                if index == 3 && self.g.rng.bool() { self.null() } else { self.new_value(index) };
            values += &optional("", &format!("dup; ldc i64 {index}; {value}stelem; "));
        }
        let (mut code, pool) = self.g.keep(&Ty::new(Head::Array, [subject.clone()]), &values);
        self.pool = pool;
        for _ in 0..self.g.rng.u32(2..=3) {
            let value = self.source();
            let place = match self.g.rng.u32(..10) {
                0 => self.g.new_static(subject.clone()),
                1 => {
                    let cell = Ty::named("Cell", [subject.clone()]);
                    let (store, load) =
                        self.g.keep(&cell, &format!("{}newobj {cell}; ", self.null()));
                    code += &store;
                    let field = Field { name: "value".into(), ty: subject.clone(), mutable: true };
                    Variable::field(&load, &cell, &field)
                }
                _ => self.g.local(&subject),
            };
            code += &(place.assign(&value) + "\n");
            self.places.push(place);
        }
        code + &self.block(0..=1) + &optional("", &self.a_loop()) + &self.block(0..=2)
    }

    /// Mostly the first view, so that a probe gets some way before it traps.
    fn some_view(&mut self) -> usize {
        if self.g.one_in(4) { self.g.rng.usize(..self.views.len()) } else { 0 }
    }

    fn some_place(&mut self) -> Variable {
        self.g.pick(&self.places).expect("there are variables")
    }

    fn some_input(&mut self) -> Code {
        self.g.pick(&self.inputs).expect("there are inputs")
    }

    fn null(&self) -> Code {
        format!("ldzero {}; ", self.subject)
    }

    fn new_value(&mut self, view: usize) -> Code {
        match self.views[view % self.views.len()].clone() {
            View::Instance(ty) if self.subject == Ty::OBJECT => {
                format!("{}box {ty}; ", self.g.small_expr(&ty))
            }
            View::Instance(ty) => self.g.small_expr(&ty),
            View::Case(name, fields) => {
                format!("{}newdata {}::{name}; ", self.g.field_values(&fields), self.subject)
            }
        }
    }

    /// A first value for a variable.
    fn source(&mut self) -> Code {
        match self.g.rng.u32(..8) {
            0..4 if !self.places.is_empty() => self.some_place().load,
            4 => self.new_value(0),
            _ => format!("{}{}ldelem; ", self.pool.clone(), self.some_input()),
        }
    }

    fn block(&mut self, count: std::ops::RangeInclusive<usize>) -> Code {
        self.depth += 1;
        let code = (0..self.g.rng.usize(count)).map(|_| optional("", &self.statement())).collect();
        self.depth -= 1;
        code
    }

    fn statement(&mut self) -> Code {
        let place = self.some_place();
        let view = self.some_view();
        let may_nest = self.depth < 3;
        match self.g.rng.u32(..16) {
            0..3 => place.assign(&self.new_value(view)) + "\n",
            3 => place.assign(&if self.g.one_in(4) { self.null() } else { self.source() }) + "\n",
            4 => {
                let other = self.some_place();
                let (save, saved) = self.g.keep(&self.subject, &place.load);
                format!("{save}{}{}\n", place.assign(&other.load), other.assign(&saved))
            }
            5..8 if may_nest => {
                let test = match self.g.rng.u32(..4) {
                    0 => format!("{}ldc i64 {}; clt; ", self.some_input(), self.g.rng.u32(1..4)),
                    1 => format!("{}{}", self.some_place().load, self.test(view)),
                    _ => format!("{}{}", place.load, self.test(view)),
                };
                let [other, done] = ["L"; 2].map(|prefix| self.g.name(prefix));
                let first = self.block(0..=1) + &optional("", &self.take_apart(&place, view));
                let second = self.block(0..=1);
                format!("{test}brfalse {other}\n{first}br {done}\n{other}: {second}{done}: ")
            }
            8 if may_nest => self.a_loop(),
            9 => format!("{}{}conv i64; {NOTE}", place.load, self.test(view)),
            _ => self.take_apart(&place, view),
        }
    }

    fn test(&mut self, view: usize) -> Code {
        match &self.views[view] {
            View::Instance(_) if self.g.one_in(4) => "isnull; not; ".into(),
            View::Instance(ty) => format!("isinst {ty}; "),
            View::Case(name, _) => format!("isdata {}::{name}; ", self.subject),
        }
    }

    /// Casts what `place` holds, and notes something of it, for the most part without a call.
    fn take_apart(&mut self, place: &Variable, view: usize) -> Code {
        let (cast, ty) = match self.views[view].clone() {
            View::Instance(ty) => (format!("unbox {ty}; "), ty),
            View::Case(name, fields) => match self.g.pick(&fields) {
                Some(field) => {
                    (format!("lddata {}::{name}::{}; ", self.subject, field.name), field.ty)
                }
                None => (self.test(view), Ty::BOOL),
            },
        };
        let field = self.g.decl(&ty).and_then(|decl| self.g.pick(&decl.fields));
        let number = match (&ty.head, field) {
            _ if self.g.one_in(4) => self.g.digest(&ty),
            (Head::Scalar(_), _) => "conv i64; ".into(),
            (Head::Array | Head::Str, _) => "ldlen; ".into(),
            (_, Some(field)) => format!("ldfld {ty}::{}; {}", field.name, self.g.digest(&field.ty)),
            _ => "pop; ldc i64 2; ".into(),
        };
        format!("{}{cast}{number}{NOTE}", place.load)
    }

    /// Up to four rounds. One that is tested at its bottom has its body in the loop's header.
    fn a_loop(&mut self) -> Code {
        let counter = self.g.local(&Ty::I64);
        let last = if self.g.rng.bool() { self.some_input() } else { "ldc i64 2; ".into() };
        let [top, done] = ["L"; 2].map(|prefix| self.g.name(prefix));
        self.inputs.push(counter.load.clone());
        // As a walk over a structure does, a round often starts by looking and ends by moving on.
        let mut body = Code::new();
        for place in self.places.clone() {
            if self.g.rng.bool() {
                body.insert_str(0, &optional("", &self.take_apart(&place, 0)));
            }
        }
        body += &self.block(1..=3);
        if self.g.rng.bool() {
            let view = self.some_view();
            body += &optional("", &(self.some_place().assign(&self.new_value(view)) + "\n"));
        }
        self.inputs.pop();
        let start = counter.assign("ldc i64 0; ");
        let at = &counter.load;
        let step = counter.assign(&format!("{at}ldc i64 1; add; "));
        if self.g.one_in(3) {
            format!("{start}\n{top}: {at}{last}cge; brtrue {done}\n{body}{step}br {top}\n{done}: ")
        } else {
            format!("{start}\n{top}: {body}{step}{at}{last}cle; brtrue {top}\n")
        }
    }
}
