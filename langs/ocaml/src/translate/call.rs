//! Applications, and the order in which a function and its arguments are evaluated.

use ilx::expr::Expr;

use super::Translator;
use crate::typed::{self, Definition, ExprKind};

impl<'p> Translator<'p> {
    pub(super) fn apply(
        &mut self,
        function: &'p typed::Expr,
        args: &'p [typed::Expr],
        whole: &'p typed::Expr,
    ) -> Expr {
        // `Lazy.force` is a primitive in OCaml, and a function here.
        if let (ExprKind::Variable(var, _), [cell, extra @ ..]) = (&function.kind, args)
            && !extra.is_empty()
            && self.program.support.get("force") == Some(var)
        {
            let forced = self.call(function, [cell], whole);
            return self.call_computed(forced, extra, whole);
        }
        let ExprKind::Primitive(primitive) = &function.kind else {
            return self.call(function, args, whole);
        };
        match (&*primitive.name, args) {
            ("%apply", [function, args @ ..]) if !args.is_empty() => {
                self.call(function, args, whole)
            }
            ("%revapply", [first, function, rest @ ..]) => {
                self.call(function, std::iter::once(first).chain(rest), whole)
            }
            _ if args.len() < primitive.arity => self.call(function, args, whole),
            _ => {
                let (own, extra) = args.split_at(primitive.arity);
                let result = self.primitive_call(primitive, function, own, whole.place);
                if extra.is_empty() { result } else { self.call_computed(result, extra, whole) }
            }
        }
    }

    /// As in `ocamlopt`, a function is evaluated before its arguments, as in `table.(pop ()) (pop ())`,
    /// unless it is plain which function it will be.
    fn call(
        &mut self,
        function: &'p typed::Expr,
        args: impl IntoIterator<Item = &'p typed::Expr>,
        whole: &'p typed::Expr,
    ) -> Expr {
        let b = self.b;
        if let ExprKind::Variable(var, type_args) = &function.kind {
            if let Some(id) = self.function(*var) {
                let type_args = self.type_arguments(*var, type_args);
                return self.operands(args, |t, args| {
                    t.locate(whole.place);
                    t.closure(b.call(id, &type_args, args))
                });
            }
            let callee = self.instance(*var, type_args, Some(function.ty));
            return self.operands(args, |t, args| t.call_with(callee, args, whole));
        }
        if self.is_known_function(function) {
            let parts = std::iter::once(function).chain(args);
            return self.operands(parts, |t, parts| t.call_with(parts[0], &parts[1..], whole));
        }
        let callee = self.typed_expr(function);
        self.call_computed(callee, args, whole)
    }

    /// Evaluates `callee`, then `args`, and calls the one with the others.
    pub(super) fn call_computed(
        &mut self,
        callee: Expr,
        args: impl IntoIterator<Item = &'p typed::Expr>,
        whole: &typed::Expr,
    ) -> Expr {
        let b = self.b;
        b.bind("callee", callee, |callee| {
            self.operands(args, |t, args| t.call_with(callee, args, whole))
        })
    }

    fn call_with(&mut self, callee: Expr, args: &[Expr], whole: &typed::Expr) -> Expr {
        self.locate(whole.place);
        self.closure(self.b.apply(callee, args))
    }

    /// Whether `source`, after any definitions and effects, ends in a `fun` or the name of one.
    fn is_known_function(&mut self, mut source: &'p typed::Expr) -> bool {
        let mut defined = Vec::new();
        loop {
            match &source.kind {
                ExprKind::Function(..) | ExprKind::Primitive(_) => return true,
                ExprKind::Variable(var, _) => {
                    return defined.contains(var) || self.function(*var).is_some();
                }
                ExprKind::Sequence(steps) if !steps.is_empty() => source = &steps[steps.len() - 1],
                ExprKind::Let(definitions, body) => {
                    for definition in definitions {
                        match definition {
                            Definition::Value(var, value) if value.is_function() => {
                                defined.push(*var)
                            }
                            Definition::Recursive(group) => {
                                defined.extend(group.iter().map(|own| own.0))
                            }
                            _ => {}
                        }
                    }
                    source = body;
                }
                _ => return false,
            }
        }
    }
}
