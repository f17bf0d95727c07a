//! Cuts a module into several at random, which together mean the same.
//!
//! Each part is some declarations and all that they need, less what earlier parts have. Some
//! functions are first declared `replaceable`, with a body that traps, and get their own later.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use ilx::link::{Copier, Definition, Form, Member};
use ilx::{Body, FunctionKind, Instr, Linkage, Module, Scope, Symbol, Verified};

/// The parts of a module, as text.
pub struct Split {
    parts: Vec<Part>,
    /// For each function, how many parts it takes to run it.
    parts_needed: HashMap<String, usize>,
}

struct Part {
    text: String,
    /// Whether the text leaves it to the parser to declare what it uses.
    is_implicit: bool,
}

/// Where each declaration goes. Methods go with their classes.
struct Plan {
    whole: Member,
    /// What each declaration mentions, and the cases that must not come later than it.
    uses: HashMap<Symbol, Vec<Symbol>>,
    declared_in: HashMap<Symbol, usize>,
    /// Later than the declaration for a function that is replaced.
    defined_in: HashMap<Symbol, usize>,
}

impl Split {
    /// The same module always splits in the same way. `entries` stay public.
    pub fn new(module: &Verified, entries: &[&str]) -> Split {
        let text = module.to_string();
        let mut rng = Rng::with_seed(
            text.bytes().fold(0, |it: u64, byte| it.wrapping_mul(31).wrapping_add(byte.into())),
        );
        let plan = Plan::new(module, &mut rng);
        let count = plan.defined_in.values().max().map_or(1, |last| last + 1);

        let mut shared: HashSet<Symbol> = HashSet::new();
        for index in 0..count {
            shared.extend(plan.copy(index).1.into_iter().map(|(original, _)| original));
        }
        shared.extend(
            entries.iter().filter_map(|name| module.function_named(name)).map(Symbol::from),
        );
        let parts = (0..count).map(|index| plan.part(index, &shared, &mut rng)).collect();
        let needed = |name: &&str| {
            let all = plan.closure([module.function_named(name)?.into()]);
            Some((name.to_string(), all.iter().map(|it| plan.defined_in[it] + 1).max()?))
        };
        Split { parts, parts_needed: entries.iter().filter_map(needed).collect() }
    }

    /// How many parts there are.
    pub fn count(&self) -> usize {
        self.parts.len()
    }

    /// How many parts must have been added before the entry `name` is called.
    pub fn parts_needed(&self, name: &str) -> usize {
        self.parts_needed.get(name).copied().unwrap_or(self.count())
    }

    /// One part, given the scope that those before it make.
    pub fn part(&self, index: usize, scope: &Scope) -> Verified {
        let Part { text, is_implicit } = &self.parts[index];
        let name = format!("part{index}.ilx");
        let module = if *is_implicit { scope.parse(&name, text) } else { ilx::parse(&name, text) };
        module.and_then(Module::verify).unwrap_or_else(|error| panic!("{}", error.render(text)))
    }

    /// All the parts.
    pub fn modules(&self) -> Vec<Verified> {
        let mut scope = Scope::new();
        let add = |index| {
            let part = self.part(index, &scope);
            scope.add(&part).unwrap_or_else(|error| panic!("{error}"));
            part
        };
        (0..self.count()).map(add).collect()
    }
}

impl Plan {
    fn new(module: &Verified, rng: &mut Rng) -> Plan {
        let whole = Scope::new().bind(module, None, true).expect("it is complete");
        let definitions = whole.definitions(Form::Written).filter(|it| !is_method(it));
        let mut order: Vec<Symbol> = definitions.map(|it| it.symbol).collect();
        let uses = order.iter().map(|&symbol| (symbol, uses(&whole.at(symbol)))).collect();
        let (declared_in, defined_in) = Default::default();
        let mut plan = Plan { whole, uses, declared_in, defined_in };

        rng.shuffle(&mut order);
        let size = rng.usize(1..=order.len() / 2 + 1);
        let mut waiting = Vec::new();
        for index in 0.. {
            order.retain(|symbol| !plan.declared_in.contains_key(symbol));
            let mut pending = order.split_off(order.len().saturating_sub(rng.usize(1..=size)));
            pending.append(&mut waiting);
            if pending.is_empty() {
                break;
            }
            let redefined: HashSet<Symbol> = pending.iter().copied().collect();
            while let Some(symbol) = pending.pop() {
                let is_new = !plan.declared_in.contains_key(&symbol);
                if is_new && can_replace(module, symbol) && rng.u32(..6) == 0 {
                    plan.declared_in.insert(symbol, index);
                    waiting.push(symbol);
                    pending.extend(heading_uses(&plan.whole.at(symbol)));
                } else if is_new
                    || redefined.contains(&symbol)
                        && plan.declared_in[&symbol] < index
                        && !plan.defined_in.contains_key(&symbol)
                {
                    plan.declared_in.entry(symbol).or_insert(index);
                    plan.defined_in.insert(symbol, index);
                    pending.extend(&plan.uses[&symbol]);
                }
            }
        }
        plan
    }

