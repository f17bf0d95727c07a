//! What the name of a value stands for. A library value is checked when it is first used.

use std::rc::Rc;

use super::Checker;
use super::env::{Context, Meaning, Namespace, ScopeId, Scoped, Snapshot};
use super::modules::Module;
use crate::library;
use crate::source::{Place, Result};
use crate::syntax::{self, Name, Path, PatternKind, Span, Symbol};
use crate::table::Id;
use crate::typed::{Expr, ExprKind, Primitive, VarId};
use crate::types::{Builtin, GENERIC, Node, Scheme, Ty};

pub type ValueId<'a> = Id<Value<'a>>;

pub struct Value<'a> {
    pub name: Symbol,
    pub place: Place,
    state: State<'a>,
}

#[derive(Clone)]
enum State<'a> {
    Unchecked(Rc<Unchecked<'a>>),
    Checking,
    /// A library value under a `val`, against which it is checked when it is first used.
    Ascribed {
        actual: ValueId<'a>,
        specified: ValueId<'a>,
    },
    Checked(Scheme, Target),
}

/// An item of the library, with all that is needed to check it later.
struct Unchecked<'a> {
    item: &'a syntax::Item,
    environment: Snapshot,
    context: Context,
    values: Vec<ValueId<'a>>,
}

/// What a use of a value becomes.
#[derive(Clone)]
pub enum Target {
    /// With its type arguments, in terms of the value's own parameters. A signature or an alias can
    /// give a variable a less general type than it has.
    Variable(VarId, Rc<[Ty]>),
    Primitive(Primitive),
    /// A `val` with nothing behind it: of an `.mli` file alone, or of a functor's parameter in a trial.
    Specified,
}

