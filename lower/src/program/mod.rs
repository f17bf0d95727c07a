//! The optimisations that look at more than one function, and the cache that they share.
//!
//! A function is optimised on demand: to inline a callee or copy it, a caller asks for its
//! [`Summary`], which is made then and there. One that is asked for while it is in progress is on a
//! cycle of calls, and has no summary yet.

mod devirtualise;
mod inline;
mod job;
mod peel_recursion;
mod raise_arity;
mod specialise;
mod survey;
mod unbox;
mod worker_wrapper;

use std::cell::OnceCell;
use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

pub use self::job::Job;
pub use self::peel_recursion::peel_recursion;
pub use self::raise_arity::raise_arities;
pub use self::unbox::unbox_merges;
use self::{specialise::Copies, survey::Survey};
use crate::analysis::flow::Flow;
use crate::analysis::reach::{Live, Methods, Reached};
use crate::analysis::statics::Statics;
use crate::analysis::summary::{Subject, Summary};
use crate::budgets::{large, rounds};
use crate::catalog::{Catalog, Signature};
use crate::functions::{Functions, Origin};
use crate::options::{Options, Platform};
use crate::pass::Pass;
use crate::passes::{Worker, tie_marks};
use crate::runner::{Changed, Runner};
use crate::ssa::{Func, Function};

/// How far the [`pipeline`](crate::pipeline) has got, with what the stages before have found.
pub enum Stage {
    Local,
    WholeUnit(Box<Survey>),
    /// In a closed world, with the flow of the final code and the methods that it may call.
    Finishing(Option<(Flow, Methods)>),
}

#[derive(Clone, Default)]
enum State {
    #[default]
    Unbuilt,
    InProgress,
    Finished(Rc<Summary>),
}

/// What holds for all the units of a program.
#[derive(Default)]
pub struct Shared {
    pub statics: Statics,
    /// What the units so far have made live.
    pub live: Live,
    compares_objects: OnceCell<bool>,
    is_module_large: OnceCell<bool>,
}

impl Shared {
    pub fn new(statics: Statics) -> Shared {
        Shared { statics, ..Shared::default() }
    }
}

/// The unit that is being optimised.
pub struct Program<'a> {
    pub catalog: &'a mut Catalog,
    pub functions: Functions,
    pub options: &'a Options,
    pub shared: &'a Shared,
    pub runner: Runner<'a>,
    pub stage: Stage,
    /// Runs the passes of the current stage on one function.
    pipeline: fn(&mut Job, &mut Function),
    /// Whether the budgets of [`large`] apply.
    is_module_large: bool,

    states: SecondaryMap<Func, State>,
    in_progress: usize,
    /// The functions that were asked for while in progress.
    recursive: EntitySet<Func>,
    copies: Copies,
    workers: FxHashMap<Func, Option<Worker>>,
    /// The bodies that [`Origin::Derived`] functions start from.
    derived: FxHashMap<Func, Function>,
}

