//! Prints statements.

use rustc_hash::FxHashMap;

use super::declare::{Declarations, declarations};
use super::{Assign, Expr, Label, Stmt, Var, Variables};

/// The lines between a function's braces, with its variables declared.
pub fn body(statements: &[Stmt], vars: &Variables) -> String {
    let declarations = declarations(statements, vars);
    let (text, labels) = Default::default();
    let mut printer = Printer { vars, declarations, text, labels, statements: 0, depth: 0 };
    printer.list(statements);
    printer.text
}

struct Printer<'a> {
    vars: &'a Variables,
    declarations: Declarations,
    text: String,
    /// Labels are numbered as they first appear.
    labels: FxHashMap<Label, usize>,
    statements: usize,
    depth: usize,
}

impl Printer<'_> {
    fn line(&mut self, text: &str) {
        self.text.extend(["    ".repeat(self.depth).as_str(), text, "\n"]);
    }

    fn list(&mut self, statements: &[Stmt]) {
        self.depth += 1;
        statements.iter().for_each(|statement| self.statement(statement));
        self.depth -= 1;
    }

    fn statement(&mut self, statement: &Stmt) {
        let vars = self.vars;
        let mut is_new = false;
        for (var, is_alone) in
            self.declarations.by_statement.remove(&self.statements).unwrap_or_default()
        {
            match statement {
                Stmt::Assign(Assign(assigned, _)) if *assigned == var => is_new = true,
                Stmt::Loop { start: Some(Assign(counter, _)), .. }
                    if *counter == var && is_alone =>
                {
                    is_new = true;
                }
                _ => self.line(&format!("{};", self.declarator(var))),
            }
        }
        self.statements += 1;
        let line = match statement {
            Stmt::Assign(assign) => self.assignment(assign, is_new) + ";",
            Stmt::Store(place, value) => format!("{} = {};", place.text(vars), value.text(vars)),
            Stmt::Do(effect) => effect.text(vars) + ";",
            Stmt::Text(text) => text.clone(),
            Stmt::If(arms, otherwise) => return self.conditional(arms, otherwise),
            Stmt::Loop { start, condition, step, body } => {
                let start = start.as_ref().map(|start| self.assignment(start, is_new));
                let step = step.as_ref().map(|step| self.assignment(step, false));
                self.line(&match (start.unwrap_or_default(), condition, step) {
                    (start, Some(test), Some(step)) => {
                        format!("for ({start}; {}; {step}) {{", test.text(vars))
                    }
                    (_, Some(test), None) => format!("while ({}) {{", test.text(vars)),
                    (_, None, _) => "for (;;) {".into(),
                });
                self.list(body);
                "}".into()
            }
            Stmt::Label(label) if self.declarations.used_labels.contains(label) => {
                self.label(*label) + ":;"
            }
            Stmt::Label(_) => return,
            Stmt::Goto(label) => format!("goto {};", self.label(*label)),
            Stmt::Barrier => "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);".into(),
            Stmt::Break => "break;".into(),
            Stmt::Continue => "continue;".into(),
            Stmt::Return => "return;".into(),
        };
        self.line(&line);
    }

    fn conditional(&mut self, arms: &[(Expr, Vec<Stmt>)], otherwise: &[Stmt]) {
        let mut opening = "if";
        for (condition, arm) in arms {
            let condition = condition.text(self.vars);
            let is_brief = |statement: &Stmt| {
                matches!(
                    statement,
                    Stmt::Text(_) | Stmt::Goto(_) | Stmt::Break | Stmt::Continue | Stmt::Return
                ) || matches!(statement, Stmt::Do(_)) && arm.len() == 2
            };
            if arms.len() == 1 && otherwise.is_empty() && arm.len() <= 2 && arm.iter().all(is_brief)
            {
                return self.guard(&condition, arm);
            }
            self.line(&format!("{opening} ({condition}) {{"));
            self.list(arm);
            opening = "} else if";
        }
        if !otherwise.is_empty() {
            self.line("} else {");
            self.list(otherwise);
        }
        self.line("}");
    }

    /// An `if` on one line, so that checks and early exits do not hide the rest.
    fn guard(&mut self, condition: &str, arm: &[Stmt]) {
        let before = std::mem::take(&mut self.text);
        self.list(arm);
        let lines = std::mem::replace(&mut self.text, before);
        match lines.lines().map(str::trim).collect::<Vec<_>>()[..] {
            [only] => self.line(&format!("if ({condition}) {only}")),
            ref all => self.line(&format!("if ({condition}) {{ {} }}", all.join(" "))),
        }
    }

    fn assignment(&self, Assign(var, value): &Assign, is_new: bool) -> String {
        let name = &self.vars[*var].name;
        match value {
            _ if is_new => format!("{} = {}", self.declarator(*var), value.text(self.vars)),
            Expr::Infix(op, parts)
                if parts[0] == Expr::Var(*var) && !matches!(*op, "&&" | "||") =>
            {
                match (*op, parts[1].text(self.vars).as_str()) {
                    ("+" | "-", "1") => format!("{name}{op}{op}"),
                    (_, operand) => format!("{name} {op}= {operand}"),
                }
            }
            _ => format!("{name} = {}", value.text(self.vars)),
        }
    }

    fn declarator(&self, var: Var) -> String {
        format!("{}{}", self.vars[var].ty.as_deref().unwrap_or_default(), self.vars[var].name)
    }

    fn label(&mut self, label: Label) -> String {
        let next = self.labels.len() + 1;
        format!("{}{}", label.0, self.labels.entry(label).or_insert(next))
    }
}
