//! Branches, loops and handlers.

use ilx::Scalar;

use super::scope::Variable;
use super::types::{Head, Ty, commas};
use super::{Code, Generator, Production, optional};

/// What writes each arm of a branch.
pub type Arm<'a> = &'a dyn Fn(&mut Generator) -> Code;

const ENDINGS: &[Production<Code>] = &[
    (8, |g, _| Some(g.repeat(1..=3, Generator::statement) + &g.finish())),
    (4, |g, _| Some(g.choice(&Generator::finish, false))),
    (6, |g, ty| {
        let call = g.call(ty)?;
        let is_tail = call.may_be_tail && !g.frame.in_try;
        Some(if is_tail {
            format!("{}tail {}\n", call.operands, call.instr)
        } else {
            call.into_code() + "ret\n"
        })
    }),
    (8, |g, ty| Some(g.expr(ty) + "ret\n")),
];

impl Generator {
    /// Code that returns from the body.
    pub fn finish(&mut self) -> Code {
        let ty = self.frame.result.clone();
        // Ending a body takes no level, or little would be left for a closure inside a closure.
        let depth = self.depth;
        self.depth += u32::from(depth > 0 && self.rng.bool());
        let code = self.produce("ending", ENDINGS, &ty);
        self.depth = depth;
        optional(&format!("ldzero {ty}; ret\n"), &code.unwrap_or_else(|| self.expr(&ty) + "ret\n"))
    }

    /// An `if`, a `switch` or a match. Unless `rejoins`, no arm reaches its end.
    pub fn choice(&mut self, arm: Arm, rejoins: bool) -> Code {
        let ty = self.any_type();
        if self.one_in(2) && self.decl(&ty).is_some_and(|decl| !decl.cases.is_empty()) {
            let value = self.expr(&ty);
            let (store, load) = self.keep(&ty, &value);
            return store + &self.match_on(&Variable::constant(ty, load), arm, rejoins);
        }
        let count = if self.one_in(5) { self.rng.usize(1..=3) } else { 1 };
        let labels = self.several(count..=count, |g| g.name("L"));
        let test = if count == 1 && !self.one_in(8) {
            format!("{}{} {}\n", self.expr(&Ty::BOOL), self.word("brtrue brfalse"), labels[0])
        } else {
            let ty =
                Ty::scalar(Some(self.scalar()).filter(|s| s.is_integer()).unwrap_or(Scalar::I64));
            let mask = if self.one_in(2) { format!("ldc {ty} 3; and; ") } else { Code::new() };
            let table = self.several(0..=5, |g| g.pick(&labels).unwrap_or_default());
            format!("{}{mask}switch [{}]\n", self.expr(&ty), commas(table))
        };
        let default = self.scoped(arm);
        let arms = labels.into_iter().map(|label| (label, self.scoped(arm))).collect();
        test + &self.join(default, arms, rejoins)
    }

    fn join(&mut self, first: Code, others: Vec<(String, Code)>, rejoins: bool) -> Code {
        let done = self.name("L");
        let leave = if rejoins { format!("br {done}\n") } else { Code::new() };
        let others: Code =
            others.iter().map(|(label, code)| format!("{leave}{label}: {code}")).collect();
        if rejoins { format!("{first}{others}\n{done}: ") } else { first + &others }
    }

