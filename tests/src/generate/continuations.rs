//! Suspensions, and handlers that resume them at once, later, twice, with an exception or never.

use super::scope::{Frame, Variable};
use super::types::{Ty, angled, vars};
use super::{Code, Generator};

/// A tag of the module, and a place for one of its continuations to wait.
#[derive(Clone)]
pub struct Tag {
    payload: Ty,
    reply: Ty,
    /// What the computations that may wait there end with.
    result: Ty,
    waiting: String,
}

/// A handler whose `suspended` is being written.
struct Handler {
    class: String,
    tag: Tag,
    result: Ty,
}

impl Generator {
    /// Gives one module in four some tags. The others have no continuation.
    pub fn choose_tags(&mut self) {
        for _ in 0..[0, 0, 0, self.rng.u32(1..=3)][self.rng.usize(..4)] {
            let [payload, reply, result] = [(); 3].map(|()| self.any_type());
            let waiting = self.name("s");
            self.declare(format!("static {waiting}: cont<{reply}, {result}>"));
            self.tags.push(Tag { payload, reply, result, waiting });
        }
    }

    /// A statement that suspends, and shows the reply.
    pub fn suspension(&mut self) -> Option<Code> {
        let Tag { payload, reply, .. } = self.pick(&self.tags.clone())?;
        let [unhandled, done] = ["L"; 2].map(|prefix| self.name(prefix));
        let value = self.expr(&payload);
        let otherwise = self.small_expr(&reply);
        let code = format!(
            "{value}suspend {payload} : {reply} {unhandled}; br {done}\n{unhandled}: {otherwise}\n{done}: "
        );
        Some(self.bind_and_show(&reply, &code))
    }

    /// A value of type `ty` from a new handler, of a new computation or of one that waits.
    pub fn handled(&mut self, ty: &Ty) -> Option<Code> {
        let tag = self.pick(&self.tags.clone())?;
        if self.one_in(3) {
            let handler = self.handler(&tag, &tag.result, ty);
            let continuation = format!("ldsfld {}; ", tag.waiting);
            let object = self.new_handler(&handler);
            return Some(self.resumption(&handler, &continuation, &object, ty));
        }
        let result = if self.rng.bool() { tag.result.clone() } else { self.any_type() };
        let (class, body) = self.body_object(&result);
        let handler = self.handler(&tag, &result, ty);
        Some(format!("{body}{}handle {class} {}; ", self.new_handler(&handler), handler.class))
    }

    /// Gives the class of a body that suspends often, and code that makes one.
    fn body_object(&mut self, result: &Ty) -> (String, Code) {
        let class = self.name("Body") + &angled(&vars(&self.frame.generics));
        let function = Ty::func(Ty::UNIT, result.clone());
        let closure = self.expr(&function);
        let run = self.body(Frame::new(self.frame.generics.clone(), result.clone()), |g| {
            let steps = g.repeat(1..=4, Generator::suspending_step);
            let call =
                format!("ldarg self; ldfld {class}::f; ldunit; tail callfunc (unit) : {result}\n");
            steps + &if g.rng.bool() { call } else { g.finish() }
        });
        self.declare(format!(
            "class {class} [f: {function}] {{ virtual fn run(): {result} {run} }}"
        ));
        let made = format!("{closure}newobj {class}; ");
        (class, made)
    }

    fn suspending_step(&mut self) -> Code {
        match self.rng.u32(..6) {
            0 => self.try_around(|g| g.repeat(1..=2, Generator::suspending_step_at_once)),
            1 => self.statement(),
            2 => self.suspend_from_below(),
            _ => self.suspending_step_at_once(),
        }
    }

    fn suspending_step_at_once(&mut self) -> Code {
        if self.one_in(4) && self.depth > 1 {
            self.depth -= 2;
            let code = self.over_operands(|g| g.handled(&Ty::I64)).unwrap_or_default();
            self.depth += 2;
            return code + "call print_i64; pop\n";
        }
        self.suspension().unwrap_or_default()
    }

    /// Suspends from the bottom of a recursion, with values of all sorts waiting in its frames.
    fn suspend_from_below(&mut self) -> Code {
        let mut signature = self.signature("f", Ty::UNIT);
        signature.generics.clear();
        signature.params =
            self.several(0..=9, |g| g.pick(&g.favourites.clone()).unwrap_or(Ty::I64));
        signature.params.push(Ty::I64);
        let name = signature.name.clone();
        self.define(&signature, |g| {
            let passed: Code = g.frame.variables.iter().map(|it| it.load.clone()).collect();
            let level = g.frame.variables.pop().expect("it has a level").load;
            let bottom = g.name("L");
            let deeper = |_: &mut Generator| format!("{passed}ldc i64 1; sub; call {name}; pop\n");
            let deeper = if g.one_in(3) { g.try_around(deeper) } else { deeper(g) };
            let shown = g.repeat(1..=3, |g| g.digest_variable() + "call print_i64; pop\n");
            let suspension = g.suspension().unwrap_or_default();
            let ending = if g.one_in(6) { g.sometimes(Generator::throw) } else { Code::new() };
            format!("{level}switch [{bottom}]\n{deeper}{shown}\n{bottom}: {suspension}{ending}ldunit; ret\n")
        });
        let operands = self.exprs(&signature.params[..signature.params.len() - 1]);
        format!("{operands}ldc i64 {}; call {name}; pop\n", self.rng.u32(..8))
    }

