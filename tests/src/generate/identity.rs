//! A value is `ceq` to itself, however it has travelled, and one with identity to nothing else.
//!
//! An optimiser may take an immutable object apart, but must not put it together again where that
//! could be noticed.

use super::types::{Head, Signature, Ty, angled, vars};
use super::{Code, Generator, NOTE, optional};

impl Generator {
    /// A `bool` that must be true.
    pub fn compare_with_itself(&mut self) -> Option<Code> {
        let mut types = self.several(4..=4, Generator::any_type).into_iter();
        let ty = types.find(|ty| ty.as_scalar().is_none() && self.equals_itself(ty, 4))?;
        Some(self.over_operands(|g| {
            let value = g.expr(&ty);
            let (store, load) = g.keep(&ty, &value);
            let [first, second] = [1..=3, 0..=1].map(|steps| g.repeat(steps, |g| g.travel(&ty)));
            let compare = if ty == Ty::STR { "samestr" } else { "ceq" };
            format!("{store}{load}{first}{load}{second}{compare}; ")
        }))
    }

    /// Runs one piece of code twice, and tells whether it gave the same value. What has identity
    /// must not be shared between the runs, even if it is made of constants.
    pub fn compare_two_makings(&mut self) -> Option<Code> {
        let mut types = self.several(4..=4, Generator::any_type).into_iter();
        let found = types.find(|ty| ty.as_scalar().is_none() && self.has_exact_equality(ty));
        let ty = found.clone().unwrap_or(Ty::func(Ty::I64, Ty::I64));
        Some(self.over_operands(|g| {
            let value = match found {
                Some(_) => g.small_expr(&ty),
                None if g.rng.bool() => "newclo Own.Whole; ".into(),
                None => {
                    format!("newclo Own.Curried; {}callfunc (i64) : {ty}; ", g.small_expr(&Ty::I64))
                }
            };
            let [earlier, later] = [(); 2].map(|()| g.local(&ty));
            let is_second = g.local(&Ty::BOOL);
            let top = g.name("L");
            let value = value + &g.repeat(0..=1, |g| g.travel(&ty));
            let round = earlier.assign(&later.load) + &later.assign(&value);
            let again = is_second.assign(&format!("{}not; dup; ", is_second.load));
            let start = is_second.assign("ldc bool false; ");
            format!(
                "{start}\n{top}: {round}{again}brtrue {top}\n{}{}ceq; ",
                earlier.load, later.load
            )
        }))
    }

    /// Whether no value of `ty` can be or hold a NaN that `ceq` might look at.
    fn equals_itself(&self, ty: &Ty, depth: u32) -> bool {
        match (&ty.head, self.decl(ty)) {
            (Head::Scalar(scalar), _) => !scalar.is_float(),
            (Head::Var(_), _) => false,
            (_, Some(decl)) if !decl.is_class && !decl.has_identity => {
                let in_cases = decl.cases.iter().flat_map(|(_, fields)| fields);
                let mut fields = decl.fields.iter().chain(in_cases).filter(|field| field.ty != *ty);
                depth > 0 && fields.all(|field| self.equals_itself(&field.ty, depth - 1))
            }
            _ => true,
        }
    }

