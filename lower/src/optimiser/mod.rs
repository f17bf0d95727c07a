//! Drives the passes over a unit, in three stages.
//!
//! 1. **Templates.** Each function is optimised when a caller first needs it, so callees come first
//!    and only code that survives asks for more. Nothing is assumed of the rest of the program.
//! 2. **The whole unit.** The same again, now knowing how often each function is called and which
//!    shapes each virtual call may meet. Loops and recursion are reshaped here.
//! 3. **Finishing.** Tests that the flow of references decides are dropped. Each function is made
//!    ready for a back end, and is never simplified again.

mod flow;
mod specialise;
mod statics;
mod template;
mod whole;

use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Options;
use crate::catalog::Catalog;
use crate::functions::{Functions, Origin};
use crate::passes::{self, Pass, decide_tests::decide_tests, tidy::tidy};
use crate::reach::{Met, Need, Reached, Supplier, reach};
use crate::ssa::*;
use crate::world::{Global, Shape};
pub use flow::Flow;
pub use specialise::Argument;
pub use statics::Statics;
pub use template::Template;
use whole::{Census, Worker};

/// How many times the passes may run on one function, on a CPU and where nothing may remain.
const ROUNDS: usize = 6;
const KERNEL_ROUNDS: usize = 64;
/// What inlining may add to a function: this much, and this many times its own size.
const ROOM: (usize, usize) = (600, 2);
const KERNEL_ROOM: usize = 200_000;
/// The size of all specialised copies: this much, and this many times that of the originals.
const COPIES: (usize, usize) = (12_000, 2);
/// How many functions may be waiting for a callee. A deeper one is put off, and so not inlined.
const MAX_WAITING: usize = 400;

#[derive(Clone, Default)]
enum State {
    #[default]
    Unbuilt,
    InProgress,
    Finished(Rc<Template>),
}

/// The optimisation of one function.
struct Job {
    /// How much more may be inlined into it.
    room: usize,
    /// How much each callee has added.
    inlined: FxHashMap<Func, usize>,
    /// Whether it runs on a device or holds a loop to vectorise, so that no call should remain.
    is_kernel: bool,
    /// Whether its virtual calls may still get tests for likely receivers, which happens once.
    may_guard: bool,
}

pub struct Optimiser<'a> {
    pub catalog: &'a mut Catalog,
    pub functions: Functions,
    pub options: &'a Options,
    statics: &'a Statics,
    /// What the units before this one met.
    earlier: &'a Met,
    states: SecondaryMap<Func, State>,
    /// The functions that were asked for while in progress.
    recursive: EntitySet<Func>,
    /// For each class, the refinements that its own specialised methods allocate.
    bred: FxHashMap<Shape, IndexSet<Shape, FxBuildHasher>>,
    jobs: Vec<Job>,
    copy_budget: isize,
    /// In the second stage, what the first found.
    census: Option<Census>,
    workers: FxHashMap<Func, Option<Worker>>,
    /// The bodies that [`Origin::Derived`] functions start from.
    drafts: FxHashMap<Func, Function>,
}

impl<'a> Optimiser<'a> {
    pub fn new(
        catalog: &'a mut Catalog,
        options: &'a Options,
        statics: &'a Statics,
        earlier: &'a Met,
    ) -> Self {
        Optimiser {
            catalog,
            options,
            statics,
            earlier,
            functions: Functions::default(),
            states: SecondaryMap::new(),
            recursive: EntitySet::new(),
            bred: FxHashMap::default(),
            jobs: Vec::new(),
            copy_budget: if options.device { isize::MAX / 2 } else { COPIES.0 as isize },
            census: None,
            workers: FxHashMap::default(),
            drafts: FxHashMap::default(),
        }
    }

