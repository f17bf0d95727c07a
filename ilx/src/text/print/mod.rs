//! The printer. It also prints a module that the verifier would refuse, with `?` for what is missing.

mod body;
mod lines;
mod types;

use std::borrow::Cow;
use std::fmt;

use super::lex;
use crate::hierarchy::Hierarchy;
use crate::{
    Binder, BodyId, DeclKind, Dispatch, Field, FuncId, FunctionKind, Linkage, Module, Name,
    StaticId, Symbol, TypeId, Variable,
};
pub(crate) use body::mnemonic;
use lines::{WIDTH, fit_list};
use types::TypePrinter;

/// Prints imports, then types, statics and functions, each in the order they were added.
impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut printer = Printer {
            module: self,
            hierarchy: Hierarchy::new(self).ok(),
            types: TypePrinter::for_module(self),
        };
        let mut methods = vec![Vec::new(); self.type_count()];
        let mut imports = Vec::new();
        let mut functions = Vec::new();
        for id in self.function_ids() {
            match self[id].owner().and_then(|owner| methods.get_mut(owner.index())) {
                Some(methods) => methods.push(id),
                None if self[id].kind == FunctionKind::Import => imports.push(id),
                None => functions.push(id),
            }
        }
        let sections: [Vec<String>; 4] = [
            imports.into_iter().map(|id| printer.function(id, "")).collect(),
            self.type_ids().map(|id| printer.type_decl(id, &methods[id.index()])).collect(),
            self.static_ids().map(|id| printer.static_variable(id)).collect(),
            functions.into_iter().map(|id| printer.function(id, "")).collect(),
        ];

        // A blank line parts the sections, and sets off each declaration of several lines.
        let mut wants_gap = None;
        for section in [printer.types.into_abbreviations()].iter().chain(&sections) {
            for (index, declaration) in section.iter().enumerate() {
                let is_long = declaration.contains('\n');
                if wants_gap.is_some_and(|wanted| wanted || is_long || index == 0) {
                    writeln!(f)?;
                }
                writeln!(f, "{declaration}")?;
                wants_gap = Some(is_long);
            }
        }
        Ok(())
    }
}

struct Printer<'m> {
    module: &'m Module,
    hierarchy: Option<Hierarchy>,
    types: TypePrinter<'m>,
}