    /// Declares a handler of computations that end with `result`, whose own answer is `answer`.
    fn handler(&mut self, tag: &Tag, result: &Ty, answer: &Ty) -> Handler {
        let class = self.name("Handler") + &angled(&vars(&self.frame.generics));
        let handler = Handler { class: class.clone(), tag: tag.clone(), result: result.clone() };
        let frame = |g: &Generator, ty: &Ty| {
            let mut frame = Frame::new(g.frame.generics.clone(), answer.clone());
            let state = Variable::constant(Ty::I64, format!("ldarg self; ldfld {class}::state; "));
            frame.variables = vec![state, Variable::named("arg", "x", ty.clone())];
            frame
        };
        let returned = self.body(frame(self, result), |g| g.show_something() + &g.finish());
        let suspended =
            self.body(frame(self, &tag.payload), |g| g.show_something() + &g.clause(&handler, 2));
        let Tag { payload, reply, .. } = tag;
        self.declare(format!(
            "class {class} [state: i64] {{\nvirtual fn returned(x: {result}): {answer} {returned}\n\
             virtual fn suspended(x: {payload}, k: cont<{reply}, {result}>): {answer} {suspended}\n}}"
        ));
        handler
    }

    fn new_handler(&mut self, handler: &Handler) -> Code {
        format!("{}newobj {}; ", self.small_expr(&Ty::I64), handler.class)
    }

    /// The rest of a `suspended`, which branches at most `depth` times more.
    fn clause(&mut self, handler: &Handler, depth: u32) -> Code {
        let answer = self.frame.result.clone();
        let object = if self.one_in(3) { self.new_handler(handler) } else { "ldarg self; ".into() };
        let wait = format!("ldarg k; stsfld {}\n", handler.tag.waiting);
        let first = match self.rng.u32(..14) {
            12.. => return self.pass_on(handler, &object),
            0..2 if depth > 0 => return self.choice(&|g| g.clause(handler, depth - 1), false),
            0..6 => {
                let spent = self.name("L");
                let (operands, instr) = self.resume(handler, "ldarg k; ", &object, &spent);
                return format!("{operands}tail {instr}\n{spent}: {}", self.finish());
            }
            6 => return self.finish(),
            7 if handler.result == handler.tag.result && self.rng.bool() => wait,
            7 if handler.result == handler.tag.result => self.sometimes(|_| wait),
            7..10 => {
                let value =
                    self.over_operands(|g| g.resumption(handler, "ldarg k; ", &object, &answer));
                self.bind_and_show(&answer, &value)
            }
            10 => self.suspending_step(),
            _ => self.statement(),
        };
        first + &if depth > 0 { self.clause(handler, depth - 1) } else { self.finish() }
    }

    /// Asks the next handler, and resumes with its reply or its exception.
    fn pass_on(&mut self, handler: &Handler, object: &str) -> Code {
        let Handler { class, tag: Tag { payload, reply, .. }, .. } = handler;
        let [failed, answered, other] = ["L"; 3].map(|prefix| self.name(prefix));
        let [value, thrown] = [reply, &Ty::OBJECT].map(|ty| self.local(ty));
        let [keep_value, keep_thrown] = [&value, &thrown].map(|local| local.assign(""));
        let [value, thrown] = [value.load, thrown.load];
        format!(
            "try {failed} {{ ldarg x; suspend {payload} : {reply} {other}; {keep_value}br {answered} }}\n\
             {answered}: ldarg k; {value}{object}tail resume {class} {other}\n\
             {failed}: {keep_thrown}ldarg k; {thrown}ldarg self; tail resume.throw {class} {other}\n\
             {other}: {}",
            self.finish()
        )
    }

    /// The operands of a `resume` or a `resume.throw`, and the instruction.
    fn resume(
        &mut self,
        handler: &Handler,
        continuation: &str,
        object: &str,
        spent: &str,
    ) -> (Code, Code) {
        let (passed, word) = if self.one_in(6) {
            (self.small_expr(&Ty::I64) + "newobj Failure; ", "resume.throw")
        } else {
            (self.small_expr(&handler.tag.reply), "resume")
        };
        (format!("{continuation}{passed}{object}"), format!("{word} {} {spent}", handler.class))
    }

    fn resumption(
        &mut self,
        handler: &Handler,
        continuation: &str,
        object: &str,
        answer: &Ty,
    ) -> Code {
        let [spent, done] = ["L"; 2].map(|prefix| self.name(prefix));
        let (operands, instr) = self.resume(handler, continuation, object, &spent);
        format!("{operands}{instr}; br {done}\n{spent}: {}\n{done}: ", self.small_expr(answer))
    }
}