    /// What `roots` need, and the final body of each function. `is_first` says that no unit came
    /// before this one.
    pub fn finish(&mut self, roots: &[Func], is_first: bool) -> (Reached, Vec<Function>) {
        let mut reached = reach(self, roots, self.earlier);
        let mut flow = None;
        if self.options.optimise && !self.options.device {
            let guess = self.flow(roots, &reached);
            self.census =
                Some(Census::new(std::mem::take(&mut self.states), roots, reached, guess));
            reached = reach(self, roots, self.earlier);
            self.census = None;
            let is_closed = is_first && !self.options.open_world;
            if is_closed && !reached.functions.iter().any(|&id| calls_lazy_code(&self.body(id))) {
                flow = Some(self.flow(roots, &reached));
            }
        }
        let bodies: Vec<_> = reached.functions.iter().map(|&id| self.body(id)).collect();
        self.states.clear();
        let finish = |(&id, body)| {
            let mut func = Rc::unwrap_or_clone(body);
            if flow.as_ref().is_some_and(|flow| decide_tests(flow, &reached.methods, id, &mut func))
            {
                tidy(&mut func);
                self.verify("decide tests", &func);
            }
            if self.options.optimise {
                self.run(passes::FINISH, id, &mut func);
            }
            func
        };
        let bodies = reached.functions.iter().zip(bodies).map(finish).collect();
        (reached, bodies)
    }

    fn flow(&mut self, roots: &[Func], reached: &Reached) -> Flow {
        let bodies: Vec<_> = reached.functions.iter().map(|&id| self.body(id)).collect();
        Flow::new(self.catalog, self.statics, roots, reached, &bodies)
    }

    pub fn finished(&self, id: Func) -> Option<&Template> {
        match &self.states[id] {
            State::Finished(template) => Some(template),
            State::Unbuilt | State::InProgress => None,
        }
    }

    /// Optimises `id` if need be. There is no template for a function that waits for this call.
    pub fn template(&mut self, id: Func) -> Option<Rc<Template>> {
        match &self.states[id] {
            State::Finished(template) => return Some(template.clone()),
            State::InProgress => drop(self.recursive.insert(id)),
            State::Unbuilt if self.jobs.len() >= MAX_WAITING && !self.options.device => {}
            State::Unbuilt => {
                let mut func = crate::deep(|| self.begin(id));
                if self.options.optimise {
                    crate::deep(|| self.optimise(id, &mut func));
                }
                self.jobs.pop();
                return Some(self.install(id, func));
            }
        }
        None
    }

    /// The template to make copies of `id` from: the first stage's, if it made one.
    fn first_template(&mut self, id: Func) -> Option<Rc<Template>> {
        self.census.as_ref().and_then(|census| census.template(id)).or_else(|| self.template(id))
    }

    /// Takes `func` as the optimised body of `id`.
    pub fn install(&mut self, id: Func, func: Function) -> Rc<Template> {
        let template = Rc::new(Template::new(self, id, func, self.recursive.contains(id)));
        self.copy_budget += match self.functions.entries[id].origin {
            _ if self.census.as_ref().is_some_and(|it| it.template(id).is_some()) => 0,
            Origin::Instance(_) => (COPIES.1 * template.size) as isize,
            _ => -(8 + template.size as isize),
        };
        self.states[id] = State::Finished(template.clone());
        template
    }

    /// Starts a job for `id`, and gives the body to work on.
    pub fn begin(&mut self, id: Func) -> Function {
        self.states[id] = State::InProgress;
        let first = self.census.as_ref().and_then(|census| census.template(id));
        let may_guard = first.is_some();
        let func = first.map_or_else(|| self.draft(id), |first| (*first.body).clone());
        self.verify("build", &func);
        let room = ROOM.0 + ROOM.1 * func.size();
        self.jobs.push(Job { room, inlined: FxHashMap::default(), is_kernel: false, may_guard });
        func
    }

    fn optimise(&mut self, id: Func, func: &mut Function) {
        let is_settled = self
            .census
            .as_ref()
            .and_then(|census| census.template(id))
            .is_some_and(|first| first.is_leaf);
        for round in (1..).take_while(|_| !is_settled) {
            let job = self.jobs.last_mut().expect("it was just pushed");
            if !job.is_kernel
                && (self.options.device || func.insts().any(|(_, inst)| inst.op == Op::Independent))
            {
                (job.room, job.is_kernel) = (KERNEL_ROOM, true);
            }
            let rounds = if job.is_kernel { KERNEL_ROUNDS } else { ROUNDS };
            let learned = self.run(passes::SIMPLIFY, id, func);
            self.jobs.last_mut().expect("it is still there").may_guard = false;
            if round == rounds || !(self.run(passes::RESHAPE, id, func) || learned) {
                break;
            }
        }
        if self.census.is_some() {
            self.run(passes::WHOLE, id, func);
        }
    }

