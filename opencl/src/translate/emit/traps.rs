//! Checks, and how an item that fails one reports it and leaves. `analysis::landing` has the idea.
//!
//! The group has two flags and alternates between them at each test. With one, a fast item could
//! raise it after a barrier while a slow one had yet to test it, and the two would part.

use cranelift_entity::SecondaryMap;
use ilx_lower::ssa::{Block, Op, Trap, Value};
use ilx_lower::world::Position;
use rustc_hash::FxHashMap;

use super::Emitter;
use super::memory::{GROUP_HELPERS, LOCAL_ALIGNMENT};
use crate::Fault;
use crate::translate::analysis::{Landing, bounds_of};
use crate::translate::c::{Expr, Label, Stmt};
use crate::translate::structure::Node;

const REPORT: &str = "\
struct ilx_status { uint site; long index, length; };

// Records the first trap of the launch.
void ilx_trap(global struct ilx_status *status, uint site, long index, long length)
{
    if (atomic_cmpxchg(&status->site, 0u, site) == 0) {
        status->index = index;
        status->length = length;
    }
}
";

const REPORT_TO_GROUP: &str = "\
// Also tells the group, which returns as one after its next barrier.
void ilx_group_trap(local uint *flag, global struct ilx_status *status, uint site, long index, long length)
{
    atomic_xchg(flag, 1u);
    ilx_trap(status, site, index, length);
}
";

#[derive(Default)]
pub struct Traps {
    pub sites: Vec<Fault>,
    /// The landings that some trap jumps to.
    labels: FxHashMap<Landing, Label>,
    /// Where each barrier is in its block's code.
    barriers: FxHashMap<Landing, usize>,
}

impl Emitter<'_> {
    pub(super) fn check(&mut self, inst: Value, landing: Option<Landing>) -> Stmt {
        let data = &self.kernel.func.values[inst];
        let Op::TrapIf { when: failing, trap } = data.op else { unreachable!("it is a check") };
        let test = self.number(data.args[0]);
        let bounds = bounds_of(self.kernel, inst).map(|pair| pair.map(|value| self.number(value)));
        let leave = self.trap(trap, data.position, bounds, landing);
        Stmt::when(if failing { test } else { test.negated() }, leave)
    }

    pub(super) fn trap(
        &mut self,
        trap: Trap,
        position: Position,
        bounds: Option<[Expr; 2]>,
        landing: Option<Landing>,
    ) -> Vec<Stmt> {
        if self.kernel.options.unchecked {
            return vec![Stmt::Return];
        }
        let Traps { sites, labels, .. } = &mut self.traps;
        let frames = self.kernel.finding(position, "").frames;
        sites.push(Fault { kind: trap.kind(), bounds: bounds.as_ref().map(|_| (0, 0)), frames });
        let mut args = vec![Expr::Atom("ilx_status".into()), Expr::int(sites.len() as i64)];
        args.extend(bounds.unwrap_or([Expr::int(0), Expr::int(0)]));
        let Some(landing) = landing else {
            return vec![Stmt::Do(Expr::call("ilx_trap", args)), Stmt::Return];
        };
        let fresh = Label(Label::BEFORE_BARRIER, labels.len());
        args.insert(0, Expr::Atom("ilx_failed + ilx_phase".into()));
        vec![
            Stmt::Do(Expr::call("ilx_group_trap", args)),
            Stmt::Goto(*labels.entry(landing).or_insert(fresh)),
        ]
    }

    pub(super) fn barrier(&mut self, landing: Landing, code: &mut Vec<Stmt>) {
        self.traps.barriers.insert(landing, code.len());
        code.push(Stmt::Barrier);
    }

    /// Has the group test its flag at each landing that a trap jumps to.
    pub(super) fn add_landings(&self, nodes: &mut SecondaryMap<Block, Node>) {
        let test = |landing| {
            let label = Stmt::Label(*self.traps.labels.get(&landing)?);
            let leave = Stmt::when(Expr::Atom("ilx_failed[ilx_phase]".into()), vec![Stmt::Return]);
            Some([label, Stmt::Barrier, leave, Stmt::Text("ilx_phase ^= 1;".into())])
        };
        for &block in &self.kernel.cfg.order {
            let Node { before_loop, end_of_round, code, .. } = &mut nodes[block];
            code.extend(test(Landing::Branch(block)).into_iter().flatten());
            for landing in
                self.kernel.func.blocks[block].insts.iter().rev().map(|&i| Landing::Barrier(i))
            {
                if let Some(lines) = test(landing) {
                    let at = self.traps.barriers[&landing];
                    code.splice(at..=at, lines);
                }
            }
            end_of_round.extend(test(Landing::EachRound(block)).into_iter().flatten());
            before_loop.extend(test(Landing::BeforeLoop(block)).into_iter().flatten());
        }
    }

    /// Declares what the kernel's traps need, if it has any.
    pub(super) fn declare_traps(&mut self, params: &mut Vec<String>) {
        if !self.traps.sites.is_empty() {
            params.push("global struct ilx_status *ilx_status".into());
            self.define(REPORT.into());
        }
        if !self.traps.labels.is_empty() {
            self.define(REPORT_TO_GROUP.into());
            self.define(GROUP_HELPERS.into());
            self.needs.local_bytes += LOCAL_ALIGNMENT;
            let declarations = ["local uint ilx_failed[2];", "uint ilx_phase = 0;"];
            self.arrays.extend(declarations.map(|line| Stmt::Text(line.into())));
            let lower = "if (ilx_group_place() == 0) ilx_failed[0] = ilx_failed[1] = 0;";
            self.group_setup.push(Stmt::Text(lower.into()));
        }
    }
}
