//! Surrounds each run of a pass: decides whether it may run, times it, and then tidies, verifies
//! and lists its result.
//!
//! Changes are numbered in the order in which their passes *start*. So the first `n` are the same
//! whatever the limit is, and halving the limit finds the change that breaks a program.

mod recheck;

use std::fmt::Write;
use std::time::{Duration, Instant};

use cranelift_entity::EntityRef;
use ilx::{FunctionKind, Name};
use rustc_hash::FxHashMap;

pub use self::recheck::lower_assertions;
use crate::catalog::{Catalog, Instance};
use crate::functions::Functions;
use crate::options::Diagnostics;
use crate::pass::Pass;
use crate::ssa::{Callee, Func, Function, Listing, Symbols, tidy, verify};

/// What one pass has done.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PassStats {
    /// The time that it took, less that of the passes that it set off.
    pub time: Duration,
    /// How often it changed a function.
    pub changes: usize,
}

/// What the optimiser has done to a program.
#[derive(Clone, Debug, Default)]
pub struct PassReport {
    passes: [PassStats; Pass::ALL.len()],
    changes: usize,
    last_change: Option<(Pass, Name)>,
    /// For [`Diagnostics::list_after`].
    #[doc(hidden)]
    pub listings: String,
}

impl PassReport {
    /// What `pass` has done.
    pub fn of(&self, pass: Pass) -> PassStats {
        self.passes[pass as usize]
    }

    /// How many changes the optional passes have made, as a limit on them counts.
    pub fn changes(&self) -> usize {
        self.changes
    }

    /// The pass that made the last of those, and the function that it changed.
    pub fn last_change(&self) -> Option<(Pass, &str)> {
        self.last_change.as_ref().map(|(pass, function)| (*pass, &**function))
    }
}

/// A pass that has started and not yet ended.
struct Running {
    pass: Pass,
    /// The number that its change will have.
    number: usize,
    is_listed: bool,
}

/// A function that a pass has changed, with the tables that it refers to.
pub struct Changed<'a> {
    pub catalog: &'a mut Catalog,
    pub functions: &'a Functions,
    pub id: Func,
    pub func: &'a mut Function,
}

pub struct Runner<'a> {
    diagnostics: &'a Diagnostics,
    report: &'a mut PassReport,
    /// Passes nest, because a callee is optimised when its caller first needs it.
    running: Vec<Running>,
    /// Those, and the passes that run from within them. The last has been running since `since`.
    timed: Vec<Pass>,
    since: Instant,
    symbols: Symbols,
}