    /// The body that the optimisation of `id` starts from.
    fn draft(&mut self, id: Func) -> Function {
        let copy_of = |this: &mut Self, original| match this.first_template(original) {
            Some(template) => (*template.body).clone(),
            None => this.draft(original),
        };
        let mut func = match self.functions.entries[id].origin.clone() {
            Origin::Specialised(original, shapes) => {
                let mut func = copy_of(self, original);
                for (index, shape) in shapes.iter().enumerate().filter(|(_, shape)| shape.is_some())
                {
                    let param = func.params()[index];
                    func.values[param].shape = *shape;
                }
                return func;
            }
            Origin::Applied(original, selector, position) => {
                let mut func = copy_of(self, original);
                let data = &self.catalog.world.selectors[selector];
                passes::raise_arity::apply_results(&mut func, selector, data, position);
                func.name = self.functions.entries[id].name.clone();
                func
            }
            Origin::Derived(_) => self.drafts[&id].clone(),
            _ => crate::build::build(self.catalog, &mut self.functions, id),
        };
        tidy(&mut func);
        if !self.options.device {
            crate::vector::tie_marks(&mut func);
        }
        func
    }

    /// Runs each pass in turn, tidying and verifying after it. Tells whether any changed `func`.
    pub fn run(&mut self, passes: &[Pass], id: Func, func: &mut Function) -> bool {
        let mut changed = false;
        for pass in passes.iter().filter(|pass| pass.suits_device || !self.options.device) {
            if (pass.run)(self, id, func) {
                self.verify(pass.name, func);
                tidy(func);
                changed = true;
            }
            self.verify(pass.name, func);
        }
        changed
    }

    fn verify(&self, after: &str, func: &Function) {
        if !self.options.verify {
            return;
        }
        let signatures = |callee| {
            let Callee::Direct(id) = callee else { return None };
            let signature = &self.functions.entries[id].signature;
            Some((signature.params.clone(), signature.results.clone()))
        };
        if let Err(complaint) = verify(func, &self.catalog.world, &signatures) {
            panic!("invalid SSA after `{after}`: {complaint}\n{}", self.listing(func));
        }
    }

    pub fn listing(&self, func: &Function) -> String {
        let callee_name = |callee| match callee {
            Callee::Direct(id) => self.functions.entries[id].name.to_string(),
            Callee::Import(id) => self.catalog.module[id].name.to_string(),
            Callee::Guarded(_) | Callee::Virtual(_) | Callee::Code => {
                unreachable!("a listing names these itself")
            }
        };
        Listing { func, world: &self.catalog.world, callee_name: &callee_name }.to_string()
    }

    pub fn is_kernel(&self) -> bool {
        self.jobs.last().is_some_and(|job| job.is_kernel)
    }

    fn may_copy(&self) -> bool {
        self.copy_budget > 0 || self.is_kernel()
    }

    /// Whether new objects may get refined shapes. The second stage has counted the shapes, and
    /// makes no more.
    pub fn may_refine(&self) -> bool {
        self.census.is_none() && self.may_copy()
    }

    /// Whether the store to `global` in `id`'s own code is the only one, and precedes every load.
    pub fn initialises(&self, id: Func, global: Global) -> bool {
        let Origin::Instance(instance) = &self.functions.entries[id].origin else { return false };
        self.census.is_none()
            && !self.recursive.contains(id)
            && self.statics.0.get(&global) == Some(&instance.id)
    }
}

fn calls_lazy_code(func: &Function) -> bool {
    func.calls().any(|(_, call)| call.callee == Callee::Code)
}

impl Supplier for Optimiser<'_> {
    fn catalog(&self) -> &Catalog {
        self.catalog
    }

    fn body(&mut self, id: Func) -> Rc<Function> {
        self.template(id).expect("nothing is in progress").body.clone()
    }

    fn method(&mut self, need: &Need) -> Func {
        let asker = self.functions.deeper(need.askers[0], need.askers[1]);
        let method = self.functions.table_entry(self.catalog, need.shape, need.selector, asker);
        if !self.options.optimise {
            return method;
        }
        let shape = self.shape_for_methods(need.shape, need.askers[0]);
        let mut args =
            vec![Argument::default(); self.functions.entries[method].signature.params.len()];
        args[0].shape = Some(shape);
        let (version, template) =
            self.best_version(method, &args, need.askers[0].unwrap_or(method));
        template.and_then(|template| template.forwards_to()).unwrap_or(version)
    }
}