    /// Branches on the case of `subject`, with that case's fields in scope in each arm.
    pub fn match_on(&mut self, subject: &Variable, arm: Arm, rejoins: bool) -> Code {
        let Variable { ty, load, .. } = subject;
        let mut cases = self.decl(ty).expect("the subject is a union").cases;
        self.rng.shuffle(&mut cases);
        let listed = self.rng.usize(1..=cases.len().min(3));
        let labels = self.several(listed..=listed, |g| g.name("L"));
        let pairs = || cases.iter().map(|(name, _)| name).zip(&labels);
        let test = if self.one_in(3) {
            pairs()
                .map(|(case, label)| format!("{load}isdata {ty}::{case}; brtrue {label}\n"))
                .collect()
        } else {
            let arms = commas(pairs().map(|(case, label)| format!("{case}: {label}")));
            format!("{load}datacase {ty} [{arms}]\n")
        };
        let write = |g: &mut Generator, index: Option<usize>| {
            g.scoped(|g| {
                if let Some((case, fields)) = index.and_then(|index| cases.get(index)) {
                    g.frame.variables.extend(fields.iter().map(|field| {
                        let member = format!("{ty}::{case}::{}; ", field.name);
                        let store =
                            field.mutable.then(|| (load.clone(), format!("stdata {member}")));
                        let load = format!("{load}lddata {member}");
                        Variable { store, ..Variable::constant(field.ty.clone(), load) }
                    }));
                }
                arm(g)
            })
        };
        let knows_the_rest = cases.len() == listed + 1 || self.is_risky();
        let default = write(self, knows_the_rest.then_some(listed));
        let arms =
            labels.iter().enumerate().map(|(i, l)| (l.clone(), write(self, Some(i)))).collect();
        test + &self.join(default, arms, rejoins)
    }

    pub fn block(&mut self) -> Code {
        self.scoped(|g| g.repeat(1..=3, Generator::statement))
    }

    /// The body of a loop, which sees `counter` and may leave early.
    fn loop_body(&mut self, counter: &Variable, exits: [&str; 2]) -> Code {
        self.scoped(|g| {
            g.frame.variables.push(counter.clone().read_only());
            if g.frame.is_quiet {
                return g.repeat(1..=4, Generator::quiet_statement);
            }
            let mut code = g.block();
            if g.one_in(4) {
                let exit = exits[g.rng.usize(..2)];
                code += &optional("", &format!("{}brtrue {exit}\n", g.expr(&Ty::BOOL)));
                code += &g.statement();
            }
            code
        })
    }

    /// A loop of a few rounds, up or down, tested at its top or its bottom, near any value.
    pub fn counted_loop(&mut self) -> Code {
        let scalar =
            Some(self.scalar()).filter(|scalar| scalar.is_integer()).unwrap_or(Scalar::I64);
        let ty = Ty::scalar(scalar);
        let start = if self.one_in(2) { format!("ldc {ty} 0; ") } else { self.small_expr(&ty) };
        let rounds = match self.rng.u32(..8) {
            rounds @ 0..5 => format!("ldc {ty} {rounds}; "),
            _ => format!("{}ldc {ty} 3; and; ", self.small_expr(&ty)),
        };
        let counter = self.local(&ty);
        let (op, ordered) = if self.one_in(3) { ("sub", "cgt") } else { ("add", "clt") };
        let (set_limit, limit) = self.keep(&ty, &format!("{}{rounds}{op}; ", counter.load));
        let goes_on = if self.one_in(4) { "cne" } else { ordered };
        let step = counter.assign(&format!("{}ldc {ty} 1; {op}; ", counter.load));
        let test = format!("{}{limit}{goes_on}; ", counter.load);
        let [top, next, done] = ["L"; 3].map(|prefix| self.name(prefix));
        let body = self.loop_body(&counter, [&next, &done]);
        let setup = counter.assign(&start) + &set_limit;
        if self.one_in(2) {
            format!("{setup}\n{top}: {test}brfalse {done}\n{body}{next}: {step}br {top}\n{done}: ")
        } else {
            format!(
                "{setup}{test}brfalse {done}\n{top}: {body}{next}: {step}{test}brtrue {top}\n{done}: "
            )
        }
    }

