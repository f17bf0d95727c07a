//! Rewrites a kernel so that it has a single barrier, which every path reaches.
//!
//! PoCL runs a group as loops over the code between barriers. When a barrier is inside a branch, or
//! follows an early return, version 3.1 may find that code wrongly, and then hangs, aborts the
//! process or sends every item the first one's way. So there the kernel is a coroutine: each of its
//! barriers notes where to resume and jumps to the one real barrier, at the end of a loop around
//! it. No other loop then looks uniform to PoCL, which would add conditional barriers of its own.
//!
//! Resuming enters a loop in its middle, and PoCL recurses for ever on a cycle with two entries. So
//! each round of a loop with barriers must pass one. All items run the same rounds, so one can be
//! added.

use ilx::CompareOp;

use super::{Expr, Label, Stmt, Variable, Variables, any_statement, body};

const WAIT: Label = Label("wait", 0);

/// Resuming here ends the kernel. 0 is its start, and its barriers count from 1.
const END: i64 = -1;

/// As [`body`], for the declarations `arrays` and then `code`.
pub fn body_with_one_barrier(arrays: &[Stmt], mut code: Vec<Stmt>, vars: &Variables) -> String {
    let mut barriers = 0;
    suspend(&mut code, &mut barriers);
    let is_next = |place| Expr::Atom("ilx_resume".into()).compare(CompareOp::Eq, Expr::int(place));
    let resume = |place| Stmt::when(is_next(place), vec![Stmt::Goto(resumption(place))]);
    let leave = Stmt::when(is_next(END), vec![Stmt::Break]);
    let wait = [note(END), Stmt::Label(WAIT), Stmt::Barrier, leave];
    let round = (1..=barriers).map(resume).chain(code).chain(wait).collect();

    // Each variable must outlive the round that sets it.
    let declare = |var: &Variable| Some(Stmt::Text(format!("{}{};", var.ty.as_ref()?, var.name)));
    let declared = vars.values().map(|var| Variable { name: var.name.clone(), ty: None }).collect();
    let mut all: Vec<_> = arrays.iter().cloned().chain(vars.values().filter_map(declare)).collect();
    // If its optimiser can follow this from each jump to each resumption, PoCL 5.0 crashes.
    all.push(Stmt::Text("volatile int ilx_resume = 0;".into()));
    all.push(Stmt::Loop { start: None, condition: None, step: None, body: round });
    body(&all, &declared)
}

fn suspend(list: &mut Vec<Stmt>, barriers: &mut i64) {
    for mut statement in std::mem::take(list) {
        match &mut statement {
            Stmt::Barrier => {
                *barriers += 1;
                list.extend([note(*barriers), Stmt::Goto(WAIT)]);
                statement = Stmt::Label(resumption(*barriers));
            }
            Stmt::Return => {
                list.push(note(END));
                statement = Stmt::Goto(WAIT);
            }
            Stmt::Loop { body, .. } => {
                if any_statement(body, true, &|s| *s == Stmt::Barrier) && !always_waits(body) {
                    body.insert(0, Stmt::Barrier);
                }
                suspend(body, barriers);
            }
            Stmt::If(arms, otherwise) => {
                arms.iter_mut().for_each(|(_, arm)| suspend(arm, barriers));
                suspend(otherwise, barriers);
            }
            _ => {}
        }
        list.push(statement);
    }
}

/// Whether each round of a loop plainly passes a barrier.
fn always_waits(body: &[Stmt]) -> bool {
    let Some(first) = body.iter().position(|statement| *statement == Stmt::Barrier) else {
        return false;
    };
    !any_statement(&body[..first], true, &|statement| match statement {
        Stmt::Goto(Label(word, _)) => *word != Label::BEFORE_BARRIER,
        _ => *statement == Stmt::Continue,
    })
}

fn note(place: i64) -> Stmt {
    Stmt::Text(format!("ilx_resume = {place};"))
}

fn resumption(place: i64) -> Label {
    Label("resume", place as usize)
}