    /// Code that takes the `ty` on the stack somewhere, and leaves it there again.
    fn travel(&mut self, ty: &Ty) -> Code {
        let (store, load) = self.keep(ty, "");
        let count = self.small_expr(&Ty::I64) + "ldc i64 3; and; ";
        let function = Ty::func(ty.clone(), ty.clone());
        let may_nest = self.budget > 0;
        self.budget = self.budget.saturating_sub(1);
        let code = match self.rng.u32(..18) {
            0 => format!("{count}call travel.{}<{ty}>; ", self.word("down round")),
            1 => format!("call travel.thrown<{ty}>; "),
            2 => format!("newclo Travel.Captured<{ty}>; {count}callfunc (i64) : {ty}; "),
            3 => format!(
                "{store}newclo Travel.First<{ty}>; {load}callfunc ({ty}) : i64 -> i64 -> {ty}; \
                 {}{count}ldc i64 0; callfunc (i64) (i64) : {ty}; ",
                self.effect()
            ),
            4 => format!(
                "{store}{count}newclo Travel.Any; callfunc <{ty}> : {function}; {load}call power<{ty}>; "
            ),
            5 => format!("newobj Cell<{ty}>; {}ldfld Cell<{ty}>::value; ", self.effect()),
            6 => format!("{count}newobj Pair<{ty}, i64>; ldfld Pair<{ty}, i64>::first; "),
            7 => format!("{store}ldc i64 2; {load}newarr {ty}; ldc i64 1; ldelem; "),
            8 => format!("box {ty}; {}unbox {ty}; ", self.effect()),
            9 => {
                let list = format!("List<{ty}>");
                let append = format!("newdata {list}::Nil; call append<{ty}>; ");
                format!(
                    "newdata {list}::Nil; newdata {list}::Cons; {append}lddata {list}::Cons::head; "
                )
            }
            10 if self.frame.generics.is_empty() => {
                let place = self.new_static(ty.clone());
                place.assign("") + &place.load
            }
            11 if may_nest => self.travel_through_a_function(ty),
            12 if may_nest => store + &self.choice(&|g| load.clone() + &g.travel(ty), true),
            13 | 14 if may_nest => store + &self.travel_with_a_stranger(ty, &load),
            15 => self.travel_weakly(ty),
            16 => "opaque; ".into(),
            _ => format!("dup; {}{NOTE}", self.digest(ty)),
        };
        optional("", &code)
    }

    fn travel_through_a_function(&mut self, ty: &Ty) -> Code {
        let generics = self.frame.generics.clone();
        let name = self.name("f");
        let call = format!("call {name}{}; ", angled(&vars(&generics)));
        let signature = Signature { name, generics, params: vec![ty.clone()], result: ty.clone() };
        self.define(&signature, |g| {
            let value = g.frame.variables.pop().expect("it has a parameter");
            let effects = g.repeat(0..=8, Generator::effect);
            format!("{effects}{}{}ret\n", value.load, g.over_operands(|g| g.travel(ty)))
        });
        call
    }

    /// Has the value change places with another an even number of times, using each in turn.
    fn travel_with_a_stranger(&mut self, ty: &Ty, load: &str) -> Code {
        let [here, there] = [(); 2].map(|()| self.local(ty));
        let counter = self.local(&Ty::I64);
        let top = self.name("L");
        let rounds = self.small_expr(&Ty::I64) + "ldc i64 2; and; ldc i64 2; add; ";
        let setup =
            here.assign(load) + &there.assign(&self.small_expr(ty)) + &counter.assign(&rounds);
        let used = optional("", &format!("{}{}{NOTE}", here.load, self.digest(ty)));
        let swap = format!("{}{}{}{}", here.load, there.load, here.assign(""), there.assign(""));
        let step = counter.assign(&format!("{}ldc i64 1; sub; dup; ", counter.load));
        format!("{setup}\n{top}: {used}{swap}{step}ldc i64 0; cgt; brtrue {top}\n{}", here.load)
    }

    /// Chooses among closures that know themselves, and only applies the one chosen.
    pub fn apply_chosen_closure(&mut self) -> Code {
        let ty =
            Some(self.any_type()).filter(Ty::is_function).unwrap_or(Ty::func(Ty::I64, Ty::I64));
        self.over_operands(|g| {
            let arm = |g: &mut Generator| {
                let knows_itself = !g.one_in(3);
                g.declare_closure(&ty, knows_itself).0
            };
            format!("{}{}call print_i64; pop\n", g.choice(&arm, true), g.digest(&ty))
        })
    }
}
