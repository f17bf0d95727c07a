//! Applications, and the matching of labelled arguments to parameters.

use super::Checker;
use super::unifier::Subject;
use super::value::ValueId;
use crate::limits::with_stack;
use crate::source::Result;
use crate::syntax::{self, ExprKind as Source, Label, Span};
use crate::typed::{Definition, Expr, ExprKind, Tag, VarId};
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
    Omitted,
}

/// What is done with a parameter, and its label and type.
type Parameter<'a> = (Supply<'a>, Label, Ty);

/// The argument for one parameter, once it is checked.
struct Argument {
    value: Expr,
    is_optional: bool,
    /// If it is left for a later application, its label and the variable that `value` reads.
    omitted: Option<(Label, VarId)>,
}

/// Whether an expression's type is found without regard to what is expected of it.
fn is_inferred(source: &syntax::Expr) -> bool {
    match &source.kind {
        Source::Variable(_)
        | Source::Apply(..)
        | Source::Field(..)
        | Source::Constraint(..)
        | Source::Coerce(..) => true,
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
            if let [(Label::None, argument)] = *args
                && let Some(located) = self.located(path, argument, span)?
            {
                return Ok(located);
            }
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
            if let Some(copy) = self.blit_from_string(value, args, span)? {
                return Ok(copy);
            }
            if let Some(printed) = self.formats(span).direct_printf(value, args)? {
                return Ok(printed);
            }
        }
        let source = function;
        let function = self.infer(source)?;
        self.note_unmarked_use(source, &function);
        let (supplies, result) = self.match_arguments(&function, args)?;
        let mut arguments = Vec::new();
        for (supply, label, ty) in supplies {
            let is_optional = matches!(label, Label::Optional(_));
            let mut omitted = None;
            let value = match supply {
                Supply::Given(source) => self.argument(source, ty)?,
                Supply::Wrapped(source) => {
                    let option = Builtin::Option.decl();
                    let inner =
                        self.unifier().expect_named(Subject::Expression, span, option, ty)?[0];
                    let value = self.argument(source, inner)?;
                    self.expr(ExprKind::Construct(Tag::SOME, vec![value]), ty, source.span)
                }
                Supply::Default => self.expr(ExprKind::Construct(Tag::NONE, Vec::new()), ty, span),
                Supply::Omitted => {
                    let var = self.variable("omitted", ty);
                    omitted = Some((label, var));
                    self.use_variable(var, span)
                }
            };
            arguments.push(Argument { value, is_optional, omitted });
        }
        Ok(self.apply_in_stages(function, arguments, result, span))
    }

    /// `ocamlopt` sees a `[@tail_mod_cons]` through the variable that it binds. It does not through
    /// a module, or from a later item of the file, which reaches the function as a field too.
    fn note_unmarked_use(&mut self, source: &syntax::Expr, function: &Expr) {
        if let (Source::Variable(path), ExprKind::Variable(var, _)) = (&source.kind, &function.kind)
            && let Some(marked) = self.program.tail_mod_cons.iter().find(|own| own.var == *var)
        {
            let name = &self.program.variables[*var].name;
            let is_own_name =
                path.modules.is_empty() && name.rsplit('.').next() == Some(&path.name.text);
            if marked.is_global || !is_own_name {
                self.program.unmarked_uses.insert((function.place.file, function.place.span));
            }
        }
    }

    /// `Bytes.unsafe_blit (Bytes.unsafe_of_string s) ..`, without the copy of all of `s` that would
    /// make taking many slices of one string quadratic.
    fn blit_from_string(
        &mut self,
        function: ValueId<'a>,
        args: &[Given<'a>],
        span: Span,
    ) -> Result<Option<Expr>> {
        if self.is_library_value(function, "Bytes", "unsafe_blit")
            && args.len() == 5
            && args.iter().all(|(label, _)| **label == Label::None)
            && let Source::Apply(conversion, operands) = &args[0].1.kind
            && let [syntax::Argument { label: Label::None, value: string }] = &operands[..]
            && let Source::Variable(path) = &conversion.kind
            && let conversion = self.lookup_value(path)?
            && self.is_library_value(conversion, "Bytes", "unsafe_of_string")
        {
            let sources = std::iter::once(string).chain(args[1..].iter().map(|&(_, arg)| arg));
            let values = sources.map(|source| self.infer(source)).collect::<Result<_>>()?;
            return self.call_library("Bytes", "unsafe_blit_string", values, span).map(Some);
        }
        Ok(None)
    }

    /// An application of type `result`, as a function of the arguments that it omits.
    ///
    /// What is given is evaluated now. The function is applied to each run of arguments as soon as
    /// all those before it have come, unless they are all optional, since it may have effects there.
    fn apply_in_stages(
        &mut self,
        function: Expr,
        mut arguments: Vec<Argument>,
        result: Ty,
        span: Span,
    ) -> Expr {
        let values =
            |arguments: Vec<Argument>| arguments.into_iter().map(|own| own.value).collect();
        let mut omissions = arguments.iter_mut().map(|own| own.omitted.take()).enumerate();
        let Some((first, (label, var))) = omissions.find_map(|(i, own)| Some((i, own?))) else {
            return self.apply(function, values(arguments), result, span);
        };
        let all_optional = arguments[..first].iter().all(|own| own.is_optional);
        let mut later = arguments.split_off(if all_optional { 0 } else { first });
        let types = &mut self.program.types;
        let rest = later.iter().rev().fold(result, |ty, own| types.arrow(own.value.ty, ty));
        let function = self.apply(function, values(arguments), rest, span);
        let mut definitions = Vec::new();
        let function = self.save_unless_variable(function, &mut definitions);
        for Argument { value, .. } in &mut later {
            *value = self.save_unless_variable(value.take(), &mut definitions);
        }
        definitions.reverse();
        let body = with_stack(|| self.apply_in_stages(function, later, result, span));
        let param = self.program.variables[var].scheme.body;
        let ty = self.program.types.add(Node::Arrow(label, param, body.ty));
        let kind = match body.kind {
            ExprKind::Function(more, inner) => {
                ExprKind::Function([vec![var], more].concat(), inner)
            }
            _ => ExprKind::Function(vec![var], Box::new(body)),
        };
        self.with_definitions(definitions, self.expr(kind, ty, span))
    }

    /// `( and* ) left right`, which evaluates `left` first.
    pub(super) fn combine(&mut self, parts: &'a [syntax::Expr; 3], span: Span) -> Result<Expr> {
        let function = self.infer(&parts[0])?;
        let mut ty = function.ty;
        let mut definitions = Vec::new();
        let mut args = Vec::new();
        for source in &parts[1..] {
            let param;
            (param, ty) = self.unifier().expect_arrow(&Label::None, parts[0].span, ty)?;
            let value = self.check(source, param)?;
            args.push(self.save(value, &mut definitions));
        }
        Ok(self.with_definitions(definitions, self.apply(function, args, ty, span)))
    }

    fn save_unless_variable(&mut self, value: Expr, definitions: &mut Vec<Definition>) -> Expr {
        match value.kind {
            ExprKind::Variable(..) => value,
            _ => self.save(value, definitions),
        }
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
    ) -> Result<(Vec<Parameter<'a>>, Ty)> {
        let by_position = self.omits_labels(function.ty, args);
        let mut remaining = args.to_vec();
        let mut supplies = Vec::new();
        let mut ty = function.ty;
        while let Some(&(next_label, next)) = remaining.first() {
            let (label, param, result) = match self.program.types.head(ty) {
                Node::Arrow(label, param, result) => (label, param, result),
                Node::Unknown(_) => {
                    let (param, result) =
                        self.unifier().expect_arrow(next_label, function.place.span, ty)?;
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
                None => Supply::Omitted,
            };
            supplies.push((supply, label, param));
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
        let function = self.infer(source)?;
        let mut defaults = Vec::new();
        let mut ty = function.ty;
        while let Node::Arrow(Label::Optional(_), param, result) = self.program.types.head(ty) {
            defaults.push(self.expr(
                ExprKind::Construct(Tag::NONE, Vec::new()),
                param,
                source.span,
            ));
            ty = result;
        }
        self.unifier().unify(Subject::Expression, source.span, ty, expected)?;
        if defaults.is_empty() {
            return Ok(function);
        }
        // The defaults are given anew at each call.
        let mut definitions = Vec::new();
        let function = self.save_unless_variable(function, &mut definitions);
        let (param, result) = self.unifier().expect_arrow(&Label::None, source.span, ty)?;
        let var = self.variable("argument", param);
        defaults.push(self.use_variable(var, source.span));
        let call = self.apply(function, defaults, result, source.span);
        let function = self.lambda(vec![var], call);
        Ok(self.with_definitions(definitions, function))
    }
}