    fn closure(&self, roots: impl IntoIterator<Item = Symbol>) -> HashSet<Symbol> {
        let mut pending: Vec<Symbol> = roots.into_iter().collect();
        let mut found = HashSet::new();
        while let Some(symbol) = pending.pop() {
            if found.insert(symbol) {
                pending.extend(&self.uses[&symbol]);
            }
        }
        found
    }

    /// The declarations that a part has, in the order of the whole.
    fn own(&self, index: usize) -> impl Iterator<Item = Definition> {
        let places = [&self.declared_in, &self.defined_in];
        let is_here =
            move |it: &Definition| places.iter().any(|at| at.get(&it.symbol) == Some(&index));
        self.whole.definitions(Form::Written).filter(is_here)
    }

    /// A part before its linkage is set, and each earlier declaration in it, with its copy.
    fn copy(&self, index: usize) -> (Module, Vec<(Symbol, Symbol)>, Copier) {
        let mut module = Module::new();
        let mut copier = Copier::new(Form::Written);
        for definition in self.own(index) {
            if self.defined_in[&definition.symbol] == index {
                copy_with_bodies(&mut copier, &mut module, &definition);
            } else {
                let id = copier.declare(&mut module, definition).as_function().expect("a function");
                let mut body = Body::default();
                body.push(Instr::Trap);
                module[id].body = Some(body);
                module[id].is_replaceable = true;
            }
        }
        let own: HashSet<Symbol> = self.own(index).map(|it| it.symbol).collect();
        let copies = (0..copier.count()).map(|index| copier.nth(index));
        let earlier = copies.filter(|(it, _)| !is_method(it) && !own.contains(&it.symbol));
        let earlier = earlier.map(|(it, copy)| (it.symbol, copy)).collect();
        (module, earlier, copier)
    }

    /// `shared` has the declarations that some other part, or the host, uses.
    fn part(&self, index: usize, shared: &HashSet<Symbol>, rng: &mut Rng) -> Part {
        let (mut module, earlier, copier) = self.copy(index);
        for (_, copy) in earlier {
            module.set_linkage(copy, Linkage::Extern(module.name(copy).clone()));
            if let Symbol::Function(id) = copy {
                module[id].kind = FunctionKind::Plain;
            }
        }
        for (original, copy) in (0..copier.count()).map(|index| copier.nth(index)) {
            if let Symbol::Type(id) = copy {
                module[id].is_open = original.is_extended(Form::Written);
            }
        }
        for definition in self.own(index) {
            let symbol = definition.symbol;
            let is_import = definition
                .function(Form::Written)
                .is_some_and(|it| it.kind == FunctionKind::Import);
            let is_replaced = self.declared_in[&symbol] != self.defined_in[&symbol];
            if !is_import && !is_replaced && !shared.contains(&symbol) && rng.bool() {
                module.set_linkage(copier.find(&definition).expect("it is here"), Linkage::Private);
            }
        }
        let is_implicit = rng.bool();
        let text = module.to_string();
        Part { text: if is_implicit { without_externs(&text) } else { text }, is_implicit }
    }
}

fn is_method(definition: &Definition) -> bool {
    definition.function(Form::Written).is_some_and(|it| it.owner().is_some())
}

fn can_replace(module: &Module, symbol: Symbol) -> bool {
    let function = symbol.as_function().map(|id| &module[id]);
    function.is_some_and(|it| it.kind == FunctionKind::Plain && it.generics.is_empty())
}

fn copy_with_bodies(copier: &mut Copier, module: &mut Module, definition: &Definition) {
    let methods = definition.methods(Form::Written).iter().map(|&id| definition.member.at(id));
    for definition in methods.chain([definition.clone()]) {
        let copy = copier.declare(module, definition.clone());
        copier.copy_body(module, &definition, copy);
    }
}

/// What a copier has met, but for methods.
fn met(copier: &Copier) -> Vec<Symbol> {
    let all = (0..copier.count()).map(|index| copier.nth(index).0);
    all.filter(|it| !is_method(it)).map(|it| it.symbol).collect()
}

fn heading_uses(definition: &Definition) -> Vec<Symbol> {
    let mut copier = Copier::new(Form::Written);
    copier.declare(&mut Module::new(), definition.clone());
    met(&copier)
}

/// A case must be with its type if that is declared, and otherwise with its generic function.
fn uses(definition: &Definition) -> Vec<Symbol> {
    let mut copier = Copier::new(Form::Written);
    copy_with_bodies(&mut copier, &mut Module::new(), definition);
    let whole = definition.member.module(Form::Written);
    let goes_here = |&id: &ilx::FuncId| {
        let FunctionKind::Case { pattern, .. } = whole[id].kind else { return false };
        let is_declared =
            whole.types.as_named(pattern).is_some_and(|it| !whole.is_prelude_type(it.0));
        is_declared == definition.symbol.as_type().is_some()
    };
    let cases = definition.cases(Form::Written).iter().copied().filter(goes_here);
    met(&copier).into_iter().chain(cases.map(Symbol::from)).collect()
}

/// The printer starts each declaration at the margin, and only its closing bracket is there too.
fn without_externs(text: &str) -> String {
    let mut is_extern = false;
    let keep = |line: &&str| {
        if line.starts_with(|c: char| c.is_ascii_alphabetic()) {
            is_extern = line.starts_with("extern ");
        }
        !is_extern
    };
    text.split_inclusive('\n').filter(keep).collect()
}
