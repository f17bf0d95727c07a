//! A seeded generator of well-typed OCaml programs, for comparing ILX with `ocamlopt`.
//!
//! An expression is made top-down from the type that is wanted, mostly by filling the holes of a
//! line of `templates.txt`. The Rust here makes what depends on the program's own declarations.
//!
//! Every program ends. Loops are counted, and recursion is on a number that falls or else fills the
//! stack. Nothing that could hold a function is ever assigned to, so no function can reach itself
//! through the heap.
//!
//! A program relies on what `ocamlopt` does in practice wherever ordinary programs do, as with the
//! order of operands and `==` on data built at run time. It never shows the sign of a NaN, shifts by
//! too much, converts a float that is out of range, or changes a value while that is being matched.

mod declarations;
mod formats;
mod functions;
mod modules;
mod patterns;
mod templates;
mod types;
mod values;

use std::ops::RangeInclusive;

use fastrand::Rng;

use self::declarations::Decl;
use self::functions::Value;
use self::types::{Opaque, Ty};
use crate::shrink::{Sample, optional};
use crate::swarm::{Swarm, draw};

/// The program for `seed`.
pub fn generate(seed: u64) -> Sample {
    let mut rng = Rng::with_seed(seed);
    let generator = Generator {
        swarm: Swarm(rng.u64(..)),
        rng,
        depth: 0,
        budget: 0,
        names: 0,
        decls: Vec::new(),
        opaques: Vec::new(),
        values: Vec::new(),
        favourites: Vec::new(),
    };
    Sample::new(generator.program())
}

/// Source text. An expression or a pattern is an atom, or in parentheses.
type Code = String;

/// One way to make an expression of a type, if it applies, and how often to try it.
type Production = (u32, fn(&mut Generator, &Ty) -> Option<Code>);

/// These compete with the sections of `templates.txt`.
const PRODUCTIONS: &[Production] = &[
    (16, Generator::variable),
    (20, |g, ty| (!ty.is_scalar()).then(|| g.construct(ty, &Generator::expr))),
    (24, Generator::call),
    (10, |g, ty| Some(g.matching(ty))),
    (3, |g, ty| Some(g.handling(ty))),
    (3, |g, ty| Some(g.destructuring(ty))),
    (4, |g, ty| Some(g.local_function(ty))),
    (6, Generator::field_of),
    (4, Generator::updated_record),
    (12, |g, ty| if ty.is("unit") { g.set_field() } else { None }),
    (16, |g, ty| ty.is("string").then(|| g.formatted())),
];

struct Generator {
    rng: Rng,
    swarm: Swarm,
    /// How much deeper expressions may nest.
    depth: u32,
    /// How many more expressions may be other than leaves.
    budget: u32,
    /// The last number used in a name.
    names: u32,
    decls: Vec<Decl>,
    /// The type variables and abstract types in scope.
    opaques: Vec<Opaque>,
    /// The variables and functions in scope.
    values: Vec<Value>,
    /// The types that the program uses again and again, so that what one part makes another needs.
    favourites: Vec<Ty>,
}

impl Generator {
    fn program(mut self) -> Code {
        let prelude = include_str!("prelude.ml").split("\n\n").skip(1);
        let mut text: Code =
            prelude.map(|it| optional("", &format!("{}\n", it.trim_end()))).collect();
        self.favourites = ["int", "int", "int", "bool", "string", "int list"].map(Ty::parse).into();
        text += &self.exceptions();
        for _ in 0..self.rng.u32(2..6) {
            if self.rng.bool() {
                text += &self.new_type();
            }
            let ty = self.fresh_type(2);
            self.favourites.push(ty);
        }
        for _ in 0..self.rng.u32(8..14) {
            text += &match self.rng.u32(..24) {
                0 | 1 => self.structure(),
                2 => self.functor(),
                _ => self.item(),
            };
        }
        text + &optional("", &self.ending())
    }

