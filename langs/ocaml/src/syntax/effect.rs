//! A `match` or `try` with `effect` cases, which becomes the fields of `_cases` in `stdlib/effect.ml`:
//!
//! ```text
//! match e with cases | effect P, k -> a
//!
//! { _body = fun () -> e;
//!   _finish = fun outcome -> match outcome () with cases;
//!   _clause = fun effect rest pass_on -> match effect with P -> let k = rest in a | _ -> pass_on () }
//! ```

use super::pattern::variable_pattern;
use super::{
    Argument, Binding, Bindings, Case, Constant, Expr, ExprKind, Label, Name, Parameter, Pattern,
    PatternKind, Span,
};

/// `form`, a `Match` or a `Try`, of `body` and `cases`, unless some of those are for effects.
pub fn with_effects(
    form: fn(Box<Expr>, Vec<Case>) -> ExprKind,
    body: Box<Expr>,
    cases: Vec<Case>,
    span: Span,
) -> ExprKind {
    let (effects, others): (Vec<_>, Vec<_>) =
        cases.into_iter().partition(|case| matches!(case.pattern.kind, PatternKind::Effect(..)));
    if effects.is_empty() {
        return form(body, others);
    }
    let at = Sugar(span);
    let mut finish = form(at.call("%outcome").into(), others);
    let catches = match &mut finish {
        ExprKind::Try(_, cases) if cases.is_empty() => {
            finish = ExprKind::Sequence(vec![at.unit(), at.call("%outcome")]);
            false
        }
        ExprKind::Match(_, cases) => cases.iter().any(|case| has_exception(&case.pattern)),
        _ => true,
    };
    let pattern = Pattern { kind: PatternKind::Any, span };
    let otherwise = Case { pattern, guard: None, body: at.call("%pass_on") };
    let effects = effects.into_iter().map(|case| at.effect_case(case)).chain([otherwise]);
    let clause = at.expr(ExprKind::Match(at.variable("%effect").into(), effects.collect()));
    let functions = [
        at.function(&["%unit"], *body),
        at.function(&["%outcome"], at.expr(finish)),
        at.function(&["%effect", "%rest", "%pass_on"], clause),
    ];
    ExprKind::Handle { functions: functions.into(), catches }
}

fn has_exception(pattern: &Pattern) -> bool {
    matches!(pattern.kind, PatternKind::Exception(_))
        || pattern.children().into_iter().any(has_exception)
}

/// Makes syntax that has no text of its own. No program can write a name that starts with `%`.
struct Sugar(Span);

impl Sugar {
    fn name(&self, text: &str) -> Name {
        Name { text: text.into(), span: self.0 }
    }

    fn expr(&self, kind: ExprKind) -> Expr {
        Expr { kind, span: self.0 }
    }

    fn unit(&self) -> Expr {
        self.expr(ExprKind::Constant(Constant::Unit))
    }

    fn variable(&self, name: &str) -> Expr {
        self.expr(ExprKind::Variable(self.name(name).into()))
    }

    fn call(&self, function: &str) -> Expr {
        let argument = Argument { label: Label::None, value: self.unit() };
        self.expr(ExprKind::Apply(self.variable(function).into(), vec![argument]))
    }

    fn function(&self, params: &[&str], body: Expr) -> Expr {
        let params = params.iter().map(|name| Parameter {
            label: Label::None,
            pattern: variable_pattern(self.name(name)),
            default: None,
            span: self.0,
        });
        self.expr(ExprKind::Function(params.collect(), body.into()))
    }

    /// As in OCaml, the guard cannot see the continuation.
    fn effect_case(&self, Case { pattern, guard, body }: Case) -> Case {
        let PatternKind::Effect(effect, continuation) = pattern.kind else {
            unreachable!("only the cases for effects are passed here")
        };
        let value = self.variable("%rest");
        let binding =
            Binding { pattern: *continuation, annotation: None, value, tail_mod_cons: false };
        let bindings = Bindings { recursive: false, bindings: vec![binding] };
        let body = Expr { span: body.span, kind: ExprKind::Let(bindings, body.into()) };
        Case { pattern: *effect, guard, body }
    }
}
