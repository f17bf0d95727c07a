//! Recursions without end, in the shapes that an optimiser turns into loops. None is written with
//! `tail` all the way round, so each must end in `stack overflow`. Also the calls that survive that.

use super::script::{ENDLESS, EXHAUSTED};
use super::types::Ty;
use super::{Code, Generator, optional};

impl Generator {
    /// A statement that overflows the stack, and has no effect before that.
    pub fn runaway(&mut self) -> Code {
        self.refill();
        optional("", &self.endless_call(false))
    }

    /// Makes a `callguard` of a runaway or, far more often, of a function that needs no guard.
    pub fn guarded_call(&mut self, ty: &Ty) -> Option<Code> {
        if self.frame.has_operands {
            return None;
        }
        Some(self.try_around(|g| {
            if g.one_in(6) {
                return g.endless_call(true);
            }
            let signature = g.signature("f", ty.clone());
            let call =
                g.over_operands(|g| g.call_new(signature)).expect("any signature can be called");
            let guarded = call.instr.replacen("call", "callguard", 1);
            let [caught, other, done] = ["L"; 3].map(|prefix| g.name(prefix));
            let (store, result) = g.keep(ty, "");
            format!(
                "try {caught} {{\n{}newobj Guard.Exhausted; dup; {guarded}{store}}}\nbr {done}\n\
                 {caught}: dup; isinst Guard.Exhausted; brfalse {other}\n\
                 ldstr \"{EXHAUSTED}\"; call print_str; pop\n{other}: throw\n\
                 {done}: {result}{}call print_i64; pop\n",
                call.operands,
                g.digest(ty)
            )
        }))
    }

    fn endless_call(&mut self, is_guarded: bool) -> Code {
        let builds_a_list = self.rng.bool();
        let result = if builds_a_list { Ty::named("List", [Ty::I64]) } else { Ty::I64 };
        let name = self.name("f");
        let as_closure = !is_guarded && self.one_in(4);
        let mut callee = name.clone();
        if !as_closure && self.one_in(3) {
            callee = self.name("f");
            let call = if self.rng.bool() {
                format!("tail call {name}")
            } else {
                format!("call {name}; ret")
            };
            self.declare(format!("fn {callee}(n: i64): {result} {{ ldarg n; {call} }}"));
        }
        let call = |receiver: &str, argument: &str| {
            if as_closure {
                format!("{receiver}; {argument}callfunc (i64) : {result}; ")
            } else {
                format!("{argument}call {callee}; ")
            }
        };

        // The argument starts odd and stays so, and the base case is at zero.
        let argument = format!("ldarg n; ldc i64 {}; add; ", self.word("2 -2 0"));
        let again = call("ldarg self", &argument);
        let op = self.word("add add mul or xor sub max");
        let step = match (self.rng.u32(..6), builds_a_list) {
            (0, _) => again,
            (1, _) => format!("{again}pop; ldzero {result}; "),
            (_, true) => format!("ldarg n; {again}newdata {result}::Cons; "),
            (2, false) => format!("ldarg n; {again}{op}; "),
            (3, false) => format!("{again}{again}{op}; "),
            // The first call ends at once, so only the second, which may become a jump, goes deep.
            (_, false) => format!("{}{again}{op}; ", call("ldarg self", "ldc i64 0; ")),
        };
        let body = format!("{{\nldarg n; switch [base]\n{step}ret\nbase: ldzero {result}; ret\n}}");
        self.declare(if as_closure {
            format!("closure {name} [] (n: i64) : {result} {body}")
        } else {
            format!("fn {name}(n: i64): {result} {body}")
        });

        let first = self.small_expr(&Ty::I64) + "ldc i64 1; or; ";
        let (store, load) = self.keep(&Ty::I64, &first);
        let start = if is_guarded {
            format!("{load}ldc i64 11; box i64; ldc i64 12; box i64; callguard {name}; ")
        } else {
            call(&format!("newclo {name}"), &load)
        };
        let used = if self.one_in(4) {
            Code::new()
        } else {
            format!("call weigh<{result}>; call print_i64; ")
        };
        format!("{store}ldstr \"{ENDLESS}\"; call print_str; pop\n{start}{used}pop\n")
    }
}
