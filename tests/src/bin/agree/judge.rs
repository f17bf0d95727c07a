//! Compares what each engine does with what it should, as transcripts.

use std::cell::LazyCell;
use std::fmt;

use ilx_erase::Mode;
use ilx_tests::generate::{Script, generate};
use ilx_tests::{Engine, Sample, generate_ocaml};

use crate::ocaml::Ocamlopt;
use crate::worker::Worker;

#[derive(Clone, Copy, Debug)]
pub enum Language {
    Ilx,
    Ocaml,
}

impl Language {
    pub fn generate(self, seed: u64) -> Sample {
        match self {
            Language::Ilx => generate(seed),
            Language::Ocaml => generate_ocaml::generate(seed),
        }
    }

    /// `text` as a comment, so that a report is a program that can be run again.
    pub fn comment(self, text: &str) -> String {
        match self {
            Language::Ilx => text.lines().map(|line| format!("// {line}\n")).collect(),
            // Quotes and brackets count inside a comment, unless they are in a quoted string.
            Language::Ocaml => format!("(* {{note|{text}|note}} *)\n"),
        }
    }

    /// The engines in which a fault is likeliest, and one of the others.
    pub fn few_engines(self, seed: u64) -> Vec<Engine> {
        let (mut few, others): (Vec<Engine>, Vec<Engine>) =
            self.engines().into_iter().partition(|engine| {
                matches!(engine, Engine::Optimised(Mode::Classes) | Engine::Rechecking)
            });
        few.push(others[seed as usize % others.len()]);
        few
    }

    /// The engines that run unless others are named.
    fn engines(self) -> Vec<Engine> {
        match self {
            Language::Ilx => [&Engine::ALL[1..], Engine::SPLIT].concat(),
            Language::Ocaml => vec![
                Engine::Interpreted,
                Engine::Unoptimised,
                Engine::Optimised(Mode::Classes),
                Engine::Rechecking,
            ],
        }
    }
}

pub enum Verdict {
    Agreed,
    /// The first engine that is wrong, and how.
    Differs(Engine, String),
    /// Why the program has no right result.
    Invalid(String),
    /// Why `ocamlopt` is no guide to it, through no fault of the program.
    SetAside(String),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Agreed => f.write_str("agreed"),
            Verdict::Differs(engine, difference) => write!(f, "{engine}: {difference}"),
            Verdict::Invalid(reason) => write!(f, "no right result: {reason}"),
            Verdict::SetAside(reason) => write!(f, "set aside: {reason}"),
        }
    }
}

pub struct Judge {
    timeout: f64,
    worker: Option<Worker>,
    ocamlopt: LazyCell<Result<Ocamlopt, String>>,
}

impl Judge {
    pub fn new(timeout: f64) -> Judge {
        Judge { timeout, worker: None, ocamlopt: LazyCell::new(Ocamlopt::new) }
    }

    /// Runs `text` on `engines`, or if there are none, on the language's usual ones.
    pub fn check(&mut self, language: Language, text: &str, engines: &[Engine]) -> Verdict {
        let mut engines = if engines.is_empty() { language.engines() } else { engines.to_vec() };
        let expected = match language {
            Language::Ilx => interpret(text, &mut engines).map_err(Verdict::Invalid),
            Language::Ocaml => match &*self.ocamlopt {
                Ok(ocamlopt) => ocamlopt.run(text),
                Err(reason) => Err(Verdict::Invalid(reason.clone())),
            },
        };
        let expected = match expected {
            Ok(transcript) => transcript,
            Err(verdict) => return verdict,
        };
        for engine in engines {
            let worker = self.worker.get_or_insert_with(|| Worker::start(self.timeout));
            let difference = match worker.run(language, engine, text) {
                Ok(found) if found == expected => continue,
                Ok(found) if self.is_as_bytecode(language, text, &found) => {
                    let difference = first_difference(&expected, &found);
                    return Verdict::SetAside(format!(
                        "{engine} does as ocamlc does: {difference}"
                    ));
                }
                Ok(found) => first_difference(&expected, &found),
                Err(death) => death,
            };
            // Wrong code may have damaged a worker that it did not kill.
            self.worker = None;
            return Verdict::Differs(engine, difference);
        }
        Verdict::Agreed
    }

    /// Whether `found` is what OCaml's other compiler gives. The two differ where the language is
    /// open: `ocamlopt` may read a local `ref` later than its place among the operands would have it.
    fn is_as_bytecode(&self, language: Language, text: &str, found: &str) -> bool {
        matches!(language, Language::Ocaml)
            && self
                .ocamlopt
                .as_ref()
                .is_ok_and(|it| it.run_as_bytecode(text).is_ok_and(|it| it == found))
    }
}

/// The interpreter's transcript of a module. Drops those of `engines` that it does not suit.
fn interpret(text: &str, engines: &mut Vec<Engine>) -> Result<String, String> {
    let script = Script::parse(text)?;
    let expected = script.expected().ok_or("it runs out of steps, stack or memory")?;
    engines.retain(|&engine| !Script::is_too_slow(engine, &expected));
    Ok(script.transcript(&expected))
}

fn first_difference(expected: &str, found: &str) -> String {
    let [expected, found] = [expected, found].map(|text| text.split('\n').chain(["nothing"]));
    let mut pairs = expected.zip(found);
    let (expected, found) = pairs.find(|(expected, found)| expected != found).unwrap_or_default();
    format!("expected {expected}, found {found}")
}