impl<'a> Program<'a> {
    pub fn new(
        catalog: &'a mut Catalog,
        options: &'a Options,
        shared: &'a Shared,
        runner: Runner<'a>,
        pipeline: fn(&mut Job, &mut Function),
    ) -> Program<'a> {
        let is_module_large = *shared.is_module_large.get_or_init(|| {
            let module = &catalog.module;
            let bodies = module.function_ids().filter_map(|id| module[id].body.as_ref());
            bodies.map(|body| body.code.len()).sum::<usize>() > large::MODULE
        }) && options.platform != Platform::Device;
        Program {
            catalog,
            functions: Functions::default(),
            options,
            shared,
            runner,
            stage: Stage::Local,
            pipeline,
            is_module_large,
            states: SecondaryMap::new(),
            in_progress: 0,
            recursive: EntitySet::new(),
            copies: Copies::new(options.platform, is_module_large),
            workers: FxHashMap::default(),
            derived: FxHashMap::default(),
        }
    }

    /// From now on each function is optimised again, starting from its first result.
    pub fn enter_whole_unit(&mut self, roots: &[Func], reached: Reached, flow: Option<Flow>) {
        let states = std::mem::take(&mut self.states);
        self.stage = Stage::WholeUnit(Box::new(Survey::new(states, roots, reached, flow)));
    }

    /// Forgets every summary, so that the bodies that the caller holds need not be copied.
    pub fn enter_finishing(&mut self, flow: Option<Flow>, reached: &Reached) {
        self.states.clear();
        self.stage = Stage::Finishing(flow.map(|flow| (flow, reached.methods.clone())));
    }

    fn survey(&self) -> Option<&Survey> {
        match &self.stage {
            Stage::WholeUnit(survey) => Some(survey),
            Stage::Local | Stage::Finishing(_) => None,
        }
    }

    /// In the second stage, what the first made of `id`.
    pub fn first_summary(&self, id: Func) -> Option<&Rc<Summary>> {
        self.survey()?.summary(id)
    }

    fn finished(&self, id: Func) -> Option<&Summary> {
        self.states[id].summary().map(Rc::as_ref)
    }

    /// The optimised body of `id`. No function may be in progress.
    pub fn body(&mut self, id: Func) -> Rc<Function> {
        self.summary(id).expect("nothing is in progress").body.clone()
    }

    /// Optimises `id` if need be. There is no summary of a function that waits for this call.
    fn summary(&mut self, id: Func) -> Option<Rc<Summary>> {
        let must_wait =
            self.in_progress >= rounds::WAITING && self.options.platform != Platform::Device;
        match &self.states[id] {
            State::Finished(summary) => Some(summary.clone()),
            State::InProgress => {
                self.recursive.insert(id);
                None
            }
            State::Unbuilt if must_wait => None,
            State::Unbuilt => Some(crate::deep(|| self.optimise(id))),
        }
    }

    fn optimise(&mut self, id: Func) -> Rc<Summary> {
        self.states[id] = State::InProgress;
        let mut func = match self.first_summary(id) {
            Some(first) => (*first.body).clone(),
            None => self.build(id),
        };
        if self.options.optimise {
            self.in_progress += 1;
            (self.pipeline)(&mut Job::new(self, id, &func), &mut func);
            self.in_progress -= 1;
        }
        self.install(id, func)
    }

    /// Takes `func`, which a test has written, as the body that the optimisation of `id` starts from.
    #[cfg(test)]
    pub fn begin_with(&mut self, id: Func, func: &mut Function) {
        self.states[id] = State::InProgress;
        assert!(self.runner.start(Pass::Build));
        self.end_pass(id, func);
    }

    /// The summary to make copies of `id` from: the first stage's, if it made one. The second's
    /// has tests for likely receivers and rotated loops, which a copy should get for itself.
    fn original(&mut self, id: Func) -> Option<Rc<Summary>> {
        self.first_summary(id).cloned().or_else(|| self.summary(id))
    }

    /// Takes `func` as the optimised body of `id`.
    pub fn install(&mut self, id: Func, func: Function) -> Rc<Summary> {
        let subject = Subject {
            catalog: self.catalog,
            id,
            is_recursive: self.recursive.contains(id),
            summary_of: &|callee| self.finished(callee),
        };
        let summary = Rc::new(Summary::new(&subject, func));
        if self.first_summary(id).is_none() {
            self.copies.account(&self.functions.entries[id].origin, summary.size);
            self.functions.weigh(id, &summary.body, summary.wants_shape.contains(&true));
            self.functions.entries[id].is_small = Some(inline::is_small(&summary));
        }
        self.states[id] = State::Finished(summary.clone());
        summary
    }

    /// The body that the optimisation of `id` starts from.
    fn build(&mut self, id: Func) -> Function {
        let is_started = self.runner.start(Pass::Build);
        debug_assert!(is_started, "building is not optional");
        let mut func = match self.functions.entries[id].origin.clone() {
            Origin::Specialised(original, shapes) => {
                let mut func = self.copy_of(original);
                for (param, shape) in func.params().to_vec().into_iter().zip(shapes) {
                    func.values[param].shape = shape.or(func.values[param].shape);
                }
                func
            }
            Origin::Applied(original, selector, position) => {
                let mut func = self.copy_of(original);
                raise_arity::apply_results(&mut func, &self.catalog.world, selector, position);
                func.name = self.functions.entries[id].name.clone();
                func
            }
            Origin::Derived(_) => self.derived[&id].clone(),
            _ => crate::build::build(self.catalog, &mut self.functions, id),
        };
        self.end_pass(id, &mut func);
        if self.options.platform != Platform::Device {
            Job::new(self, id, &func).run(Pass::TieMarks, &mut func, |_, func| tie_marks(func));
        }
        func
    }

    fn copy_of(&mut self, id: Func) -> Function {
        match self.original(id) {
            Some(summary) => (*summary.body).clone(),
            None => self.build(id),
        }
    }

    /// Ends the running pass, which has changed `func`. Tells whether tidying uncovered more to do.
    fn end_pass(&mut self, id: Func, func: &mut Function) -> bool {
        let Program { catalog, functions, runner, .. } = self;
        runner.end_changed(Changed { catalog, functions, id, func })
    }

    /// Charges `pass`, which runs from within the simplifier, with the time that `work` takes.
    fn timed<T>(&mut self, pass: Pass, work: impl FnOnce(&mut Self) -> T) -> T {
        self.runner.start_timing(pass);
        let result = work(self);
        self.runner.stop_timing();
        result
    }

    /// Asks the runner's leave for one change to `id`.
    fn allows(&mut self, pass: Pass, id: Func) -> bool {
        self.runner.allows(pass, &self.functions.entries[id].name)
    }

    /// A new function with the name of `from` and the signature of `body`.
    fn derive(&mut self, from: Func, body: &Function) -> Func {
        let signature =
            Signature { params: body.tys(body.params()), results: body.results.clone() };
        self.functions.derive(from, signature)
    }
}

impl State {
    fn summary(&self) -> Option<&Rc<Summary>> {
        match self {
            State::Finished(summary) => Some(summary),
            State::Unbuilt | State::InProgress => None,
        }
    }
}
