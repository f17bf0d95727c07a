//! The environment: what each name means, and where in the program the checker is.

mod scope;

use rustc_hash::FxHashMap;

pub use self::scope::{Entry, Meaning, Namespace, ScopeId, Scopes, Snapshot};
use crate::source::{FileId, Place, Result, Sources};
use crate::syntax::{Name, Span, Symbol};
use crate::typed::GroupId;
use crate::types::{Level, Ty};
use crate::{library, limits, project};

pub struct Environment<'a> {
    pub sources: &'a Sources<'a>,
    pub scopes: Scopes<'a>,
    /// The built-in types and the members of `Stdlib`.
    pub root: ScopeId,
    /// The library files that have been read.
    pub loaded: FxHashMap<FileId, ScopeId>,
    pub library_group: GroupId,
    pub context: Context,
    /// See [`limits::EXPANSION`].
    expansion: usize,
}

/// Where the checker is.
#[derive(Clone)]
pub struct Context {
    pub file: FileId,
    pub scope: ScopeId,
    pub level: Level,
    /// The enclosing modules, each followed by a dot.
    pub prefix: Symbol,
    /// How OCaml names the enclosing module when it prints an exception, if it does.
    pub path: Option<Symbol>,
    /// Where library values go once they are used.
    pub group: GroupId,
    /// Whether this is inside an expression, or a module that is only being checked.
    pub is_local: bool,
    /// Whether what is being checked will not run, so that only its types matter.
    pub is_trial: bool,
    /// The level of the enclosing body of a functor, if that is applicative and is being checked.
    pub applicative: Option<Level>,
    /// The outermost place that is being expanded to a copy of other text.
    pub expanding: Option<Place>,
    /// The `'a`s of annotations, which the whole of one item of a structure shares, and their level.
    pub named_variables: Vec<(Symbol, Ty)>,
    pub item_level: Level,
}

impl<'a> Environment<'a> {
    pub fn new(sources: &'a Sources<'a>, library_group: GroupId) -> Self {
        let mut scopes = Scopes::default();
        let root = scopes.add(None);
        let context = Context::top(FileId::MAIN, root, library_group);
        let loaded = FxHashMap::default();
        Environment { sources, scopes, root, loaded, library_group, context, expansion: 0 }
    }

    /// The context at the top of a file.
    pub fn file_context(&mut self, file: FileId) -> Context {
        let scope = self.scopes.add(Some(self.scopes.snapshot(self.root, file)));
        let mut context = Context::top(file, scope, self.library_group);
        if let FileId::Project(file) = file {
            let project = self.sources.project;
            let unit = project.files[file].unit;
            context.path = Some(project.printed_name(unit).into());
            if unit != project::MAIN {
                context.prefix = format!("{}.", project.units[unit].module).into();
            }
        } else if let Some(module) = self.sources.library_module(file) {
            context.prefix = format!("{module}.").into();
            // The one exception of `Runtime` is OCaml's `CamlinternalLazy.Undefined`.
            let is_runtime = module == "Runtime";
            context.path = Some(if is_runtime {
                "CamlinternalLazy".into()
            } else {
                format!("Stdlib.{module}").into()
            });
        }
        context
    }

    pub fn snapshot(&self) -> Snapshot {
        self.scopes.snapshot(self.context.scope, self.context.file)
    }

    /// The present context, moved to a new scope inside `snapshot`.
    pub fn context_in(&mut self, snapshot: Snapshot) -> Context {
        let scope = self.scopes.add(Some(snapshot));
        Context { scope, file: snapshot.file, ..self.context.clone() }
    }

    pub fn in_library(&self) -> bool {
        self.context.file.is_library()
    }

    pub fn bind(&mut self, name: &Symbol, meaning: Meaning<'a>) {
        let is_private = self.in_library() && (name.starts_with('_') || name.ends_with('_'));
        let entry = Entry { name: name.clone(), meaning, is_member: true, is_private };
        self.scopes.push(self.context.scope, entry);
    }

    pub fn qualified(&self, name: &Name) -> Symbol {
        if self.context.prefix.is_empty() {
            return name.text.clone();
        }
        [&*self.context.prefix, &name.text].concat().into()
    }