impl Printer<'_> {
    fn type_decl(&mut self, id: TypeId, methods: &[FuncId]) -> String {
        let decl = &self.module[id];
        match decl.kind {
            DeclKind::Closure(_) => {
                self.types.enter(self.module.context(BodyId::Closure(id)).type_vars)
            }
            _ => self.types.enter(decl.generics.clone()),
        }
        let head = format!("{}{}", quote(&decl.name), self.generics(0, decl.generics.len()));
        let fields = self.fields(&decl.fields);
        let origin = self.origin(id.into(), &decl.origin);
        let base = decl.base().map(|base| format!(" extends {}", self.types.print(base)));
        let base = base.unwrap_or_default() + &origin;
        let identity = if decl.has_identity { "identity " } else { "" };
        let open = if decl.is_open { "open " } else { "" };
        let modifiers = format!("{}{identity}{open}", self.linkage(id.into()));
        let with_fields =
            |keyword, tail| fit_list(&format!("{modifiers}{keyword} {head} ["), &fields, tail);
        match &decl.kind {
            DeclKind::Struct => with_fields("struct", "]") + &origin,
            DeclKind::Union(cases) => {
                let cases = cases.iter().map(|case| match &case.fields[..] {
                    [] => quote(&case.name).into_owned(),
                    fields => format!("{} [{}]", quote(&case.name), self.fields(fields).join(", ")),
                });
                fit_list(
                    &format!("{modifiers}union {head}{origin} {{ "),
                    &cases.collect::<Vec<_>>(),
                    " }",
                )
            }
            DeclKind::Class { is_abstract, .. } => {
                let keyword = if *is_abstract { "abstract class" } else { "class" };
                let bare = fields.is_empty().then(|| format!("{modifiers}{keyword} {head}"));
                self.with_methods(bare.unwrap_or_else(|| with_fields(keyword, "]")), base, methods)
            }
            DeclKind::Object { .. } => {
                self.with_methods(with_fields("closure", "]"), base, methods)
            }
            DeclKind::Closure(closure) => {
                let mut vars = decl.generics.len()..;
                let binders = join(&closure.binders, " ", |binder| match binder {
                    Binder::Type(_) => types::forall(self.types.var(vars.next().unwrap_or(0))),
                    Binder::Value(param) => format!("({})", self.variable(param)),
                });
                let tail = format!("] {binders} : {}{origin}", self.types.print(closure.result));
                self.with_body(with_fields("closure", &tail), BodyId::Closure(id), "")
            }
        }
    }

    fn with_methods(&mut self, head: String, base: String, methods: &[FuncId]) -> String {
        let last_line = head.rsplit('\n').next().map_or(0, str::len);
        let gap = if last_line + base.len() + 2 > WIDTH && !base.is_empty() { "\n   " } else { "" };
        let methods = join(methods, "", |&id| format!("\n{}", self.function(id, "  ")));
        let end = if methods.is_empty() { "" } else { "\n" };
        format!("{head}{gap}{base} {{{methods}{end}}}")
    }

    fn function(&mut self, id: FuncId, indent: &str) -> String {
        let function = &self.module[id];
        let vars = self.module.context(BodyId::Function(id)).type_vars;
        let (first, end) = (vars.len() - function.generics.len(), vars.len());
        self.types.enter(vars);
        let modifier = match function.kind {
            FunctionKind::Import => "import ",
            FunctionKind::Method { dispatch: Dispatch::Virtual, .. } => "virtual ",
            FunctionKind::Method { dispatch: Dispatch::Abstract, .. } => "abstract ",
            FunctionKind::Method { dispatch: Dispatch::Override, .. } => "override ",
            FunctionKind::Method { dispatch: Dispatch::Direct, .. } => "",
            FunctionKind::Plain if function.is_replaceable => "replaceable ",
            FunctionKind::Plain | FunctionKind::Case { .. } => "",
        };
        let linkage = if function.owner().is_some() { "" } else { self.linkage(id.into()) };
        let name = quote(&function.name);
        let generics = self.generics(first, end);
        let params: Vec<_> = function.params.iter().map(|param| self.variable(param)).collect();
        let mut tail = format!("): {}", self.types.print(function.result));
        if let FunctionKind::Case { generic, pattern } = function.kind {
            tail += &format!(" for {}<{}>", self.function_name(generic), self.types.print(pattern));
        }
        // A method without an origin has its owner's.
        let owner = function.owner().and_then(|id| self.module.get_type(id));
        match owner {
            None => tail += &self.origin(id.into(), &function.origin),
            Some(owner) if owner.origin != function.origin => {
                tail += &origin(function.origin.as_ref(), None);
            }
            Some(_) => {}
        }
        let header =
            fit_list(&format!("{indent}{linkage}{modifier}fn {name}{generics}("), &params, &tail);
        self.with_body(header, BodyId::Function(id), indent)
    }

    fn static_variable(&mut self, id: StaticId) -> String {
        self.types.enter(Vec::new());
        let variable = self.variable(&self.module[id]);
        format!("{}static {variable}{}", self.linkage(id.into()), self.origin(id.into(), &None))
    }

    fn linkage(&self, symbol: Symbol) -> &'static str {
        match self.module.linkage(symbol) {
            Linkage::Public => "",
            Linkage::Private => "private ",
            Linkage::Common => "common ",
            Linkage::Extern(_) => "extern ",
        }
    }

    /// The `from` of a declaration that is not a method, and was made from `closure` if from any.
    fn origin(&self, symbol: Symbol, closure: &Option<Name>) -> String {
        let name = match self.module.linkage(symbol) {
            Linkage::Extern(name) => Some(name),
            _ => closure.as_ref(),
        };
        origin(name, Some(self.module.name(symbol)))
    }

    fn generics(&self, first: usize, end: usize) -> String {
        angle_brackets(join(first..end, ", ", |index| quote(self.types.var(index)).into_owned()))
    }

    fn fields(&mut self, fields: &[Field]) -> Vec<String> {
        let print = |field: &Field| {
            let mutable = if field.mutable { "mut " } else { "" };
            format!("{mutable}{}: {}", quote(&field.name), self.types.print(field.ty))
        };
        fields.iter().map(print).collect()
    }

    fn variable(&mut self, variable: &Variable) -> String {
        format!("{}: {}", quote(&variable.name), self.types.print(variable.ty))
    }

    fn function_name(&self, id: FuncId) -> String {
        name_or_gap(self.module.get_function(id).map(|function| &function.name))
    }
}

/// `name`, in backticks if it needs them.
fn quote(name: &str) -> Cow<'_, str> {
    if lex::is_word(name) { name.into() } else { format!("`{}`", name.replace('`', "``")).into() }
}

fn name_or_gap(name: Option<&Name>) -> String {
    name.map_or("?".into(), |name| quote(name).into_owned())
}

/// `from Name`, unless that would only repeat the declaration's `own` name.
fn origin(origin: Option<&Name>, own: Option<&Name>) -> String {
    let origin = origin.filter(|&name| Some(name) != own);
    origin.map(|name| format!(" from {}", quote(name))).unwrap_or_default()
}

fn angle_brackets(list: String) -> String {
    if list.is_empty() { list } else { format!("<{list}>") }
}

fn join<T>(
    items: impl IntoIterator<Item = T>,
    between: &str,
    print: impl FnMut(T) -> String,
) -> String {
    items.into_iter().map(print).collect::<Vec<_>>().join(between)
}
