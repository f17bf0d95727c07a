//! Applications, and the matching of labelled arguments to parameters.

use super::{Checker, Subject};
use crate::source::Result;
use crate::syntax::{self, ExprKind as Source, Label, Span};
use crate::typed::{Expr, ExprKind, Tag, VarId};
use crate::types::{Builtin, Node, Ty};

/// An argument as it was written.
pub type Given<'a> = (&'a Label, &'a syntax::Expr);

/// What an application does with one parameter.
enum Supply<'a> {
    Given(&'a syntax::Expr),
    /// `~name:value` for an optional parameter.
    Wrapped(&'a syntax::Expr),
    /// An optional parameter that a later argument passes over.
    Default,
    /// It is left for a later application.
    Omitted(Label),
}

/// A parameter that an application passes over, and the variable that stands for its argument.
struct Omitted {
    index: usize,
    label: Label,
    var: VarId,
}

/// Whether an expression's type is found without regard to what is expected of it.
fn is_inferred(source: &syntax::Expr) -> bool {
    match &source.kind {
        Source::Variable(_) | Source::Apply(..) | Source::Field(..) | Source::Constraint(..) => {
            true
        }
        Source::LetOpen(_, body) => is_inferred(body),
        Source::Sequence(steps) => steps.last().is_some_and(is_inferred),
        Source::If { then, otherwise: Some(otherwise), .. } => {
            is_inferred(then) && is_inferred(otherwise)
        }
        _ => false,
    }
}

fn label_name(label: &Label) -> Option<&str> {
    match label {
        Label::None => None,
        Label::Named(name) | Label::Optional(name) => Some(name),
    }
}

impl<'a> Checker<'a> {
    pub(super) fn application(
        &mut self,
        function: &'a syntax::Expr,
        args: &'a [syntax::Argument],
        span: Span,
    ) -> Result<Expr> {
        let args: Vec<Given> = args.iter().map(|arg| (&arg.label, &arg.value)).collect();
        self.apply_source(function, &args, span)
    }

    fn apply_source(
        &mut self,
        function: &'a syntax::Expr,
        args: &[Given<'a>],
        span: Span,
    ) -> Result<Expr> {
        if let Source::Variable(path) = &function.kind {
            let value = self.lookup_value(path)?;
            // As in OCaml, `x |> f` and `f @@ x` are applications of `f`, labels and all.
            if let [(Label::None, left), (Label::None, right)] = *args {
                if self.is_library_value(value, "Stdlib", "|>") && is_inferred(right) {
                    return self.apply_source(right, &[(args[0].0, left)], span);
                }
                if self.is_library_value(value, "Stdlib", "@@") && is_inferred(left) {
                    return self.apply_source(left, &[(args[0].0, right)], span);
                }
            }
            if let Some(printed) = self.direct_printf(value, args, span)? {
                return Ok(printed);
            }
        }
        let function = self.infer(function)?;
        let (supplies, result) = self.match_arguments(&function, args)?;
        let (mut values, mut omitted) = (Vec::new(), Vec::new());
        for (supply, ty) in supplies {
            values.push(match supply {
                Supply::Given(source) => self.argument(source, ty)?,
                Supply::Wrapped(source) => {
                    let option = Builtin::Option.decl();
                    let inner = self.expect_named(Subject::Expression, span, option, ty)?[0];
                    let value = self.argument(source, inner)?;
                    self.expr(ExprKind::Construct(Tag::SOME, vec![value]), ty, source.span)
                }
                Supply::Default => self.expr(ExprKind::Construct(Tag::NONE, Vec::new()), ty, span),
                Supply::Omitted(label) => {
                    let var = self.variable("omitted", ty);
                    omitted.push(Omitted { index: values.len(), label, var });
                    self.use_variable(var, span)
                }
            });
        }
        if omitted.is_empty() {
            return Ok(self.apply(function, values, result, span));
        }
        Ok(self.await_omitted(function, values, &omitted, result, span))
    }

    /// An application of type `result` as a function of its `omitted` arguments. What is given is
    /// evaluated now, and so is the application to what precedes them, unless that is all optional.
    fn await_omitted(
        &mut self,
        function: Expr,
        mut values: Vec<Expr>,
        omitted: &[Omitted],
        result: Ty,
        span: Span,
    ) -> Expr {
        let first = omitted[0].index;
        let mut labels = function.ty;
        let all_optional = (0..first).all(|_| match self.program.types.head(labels) {
            Node::Arrow(Label::Optional(_), _, rest) => {
                labels = rest;
                true
            }
            _ => false,
        });
        let later = values.split_off(if all_optional { 0 } else { first });
        let rest = later.iter().rev().fold(result, |ty, arg| self.program.types.arrow(arg.ty, ty));
        let (function, mut definitions) = (self.apply(function, values, rest, span), Vec::new());
        let function = self.save(function, &mut definitions);
        let later = later.into_iter().map(|value| match value.kind {
            ExprKind::Variable(..) => value,
            _ => self.save(value, &mut definitions),
        });
        let later = later.collect();
        definitions.reverse();
        let body = Box::new(self.apply(function, later, result, span));
        let ty = omitted.iter().rev().fold(result, |ty, Omitted { label, var, .. }| {
            let param = self.program.variables[*var].scheme.body;
            self.program.types.add(Node::Arrow(label.clone(), param, ty))
        });
        let params = omitted.iter().map(|omitted| omitted.var).collect();
        self.with_definitions(definitions, self.expr(ExprKind::Function(params, body), ty, span))
    }

    /// `function args`, of type `ty`. `(f a) b` becomes `f a b`, which is evaluated the same way.
    pub(super) fn apply(
        &self,
        mut function: Expr,
        mut args: Vec<Expr>,
        ty: Ty,
        span: Span,
    ) -> Expr {
        if args.is_empty() {
            return function;
        }
        if let ExprKind::Apply(inner, mut earlier) = function.kind {
            earlier.append(&mut args);
            (function, args) = (*inner, earlier);
        }
        self.expr(ExprKind::Apply(Box::new(function), args), ty, span)
    }

    /// Pairs arguments with parameters, in the parameters' order, and gives the type that is left.
    fn match_arguments(
        &mut self,
        function: &Expr,
        args: &[Given<'a>],
    ) -> Result<(Vec<(Supply<'a>, Ty)>, Ty)> {
        let by_position = self.omits_labels(function.ty, args);
        let (mut remaining, mut supplies, mut ty) = (args.to_vec(), Vec::new(), function.ty);
        while let Some(&(next_label, next)) = remaining.first() {
            let (label, param, result) = match self.program.types.head(ty) {
                Node::Arrow(label, param, result) => (label, param, result),
                Node::Unknown(_) => {
                    let (param, result) = self.expect_arrow(next_label, function.place.span, ty)?;
                    (next_label.clone(), param, result)
                }
                _ => {
                    return self.cannot_apply(function, next_label, next.span, supplies.is_empty());
                }
            };
            let is_optional = matches!(label, Label::Optional(_));
            let wanted = if by_position && !is_optional { None } else { label_name(&label) };
            let found = remaining.iter().position(|(given, _)| label_name(given) == wanted);
            let supply = match found.map(|index| remaining.remove(index)) {
                Some((Label::Named(_), source)) if is_optional => Supply::Wrapped(source),
                Some((_, source)) => Supply::Given(source),
                None if is_optional
                    && remaining.iter().any(|(given, _)| **given == Label::None) =>
                {
                    Supply::Default
                }
                None => Supply::Omitted(label),
            };
            supplies.push((supply, param));
            ty = result;
        }
        Ok((supplies, ty))
    }

    /// Whether this is a full application that leaves out every label.
    fn omits_labels(&mut self, mut ty: Ty, args: &[Given]) -> bool {
        if args.iter().any(|(label, _)| **label != Label::None) {
            return false;
        }
        let mut required = 0;
        for _ in 0..crate::limits::TYPE_DEPTH {
            match self.program.types.head(ty) {
                Node::Arrow(label, _, result) => {
                    required += usize::from(!matches!(label, Label::Optional(_)));
                    ty = result;
                }
                Node::Unknown(_) => break,
                _ => return required == args.len(),
            }
        }
        false
    }

    fn cannot_apply<T>(&self, function: &Expr, label: &Label, arg: Span, first: bool) -> Result<T> {
        let ty = self.show(function.ty);
        match label_name(label) {
            _ if first => {
                let message = format!("this expression has type `{ty}`, so it cannot be applied");
                function.place.error(message)
            }
            Some(name) => {
                self.error(arg, format!("a function of type `{ty}` has no parameter `~{name}`"))
            }
            None => self.error(arg, format!("a function of type `{ty}` takes fewer arguments")),
        }
    }

    /// Checks a value that is passed or stored. A function given for one without optional
    /// parameters gets the defaults of those that it starts with.
    pub(super) fn argument(&mut self, source: &'a syntax::Expr, expected: Ty) -> Result<Expr> {
        let wants_plain = matches!(self.program.types.head(expected), Node::Arrow(Label::None, ..));
        if !wants_plain || !is_inferred(source) {
            return self.check(source, expected);
        }
        let (function, mut defaults) = (self.infer(source)?, Vec::new());
        let mut ty = function.ty;
        while let Node::Arrow(Label::Optional(_), param, result) = self.program.types.head(ty) {
            defaults.push(self.expr(
                ExprKind::Construct(Tag::NONE, Vec::new()),
                param,
                source.span,
            ));
            ty = result;
        }
        self.unify(Subject::Expression, source.span, ty, expected)?;
        Ok(self.apply(function, defaults, ty, source.span))
    }
}