impl<'a> Checker<'a> {
    pub(super) fn add_value(&mut self, name: &Name, scheme: Scheme, target: Target) -> ValueId<'a> {
        let place = self.place(name.span);
        let state = State::Checked(scheme, target);
        self.values.add(Value { name: name.text.clone(), place, state })
    }

    pub(super) fn bind_value(&mut self, name: &Name, scheme: Scheme, target: Target) {
        let value = self.add_value(name, scheme, target);
        self.env.bind(&name.text, Meaning::Value(value));
    }

    pub(super) fn bind_variable(&mut self, name: &Name, var: VarId) {
        let scheme = self.program.variables[var].scheme.clone();
        let target = Target::Variable(var, scheme.params.clone());
        self.bind_value(name, scheme, target);
    }

    /// `actual` at the type of the `val` that is `specified`, without checking either.
    pub(super) fn defer_match(
        &mut self,
        actual: ValueId<'a>,
        specified: ValueId<'a>,
    ) -> ValueId<'a> {
        let Value { ref name, place, .. } = self.values[specified];
        self.values.add(Value {
            name: name.clone(),
            place,
            state: State::Ascribed { actual, specified },
        })
    }

    /// Binds the names of a library `let` or `external` without checking it.
    pub(super) fn defer(&mut self, item: &'a syntax::Item) {
        let names: Vec<&Name> = match &item.kind {
            syntax::ItemKind::Outline(outline) => outline.names.iter().collect(),
            syntax::ItemKind::External { name, .. } => vec![name],
            syntax::ItemKind::Let(group) => (group.bindings.iter())
                .filter_map(|binding| match &binding.pattern.kind {
                    PatternKind::Variable(name) => Some(name),
                    _ => None,
                })
                .collect(),
            _ => Vec::new(),
        };
        let first = self.values.next_id().index();
        let values = (first..first + names.len()).map(Id::new).collect();
        let environment = self.env.snapshot();
        let context = self.env.context.clone();
        let unchecked = Rc::new(Unchecked { item, environment, context, values });
        for name in names {
            let place = self.place(name.span);
            let state = State::Unchecked(unchecked.clone());
            let value = self.values.add(Value { name: name.text.clone(), place, state });
            self.env.bind(&name.text, Meaning::Value(value));
        }
    }

    pub(super) fn force(&mut self, value: ValueId<'a>) -> Result<(Scheme, Target)> {
        let unchecked = match self.values[value].state.clone() {
            State::Checked(scheme, target) => return Ok((scheme, target)),
            State::Checking => return self.values[value].place.error("this value needs itself"),
            State::Unchecked(unchecked) => unchecked,
            State::Ascribed { actual, specified } => {
                let place = self.values[value].place;
                let matched = self.modules().match_value(actual, specified, place)?;
                self.values[value].state = self.values[matched].state.clone();
                return self.force(value);
            }
        };
        for &value in &unchecked.values {
            self.values[value].state = State::Checking;
        }
        let scope = self.env.scopes.add(Some(unchecked.environment));
        let mut definitions = Vec::new();
        self.within(Context { scope, ..unchecked.context.clone() }, |checker| {
            checker.modules().item(unchecked.item, &mut definitions)
        })?;
        self.program.groups[unchecked.context.group].append(&mut definitions);
        for (&value, entry) in unchecked.values.iter().zip(self.env.scopes.members(scope)) {
            if let Meaning::Value(checked) = entry.meaning {
                self.values[value].state = self.values[checked].state.clone();
            }
        }
        for [module, name, owner, ending] in library::ENDINGS {
            if self.is_library_value(value, module, name) {
                self.require(owner, ending)?;
            }
        }
        self.force(value)
    }

    pub(super) fn lookup_value(&mut self, path: &Path) -> Result<ValueId<'a>> {
        let Meaning::Value(value) = self.lookup(Namespace::Value, path)? else {
            unreachable!("only values are in their namespace")
        };
        if let Some(module) = self.env.sources.library_module(self.values[value].place.file)
            && !self.env.in_library()
            && library::links_printexc(module, &path.name.text)
        {
            self.require("Stdlib", "_uncaught_by_printexc")?;
            if module == "Effect" && &*path.name.text != "perform" {
                self.require("Effect", "_link")?;
            }
        }
        Ok(value)
    }

    pub(super) fn is_library_value(&self, value: ValueId<'a>, module: &str, name: &str) -> bool {
        let Value { name: own, place, .. } = &self.values[value];
        &**own == name && self.env.sources.library_module(place.file) == Some(module)
    }

    /// A use of `value`, at fresh type arguments.
    pub(super) fn use_value(&mut self, value: ValueId<'a>, span: Span) -> Result<Expr> {
        let (Scheme { params, body }, target) = self.force(value)?;
        let fresh =
            if params.is_empty() { params.clone() } else { self.unifier().instantiate(&params) };
        let ty = self.program.types.substitute(body, &params, &fresh);
        let is_trial = self.env.context.is_trial;
        if let (Some(mentions), &Target::Variable(var, _)) = (&mut self.tables.mentions, &target) {
            mentions.push(var);
        }
        let kind = match target {
            Target::Variable(var, args) if args.is_empty() => ExprKind::Variable(var, args),
            Target::Variable(var, args) => {
                let args = self.program.types.substitute_all(&args, &params, &fresh);
                if !is_trial {
                    self.program.variables[var].instances.push(args.clone());
                }
                ExprKind::Variable(var, args)
            }
            Target::Primitive(primitive) if &*primitive.name == "%force" => {
                self.require("Runtime", "force")?;
                return self.use_library("Runtime", "force", span);
            }
            Target::Primitive(primitive) if is_trial => ExprKind::Primitive(primitive),
            Target::Primitive(primitive) => {
                self.program.compares_physically |=
                    matches!(&*primitive.name, "%same" | "%notsame" | "%new_weak");
                self.program.records_backtraces |= &*primitive.name == "%backtraces";
                let support = crate::translate::support_for(&primitive.name);
                self.wanted.extend(support.iter().map(|&name| (name, ty)));
                ExprKind::Primitive(primitive)
            }
            Target::Specified if is_trial || self.env.context.level == GENERIC => {
                ExprKind::AssertFailure
            }
            Target::Specified => {
                let name = &self.values[value].name;
                return self
                    .error(span, format!("`{name}` is in an .mli file that has no .ml file"));
            }
        };
        Ok(self.expr(kind, ty, span))
    }

    /// A use of a library value, whatever the program has called by its name.
    pub(super) fn use_library(&mut self, module: &str, name: &str, span: Span) -> Result<Expr> {
        let file = self.env.sources.library(module).expect("the compiler names its own library");
        let scope = self.load(file)?;
        match self.env.scopes.member(scope, Namespace::Value, &name.into()) {
            Some(Meaning::Value(value)) => self.use_value(value, span),
            _ => self.error(span, format!("the library lacks `{module}.{name}`")),
        }
    }

    /// Requires what the primitives need, now that the types of their operands are known.
    pub(super) fn require_wanted(&mut self) -> Result<()> {
        while let Some((name, primitive)) = self.wanted.pop() {
            let Node::Arrow(_, operand, _) = *self.program.types.node(primitive) else { continue };
            let operand = self.known_decl(operand).and_then(Builtin::of);
            let is_scalar = matches!(operand, Some(Builtin::Int | Builtin::Float | Builtin::Char));
            if !is_scalar || name.starts_with("hash") {
                self.require("Runtime", name)?;
            }
        }
        Ok(())
    }

    /// Makes a library function available to translation.
    pub(super) fn require(&mut self, module: &str, name: &'static str) -> Result<()> {
        if !self.program.support.contains_key(name) {
            let ExprKind::Variable(var, _) = self.use_library(module, name, Span::default())?.kind
            else {
                unreachable!("`{name}` is defined by `let`")
            };
            self.program.support.insert(name, var);
        }
        Ok(())
    }

    /// Refuses a member of the program whose type no use has settled, as `ocamlopt` does.
    pub(super) fn refuse_weak_types(&mut self, structure: ScopeId) -> Result<()> {
        let mut seen = rustc_hash::FxHashSet::default();
        for entry in self.env.scopes.members(structure).into_iter().rev() {
            match entry.meaning {
                _ if !seen.insert((entry.meaning.namespace(), entry.name.clone())) => {}
                Meaning::Value(value) => {
                    let Value { state: State::Checked(scheme, _), place, .. } = &self.values[value]
                    else {
                        continue;
                    };
                    let types = &self.program.types;
                    let is_weak = |&var: &Ty| types.is_weak(var);
                    if !place.file.is_library()
                        && types.variables(&[scheme.body]).iter().any(is_weak)
                    {
                        return place.error(format!(
                            "the type of `{}`, `{}`, has variables that cannot be generalised, \
                             and no use settles them",
                            entry.name,
                            self.show(scheme.body),
                        ));
                    }
                }
                Meaning::Module(Module::Structure(inner))
                    if seen.insert((Namespace::Module, format!("{inner:?}").into())) =>
                {
                    self.refuse_weak_types(inner)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