    /// A loop over an array, with the element in scope. A risky one goes out of bounds.
    pub fn array_loop(&mut self) -> Code {
        let known = self.variable(|variable| variable.ty.head == Head::Array);
        let element = if self.frame.is_quiet { Ty::scalar(self.scalar()) } else { self.any_type() };
        let ty = known.map_or_else(|| Ty::new(Head::Array, [element]), |variable| variable.ty);
        let value = self.expr(&ty);
        let (array, counter) = (self.local(&ty), self.local(&Ty::I64));
        let (items, at) = (&array.load, &counter.load);
        let slip = self.is_risky() || self.is_risky();
        let (start, test, step) = match (self.one_in(3), slip) {
            (true, _) => (
                format!("{items}ldlen; ldc i64 {}; sub; ", u8::from(!slip)),
                "ldc i64 0; cge; ".into(),
                "sub",
            ),
            (false, true) if self.one_in(2) => {
                ("ldc i64 0; ".into(), format!("{items}ldlen; cle; "), "add")
            }
            (false, _) => {
                (format!("ldc i64 {}; ", -i8::from(slip)), format!("{items}ldlen; clt; "), "add")
            }
        };
        let step = counter.assign(&format!("{at}ldc i64 {}; {step}; ", self.word("1 1 1 2")));
        let [top, next, done] = ["L"; 3].map(|prefix| self.name(prefix));
        let body = self.scoped(|g| {
            // The body may replace the array, by a shorter one too.
            let is_replaced = g.risk > 0 && g.one_in(2);
            g.frame.variables.push(if is_replaced {
                array.clone()
            } else {
                array.clone().read_only()
            });
            let place = format!("{items}{at}");
            let element = Variable {
                store: Some((place.clone(), "stelem; ".into())),
                address: Some(format!("{place}ldelema; ")),
                ..Variable::constant(ty.args[0].clone(), format!("{place}ldelem; "))
            };
            g.frame.variables.push(element);
            let shown = if g.frame.is_quiet { Code::new() } else { g.show_something() };
            shown + &g.loop_body(&counter, [&next, &done])
        });
        let setup = array.assign(&value) + &counter.assign(&start);
        format!("{setup}\n{top}: {at}{test}brfalse {done}\n{body}{next}: {step}br {top}\n{done}: ")
    }

    /// A loop with two ways in.
    pub fn irreducible_loop(&mut self) -> Code {
        let counter = self.local(&Ty::I64);
        let [first, second, done] = ["L"; 3].map(|prefix| self.name(prefix));
        let setup = counter.assign(&format!("ldc i64 {}; ", self.rng.u32(1..4)));
        let entry = self.expr(&Ty::BOOL);
        let [one, two] = [(); 2].map(|()| self.loop_body(&counter, [&done, &done]));
        let step = counter.assign(&format!("{}ldc i64 1; sub; dup; ", counter.load));
        format!(
            "{setup}{entry}brtrue {second}\n{first}: {one}\n{second}: {two}\
             {step}ldc i64 0; cgt; brtrue {first}\n{done}: "
        )
    }

    /// Runs `write` under a handler, which may throw on what it catches.
    pub fn try_around(&mut self, write: impl FnOnce(&mut Generator) -> Code) -> Code {
        let (caught, done) = (self.name("L"), self.name("L"));
        let was_in_try = std::mem::replace(&mut self.frame.in_try, true);
        let body = self.scoped(write);
        self.frame.in_try = was_in_try;
        let handler = self.scoped(|g| {
            let mut code = g.bind(&Ty::OBJECT, "");
            let thrown = g.frame.variables.last().expect("it was just bound").load.clone();
            code += &g.show_something();
            code += &g.statement();
            if was_in_try && g.one_in(3) {
                let throw = if g.rng.bool() { "throw".into() } else { format!("rethrow {caught}") };
                code += &g.sometimes(|_| format!("{thrown}{throw}\n"));
            }
            code
        });
        format!("try {caught} {{\n{body}}}\nbr {done}\n{caught}: {handler}\n{done}: ")
    }

    /// Runs what `write` makes only if some condition holds.
    pub fn sometimes(&mut self, write: impl FnOnce(&mut Generator) -> Code) -> Code {
        let test = self.expr(&Ty::BOOL);
        let skip = self.name("L");
        format!("{test}brfalse {skip}\n{}{skip}: ", self.scoped(write))
    }
}