impl<'a> Runner<'a> {
    pub fn new(diagnostics: &'a Diagnostics, report: &'a mut PassReport) -> Runner<'a> {
        let since = Instant::now();
        Runner {
            diagnostics,
            report,
            running: Vec::new(),
            timed: Vec::new(),
            since,
            symbols: Symbols::default(),
        }
    }

    pub fn rechecks(&self) -> bool {
        self.diagnostics.recheck
    }

    fn permits(&self, pass: Pass) -> bool {
        let Diagnostics { skipped, max_changes, .. } = self.diagnostics;
        let is_spent = max_changes.is_some_and(|most| self.report.changes >= most);
        !pass.is_optional() || !(is_spent || skipped.contains(&pass))
    }

    /// Asks leave for one change to `function` that `pass` makes from within another pass, as the
    /// inliner does from within the simplifier. If it is given, the change must be made.
    pub fn allows(&mut self, pass: Pass, function: &Name) -> bool {
        if !self.permits(pass) {
            return false;
        }
        self.report.changes += 1;
        self.record(pass, self.report.changes, function);
        if let Some(host) = self.running.last_mut() {
            host.is_listed |= self.diagnostics.list_after == Some(pass);
        }
        true
    }

    fn record(&mut self, pass: Pass, number: usize, function: &Name) {
        self.report.passes[pass as usize].changes += 1;
        if pass.is_optional() && number == self.report.changes {
            self.report.last_change = Some((pass, function.clone()));
        }
    }

    /// Tells whether `pass` may run. If so, one of the `end` methods must follow.
    #[must_use]
    pub fn start(&mut self, pass: Pass) -> bool {
        if !self.permits(pass) {
            return false;
        }
        self.start_timing(pass);
        self.report.changes += usize::from(pass.is_optional());
        let is_listed = self.diagnostics.list_after == Some(pass);
        self.running.push(Running { pass, number: self.report.changes, is_listed });
        true
    }

    /// Charges `pass` with the time until the matching [`Runner::stop_timing`].
    pub fn start_timing(&mut self, pass: Pass) {
        self.charge_time();
        self.timed.push(pass);
    }

    pub fn stop_timing(&mut self) {
        self.charge_time();
        self.timed.pop();
    }

    fn charge_time(&mut self) {
        let since = std::mem::replace(&mut self.since, Instant::now());
        if let Some(&pass) = self.timed.last() {
            self.report.passes[pass as usize].time += self.since - since;
        }
    }

    fn stop(&mut self) -> Running {
        self.stop_timing();
        self.running.pop().expect("a pass is running")
    }

    /// Ends a pass that changed nothing. Its number is free again, unless later ones were given out.
    pub fn end_unchanged(&mut self) {
        let Running { pass, number, .. } = self.stop();
        if pass.is_optional() && number == self.report.changes {
            self.report.changes -= 1;
        }
    }

    /// Ends an analysis whose result later passes will use.
    pub fn end_analysis(&mut self) {
        let Running { pass, number, .. } = self.stop();
        self.record(pass, number, &"the whole unit".into());
    }

    /// Ends a pass that changed a function. Tells what [`tidy`] does.
    pub fn end_changed(&mut self, mut changed: Changed) -> bool {
        let Running { pass, number, is_listed } = self.stop();
        self.record(pass, number, &changed.func.name);
        let uncovered = self.accept(pass, &mut changed);
        if is_listed || self.diagnostics.list_after == Some(Pass::Tidy) {
            let listing = self.listing(&changed);
            writeln!(self.report.listings, "{listing}").expect("a string can grow");
        }
        uncovered
    }

    /// Makes ready for the next pass a function that `pass` has changed or made.
    pub fn accept(&mut self, pass: Pass, changed: &mut Changed) -> bool {
        self.verify(pass, changed);
        self.start_timing(Pass::Tidy);
        let uncovered = tidy(changed.func);
        if self.rechecks() && recheck::assert_assumptions(changed.func, pass) {
            tidy(changed.func);
        }
        self.stop_timing();
        self.report.passes[Pass::Tidy as usize].changes += 1;
        self.verify(Pass::Tidy, changed);
        uncovered
    }

    /// # Panics
    /// If verifying is on and the function breaks a rule.
    fn verify(&mut self, after: Pass, changed: &mut Changed) {
        if !self.diagnostics.verify {
            return;
        }
        let Changed { catalog, functions, func, .. } = changed;
        let mut signatures = FxHashMap::default();
        for (_, call) in func.calls() {
            let (callee, signature) = match call.callee {
                Callee::Direct(id) | Callee::Guarded(id) => {
                    (Callee::Direct(id), functions.entries[id].signature.clone())
                }
                Callee::Import(id) => {
                    (call.callee, catalog.signature(&Instance { id, type_args: [].into() }))
                }
                Callee::Virtual(_) | Callee::Code | Callee::Control(..) => continue,
            };
            signatures.insert(callee, (signature.params, signature.results));
        }
        if let Err(fault) = verify(func, &catalog.world, &|callee| signatures[&callee].clone()) {
            panic!("invalid SSA after `{after}`: {fault}\n{}", self.listing(changed));
        }
    }

    fn listing(&mut self, Changed { catalog, functions, id, func }: &Changed) -> String {
        Listing { id: *id, func, symbols: self.symbols(catalog, functions) }.to_string()
    }

    /// A word for everything that the unit's functions can refer to so far.
    pub fn symbols(&mut self, catalog: &Catalog, functions: &Functions) -> &Symbols {
        if self.symbols.imports.count() == 0 {
            add_imports(&mut self.symbols, catalog);
        }
        self.symbols.update(&catalog.world);
        for id in (self.symbols.functions.count()..functions.entries.len()).map(Func::new) {
            self.symbols.functions.add(id, &functions.entries[id].name);
        }
        &self.symbols
    }
}

pub fn add_imports(symbols: &mut Symbols, catalog: &Catalog) {
    let module = &catalog.module;
    for id in module.function_ids().filter(|&id| module[id].kind == FunctionKind::Import) {
        symbols.imports.add(id, &module[id].name);
    }
}
