//! Operations whose result the language leaves open, used so that the output is fixed all the same.
//!
//! Such an operation may give one answer when the compiler folds it and another when it runs. Code
//! that tests one evaluation and relies on another is therefore wrong.

use super::types::{Signature, Ty, angled, vars};
use super::{Code, Generator, optional};

/// A question about two values that has no fixed answer.
struct Question {
    ty: Ty,
    /// Turns the two values on the stack into a `bool`.
    ask: Code,
    /// Leaves two values for which the answer is open.
    open: Code,
    /// Leaves two values for which it is true, in a function whose first parameter is `a`.
    settled: Code,
}

impl Generator {
    /// Prints 7 by way of a recursion whose base case is chosen by an open question.
    pub fn guarded_recursion(&mut self) -> Code {
        let Question { ty, ask, open, settled } =
            if self.one_in(3) { self.sign_of_a_nan() } else { self.sameness_of_twins() };
        let shift = self.word("3 20 40 62");
        // Each makes `i` from the answer, guards by it, and then needs that guard to have held.
        let (number, is_base, seven) = match self.rng.u32(..4) {
            0 => ("ldc i64 1; xor; ".into(), "ldc i64 0; ceq", "ldc i64 7; ldloc i; div"),
            1 => (Code::new(), "ldc i64 0; cgt", "ldloc i; ldc i64 7; add"),
            _ => (
                format!("ldc i64 {shift}; shl; "),
                "conv u64; ldarg sevens; ldlen; conv u64; cge",
                "ldarg sevens; ldloc i; ldelem",
            ),
        };
        let name = self.name("f");
        let combine = self.word("min; max; and;");
        self.declare(format!(
            "fn {name}(a: {ty}, b: {ty}, sevens: array<i64>): i64 {{\nlocal i: i64\n\
             ldarg a; ldarg b; {ask}conv i64; {number}stloc i\n\
             ldloc i; {is_base}; brtrue base\n\
             {seven}; {settled}ldarg sevens; call {name}; {combine} ret\n\
             base: ldc i64 7; ret\n}}"
        ));
        format!("{open}ldc i64 2; ldc i64 7; newarr i64; call {name}; call print_i64; pop\n")
    }

    /// Whether two immutable objects with equal contents are one.
    fn sameness_of_twins(&mut self) -> Question {
        let (ty, make) = match self.rng.u32(..4) {
            0 => (Ty::OBJECT, "box i64; "),
            1 => (Ty::func(Ty::I64, Ty::I64), "newclo Travel.Captured<i64>; "),
            2 => {
                (Ty::named("List", [Ty::I64]), "newdata List<i64>::Nil; newdata List<i64>::Cons; ")
            }
            _ => (Ty::named("Failure", []), "newobj Failure; "),
        };
        let constant = self.constant(ilx::Scalar::I64);
        let contents = self.disguise(&Ty::I64, &constant);
        let (store, load) = self.keep(&Ty::I64, &contents);
        let open = format!("{store}{load}{make}{load}{make}");
        Question { ty, ask: "ceq; ".into(), open, settled: "ldarg a; ldarg a; ".into() }
    }

    /// Whether the NaN that an operation gives has its sign bit set, or clear.
    fn sign_of_a_nan(&mut self) -> Question {
        let ty = Ty::scalar(ilx::Scalar::F64);
        let op = self.word("add mul div min max");
        let (test, settled) = match (self.rng.bool(), op) {
            (true, _) => ("cge", "ldc f64 1; ldc f64 1; "),
            (false, "mul" | "div") => ("clt", "ldc f64 -1; ldc f64 1; "),
            (false, _) => ("clt", "ldc f64 -1; ldc f64 -1; "),
        };
        let operands = match (self.rng.bool(), op) {
            (true, "add") => ["inf", "-inf"],
            (true, "mul") => ["0", "inf"],
            (true, "div") => ["0", "0"],
            _ => ["nan nan.0xfff8000000000000", "nan nan.0xfff8000000000000 1"]
                .map(|it| self.word(it)),
        };
        let open = operands.map(|it| self.disguise(&ty, &format!("ldc f64 {it}; "))).concat();
        let ask = format!("{op}; bitcast i64; ldc i64 0; {test}; ");
        Question { ty, ask, open, settled: settled.into() }
    }

    /// The value of `constant`, which the optimiser learns at once, in a later round or stage, or
    /// never.
    pub fn disguise(&mut self, ty: &Ty, constant: &str) -> Code {
        let cell = Ty::named("Cell", [ty.clone()]);
        let read = format!("ldfld {cell}::value; ");
        let code = match self.rng.u32(..5) {
            0 => constant.into(),
            1 => {
                format!("{constant}newobj {cell}; {}{read}", self.over_operands(Generator::effect))
            }
            2 => format!("{constant}ldc i64 1; call travel.round<{ty}>; "),
            // The length of a function decides whether it is inlined, and in which stage.
            _ => {
                let generics = self.frame.generics.clone();
                let name = self.name("f");
                let call = format!("call {name}{}; ", angled(&vars(&generics)));
                let params = vec![cell.clone()];
                self.define(&Signature { name, generics, params, result: ty.clone() }, |g| {
                    let cell = g.frame.variables.pop().expect("it has a parameter");
                    let most = if g.rng.bool() { 15 } else { 150 };
                    let padding =
                        g.repeat(0..=most, |_| optional("", "ldstr \"\"; call print_str; pop\n"));
                    format!("{padding}{}{read}ret\n", cell.load)
                });
                format!("{constant}newobj {cell}; {call}")
            }
        };
        optional(constant, &code)
    }
}
