//! A module together with the calls that the host makes of it.

use ilx::Verified;
use ilx::host::TrapKind;

use crate::{Call, Engine, Outcome, Room, interpret_briefly};

const CALL: &str = "// call:";

/// What a module prints just before it starts a recursion that has no end and no effects. It is
/// then fixed that the call ends in `stack overflow`, though not after how many rounds.
pub(super) const ENDLESS: &str = "(endless)";

/// What a module prints if it has survived running out of room by chance, which spoils the run.
pub(super) const EXHAUSTED: &str = "(exhausted)";

/// The comment that has the host call `name`.
pub(super) fn call(name: &str, args: &[i64]) -> String {
    args.iter().fold(format!("{CALL} {name}"), |line, arg| format!("{line} {arg}"))
}

/// A module whose lines `// call: NAME ARGUMENTS` say how to run it: all in one instance, in order,
/// going on after a trap. Without such lines, `main` is called.
pub struct Script {
    module: Verified,
    calls: Vec<Call>,
}

impl Script {
    /// Parses and verifies `text`, or gives the diagnostic.
    pub fn parse(text: &str) -> Result<Script, String> {
        let module = ilx::parse("sample.ilx", text).and_then(ilx::Module::verify);
        let module = module.map_err(|error| error.render(text))?;
        let lines = text.lines().filter_map(|line| line.strip_prefix(CALL));
        let mut calls: Vec<Call> = lines.map(parse_call).collect::<Result<_, _>>()?;
        if calls.is_empty() {
            calls.push(Call::to("main"));
        }
        for Call { name, args } in &calls {
            let function = module.function_named(name);
            if function.is_none_or(|id| module[id].params.len() != args.len()) {
                return Err(format!("there is no `fn {name}` of {} parameters", args.len()));
            }
        }
        Ok(Script { module, calls })
    }

    /// What the interpreter makes of it, unless that runs out of steps, stack or memory by chance.
    pub fn expected(&self) -> Option<Vec<Outcome>> {
        let outcomes = interpret_briefly(&self.module, &self.calls);
        let is_fixed = |outcome: &Outcome| {
            let overflows = outcome.trap == Some(TrapKind::StackOverflow);
            let is_planned = overflows && outcome.output.ends_with(ENDLESS.as_bytes());
            (is_planned || outcome.is_fixed_by_the_language()) && !has_printed(outcome, EXHAUSTED)
        };
        outcomes.iter().all(is_fixed).then_some(outcomes)
    }

    /// Whether `engine` would take too long over a run that is to give `expected`. To collect at
    /// each allocation of a runaway recursion takes time in the square of its depth.
    pub fn is_too_slow(engine: Engine, expected: &[Outcome]) -> bool {
        engine.collects_always() && expected.iter().any(|it| has_printed(it, ENDLESS))
    }

    /// What `engine` makes of it.
    pub fn run(&self, engine: Engine) -> Vec<Outcome> {
        engine.run_each(&self.module, &self.calls, Room::Little)
    }

    /// `outcomes` as text, in which each line names the call that it comes from.
    pub fn transcript(&self, outcomes: &[Outcome]) -> String {
        let mut text = String::new();
        for (Call { name, args }, outcome) in self.calls.iter().zip(outcomes) {
            for line in outcome.lines() {
                text += &format!("{line} in {name}{args:?}\n");
            }
        }
        text
    }
}

fn has_printed(outcome: &Outcome, marker: &str) -> bool {
    String::from_utf8_lossy(&outcome.output).contains(marker)
}

fn parse_call(line: &str) -> Result<Call, String> {
    let mut words = line.split_whitespace();
    let name = words.next().unwrap_or_default().into();
    let args = words.map(str::parse).collect::<Result<_, _>>();
    Ok(Call { name, args: args.map_err(|error| format!("`{CALL}{line}`: {error}"))? })
}
