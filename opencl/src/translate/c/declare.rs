//! Declares each variable in the innermost braces that hold every mention of it.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Assign, Expr, Label, Stmt, Var, Variables};

/// What must be known of a whole body before its first line is printed. Statements are numbered
/// in the order they print.
#[derive(Default)]
pub struct Declarations {
    /// The variables to declare by each statement, and whether that statement alone mentions each.
    pub by_statement: FxHashMap<usize, Vec<(Var, bool)>>,
    pub used_labels: FxHashSet<Label>,
}

/// A statement, and the list that it is in.
#[derive(Clone, Copy, PartialEq)]
struct Step {
    list: usize,
    statement: usize,
}

#[derive(Default)]
struct Survey {
    /// The way from the body down to the current statement.
    path: Vec<Step>,
    /// The way to the first mention, cut at the innermost list that holds them all; and whether
    /// the statement at the cut holds them all.
    homes: SecondaryMap<Var, Option<(Vec<Step>, bool)>>,
    lists: usize,
    statements: usize,
    used_labels: FxHashSet<Label>,
}

pub fn declarations(body: &[Stmt], vars: &Variables) -> Declarations {
    let mut survey = Survey::default();
    survey.list(body);
    let mut by_statement = FxHashMap::<_, Vec<_>>::default();
    for (var, home) in survey.homes.iter().filter(|(var, _)| vars[*var].ty.is_some()) {
        if let Some((path, is_alone)) = home {
            by_statement.entry(path[path.len() - 1].statement).or_default().push((var, *is_alone));
        }
    }
    Declarations { by_statement, used_labels: survey.used_labels }
}

impl Survey {
    fn list(&mut self, statements: &[Stmt]) {
        self.lists += 1;
        let list = self.lists;
        for statement in statements {
            self.path.push(Step { list, statement: self.statements });
            self.statements += 1;
            match statement {
                Stmt::Assign(assign) => self.assign(assign),
                Stmt::Store(place, value) => [place, value].into_iter().for_each(|e| self.expr(e)),
                Stmt::Do(effect) => self.expr(effect),
                Stmt::If(arms, _) => arms.iter().for_each(|(condition, _)| self.expr(condition)),
                Stmt::Loop { start, condition, step, .. } => {
                    start.iter().chain(step).for_each(|assign| self.assign(assign));
                    condition.iter().for_each(|condition| self.expr(condition));
                }
                Stmt::Goto(label) => _ = self.used_labels.insert(*label),
                Stmt::Text(_) | Stmt::Label(_) | Stmt::Barrier => {}
                Stmt::Break | Stmt::Continue | Stmt::Return => {}
            }
            statement.lists().into_iter().for_each(|inner| self.list(inner));
            self.path.pop();
        }
    }

    fn assign(&mut self, Assign(var, value): &Assign) {
        self.mention(*var);
        self.expr(value);
    }

    fn expr(&mut self, expr: &Expr) {
        expr.walk(&mut |part| {
            if let Expr::Var(var) = part {
                self.mention(*var);
            }
        });
    }

    fn mention(&mut self, var: Var) {
        let (home, is_alone) = self.homes[var].get_or_insert_with(|| (self.path.clone(), true));
        let shared = home.iter().zip(&self.path).take_while(|(a, b)| a.list == b.list).count();
        *is_alone = (*is_alone || shared < home.len()) && home[shared - 1] == self.path[shared - 1];
        home.truncate(shared);
    }
}