    /// A definition and perhaps a use of it, or just something to print.
    fn item(&mut self) -> Code {
        self.refill();
        match self.rng.u32(..8) {
            0 | 1 => {
                let ty = self.any_type();
                let name = self.name("v");
                let definition = self.definition(&name, &ty);
                self.values.push(Value::new(name, ty));
                definition
            }
            2..5 => {
                let definition = optional("", &(self.functions() + "\n"));
                definition + &self.check_value(self.values.len() - 1)
            }
            _ => {
                let ty = match self.rng.u32(..3) {
                    0 => Ty::parse(self.word("int int int bool bool string int64 int32")),
                    1 => self.fresh_type(1),
                    _ => self.any_type(),
                };
                let value = self.expr(&ty);
                self.check(&value, &ty)
            }
        }
    }

    /// Defines a value of a module. An exception here would leave the rest of the program unrun.
    fn definition(&mut self, name: &str, ty: &Ty) -> Code {
        self.refill();
        let value = self.expr(ty);
        let otherwise = self.simplest(ty);
        optional("", &format!("let {name} : {ty} = try {value} with _ -> {otherwise}\n"))
    }

    /// Prints `value`, or the exception that it raises, on a line with a number.
    fn check(&mut self, value: &str, ty: &Ty) -> Code {
        let show = self.show(ty);
        optional("", &format!("let () = check {} (fun () -> {show} {value})\n", self.number()))
    }

    /// Now and then, the other ways in which a program can end.
    fn ending(&mut self) -> Code {
        self.refill();
        let farewell = "let () = at_exit (fun () -> print_string \"bye\")\n";
        match self.rng.u32(..16) {
            0 => format!("{farewell}let () = raise {}\n", self.expr(&Ty::parse("exn"))),
            1 => format!("{farewell}let () = exit ({} land 63)\n", self.expr(&Ty::parse("int"))),
            _ => Code::new(),
        }
    }

    fn expr(&mut self, ty: &Ty) -> Code {
        let code = self.produce(ty).unwrap_or_else(|| self.leaf(ty));
        optional(&self.simplest(ty), &code)
    }

    /// Tries productions and templates at random, unless the depth or the budget is spent.
    fn produce(&mut self, ty: &Ty) -> Option<Code> {
        if self.depth == 0 || self.budget == 0 {
            return None;
        }
        let sections = templates::sections();
        let weights = PRODUCTIONS.iter().map(|it| it.0).chain(sections.iter().map(|it| it.weight));
        let mut weights: Vec<u32> =
            weights.enumerate().map(|(index, weight)| weight * self.swarm.favour(index)).collect();
        self.budget -= 1;
        self.depth -= 1;
        let mut made = None;
        while made.is_none()
            && let Some(index) = draw(&mut self.rng, &mut weights)
        {
            made = match index.checked_sub(PRODUCTIONS.len()) {
                None => PRODUCTIONS[index].1(self, ty),
                Some(index) => self.fill_one_of(&sections[index], ty),
            };
        }
        self.depth += 1;
        made
    }

    /// Runs `write`, then forgets the values and types that it brought into scope.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Generator) -> T) -> T {
        let values = self.values.len();
        let opaques = self.opaques.len();
        let made = write(self);
        self.values.truncate(values);
        self.opaques.truncate(opaques);
        made
    }

    fn refill(&mut self) {
        self.depth = self.rng.u32(2..6);
        self.budget = self.rng.u32(6..24);
    }

    fn number(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    fn name(&mut self, prefix: &str) -> String {
        format!("{prefix}{}", self.number())
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn word<'a>(&mut self, words: &'a str) -> &'a str {
        self.rng.choice(words.split(' ').collect::<Vec<_>>()).expect("there is a word")
    }

    fn several<T>(
        &mut self,
        count: RangeInclusive<usize>,
        mut make: impl FnMut(&mut Generator) -> T,
    ) -> Vec<T> {
        (0..self.rng.usize(count)).map(|_| make(self)).collect()
    }
}
