//! `__LOC__` and its kin, which stand for where they are written.

use super::Checker;
use crate::source::{FileId, Result};
use crate::syntax::{self, Constant, ExprKind as Source, Path, Span, Symbol};
use crate::typed::{Expr, ExprKind};
use crate::types::Node;

/// What `__FUNCTION__` calls a function without a name.
const ANONYMOUS: &str = "(fun)";

/// `LOC` for `__LOC__` or `Stdlib.__LOC__`.
fn stem(path: &Path) -> Option<&str> {
    let stem = path.name.text.strip_prefix("__")?.strip_suffix("__")?;
    path.modules.iter().all(|module| &*module.text == "Stdlib").then_some(stem)
}

impl<'a> Checker<'a> {
    /// The value of `path` at `span`, if it is one of these.
    pub(super) fn location(&mut self, path: &Path, span: Span) -> Option<Expr> {
        self.location_named(stem(path)?, span)
    }

    /// `__LOC_OF__ argument` or its like, if `path` is one.
    pub(super) fn located(
        &mut self,
        path: &Path,
        argument: &'a syntax::Expr,
        span: Span,
    ) -> Result<Option<Expr>> {
        let stem = stem(path).and_then(|stem| stem.strip_suffix("_OF"));
        let Some(location) = stem.and_then(|stem| self.location_named(stem, span)) else {
            return Ok(None);
        };
        let argument = self.infer(argument)?;
        Ok(Some(self.tuple(vec![location, argument], span)))
    }

    fn location_named(&mut self, stem: &str, span: Span) -> Option<Expr> {
        let sources = self.env.sources;
        let place = self.place(span);
        let (file, line) = sources.origin(place);
        let start = sources.byte_column(place) as u32;
        let end = start + span.end - span.start;
        let int = |checker: &mut Self, n: u32| checker.constant(Constant::Int(n.into()), span);
        let unit = match place.file {
            FileId::Project(id) => sources.project.printed_name(sources.project.files[id].unit),
            _ => String::new(),
        };
        let text = match stem {
            "LINE" => return Some(int(self, line)),
            "POS" => {
                let mut parts = vec![self.string(file.as_bytes(), span)];
                parts.extend([line, start, end].map(|n| int(self, n)));
                return Some(self.tuple(parts, span));
            }
            "FILE" => file.to_string(),
            "LOC" => format!("File {:?}, line {line}, characters {start}-{end}", &**file),
            "MODULE" => unit.replace('.', "__"),
            "FUNCTION" => {
                let module = self.env.context.path.as_deref().unwrap_or(&unit);
                let names = self.enclosing.iter().map(|(name, _)| &**name);
                Vec::from_iter([module].into_iter().chain(names)).join(".")
            }
            _ => return None,
        };
        Some(self.string(text.as_bytes(), span))
    }

    fn tuple(&mut self, parts: Vec<Expr>, span: Span) -> Expr {
        let ty = self.program.types.add(Node::Tuple(parts.iter().map(|part| part.ty).collect()));
        self.expr(ExprKind::Product(parts), ty, span)
    }

    /// Runs `check` on `value`, which `__FUNCTION__` calls `name`.
    pub(super) fn enclosed<T>(
        &mut self,
        name: Option<Symbol>,
        value: &syntax::Expr,
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.enclosing.len();
        self.enclosing.extend(name.map(|name| (name, value.span)));
        let result = check(self);
        self.enclosing.truncate(outer);
        result
    }

    /// The name of a function that is no binding's value, unless it continues the one around it.
    pub(super) fn anonymous(&self, function: &syntax::Expr) -> Option<Symbol> {
        let continues = |(name, span): &(Symbol, Span)| {
            &**name == ANONYMOUS
                || span.start == function.span.start
                || matches!(function.kind, Source::Cases(..)) && span.end == function.span.end
        };
        (!self.enclosing.last().is_some_and(continues)).then(|| ANONYMOUS.into())
    }
}