    pub fn place(&self, span: Span) -> Place {
        Place { file: self.context.file, span }
    }

    pub fn error<T>(&self, span: Span, message: impl Into<String>) -> Result<T> {
        self.place(span).error(message)
    }

    /// Refuses a name that `names` holds twice.
    pub fn distinct<'n>(
        &self,
        noun: &str,
        names: impl IntoIterator<Item = &'n Name>,
    ) -> Result<()> {
        let mut seen = rustc_hash::FxHashSet::default();
        match names.into_iter().find(|name| &*name.text != "_" && !seen.insert(&name.text)) {
            Some(name) => self.error(name.span, format!("{noun} `{}` appears twice", name.text)),
            None => Ok(()),
        }
    }

    /// Bounds the work of making copies, which can double at each level.
    pub fn count_expansion(&mut self) -> Result<()> {
        let Some(place) = self.context.expanding else { return Ok(()) };
        self.expansion += 1;
        if self.expansion > limits::EXPANSION {
            return place.too_many_copies();
        }
        Ok(())
    }

    pub fn entries<'s>(
        &'s self,
        owner: Option<ScopeId>,
        space: Namespace,
        name: &'s Name,
    ) -> impl Iterator<Item = &'s Entry<'a>> {
        let members = owner.map(|owner| self.scopes.members_named(owner, space, &name.text));
        let visible =
            owner.is_none().then(|| self.scopes.visible(self.snapshot(), space, &name.text));
        let all = members.into_iter().flatten().chain(visible.into_iter().flatten());
        all.filter(|entry| self.in_library() || !entry.is_private)
    }

    /// Refuses a name that is not in scope. If a library module in use lacks it, that is the
    /// reason, since the module may have been opened, included or given another name.
    pub fn unbound<T>(&self, space: Namespace, name: &Name) -> Result<T> {
        let text = &*name.text;
        let place = self.place(name.span);
        let modules = self.loaded.keys().filter_map(|&file| self.sources.library_module(file));
        match modules.filter(|module| library::lacks(module, text)).min() {
            Some("Stdlib") if space == Namespace::Module => {
                place.unsupported(&format!("the module {text}"))
            }
            Some(module) => place.unsupported(&format!("{module}.{text}")),
            None => place.error(format!("unbound {} `{text}`", space.noun())),
        }
    }
}

impl Context {
    fn top(file: FileId, scope: ScopeId, group: GroupId) -> Context {
        Context {
            file,
            scope,
            level: 0,
            prefix: "".into(),
            path: Some("Stdlib".into()),
            group,
            is_local: false,
            is_trial: false,
            applicative: None,
            expanding: None,
            named_variables: Vec::new(),
            item_level: 1,
        }
    }
}

/// Lets each part of the checker work in a changed environment, which is then put back.
pub trait Scoped<'a>: Sized {
    fn env(&mut self) -> &mut Environment<'a>;

    fn within<T>(&mut self, context: Context, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.env().context, context);
        let result = check(self);
        self.env().context = outer;
        result
    }

    /// Runs `check`, and then forgets the names that it bound.
    fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.env().snapshot();
        let result = check(self);
        self.env().scopes.restore(before);
        result
    }

    fn deeper<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.env().context.level += 1;
        let result = check(self);
        self.env().context.level -= 1;
        result
    }

    /// Runs `check` with what it declares named as a member of the module `name`.
    fn inside<T>(&mut self, name: &Name, check: impl FnOnce(&mut Self) -> T) -> T {
        let env = self.env();
        let prefix = format!("{}.", env.qualified(name)).into();
        let outer = env.context.path.as_ref().filter(|_| &*name.text != "_");
        let path = outer.map(|path| format!("{path}.{}", name.text).into());
        let context = Context { prefix, path, ..env.context.clone() };
        self.within(context, check)
    }

    /// Runs `check`, counting what it checks as a copy made at `span`.
    fn expand<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> T) -> T {
        let env = self.env();
        let outer = env.context.expanding;
        env.context.expanding = outer.or(Some(env.place(span)));
        let result = check(self);
        self.env().context.expanding = outer;
        result
    }
}
