//! Decides which calls are worth inlining. The simplifier does the inlining.
//!
//! What pays in a functional program is seldom the call itself. It is an allocation or an indirect
//! call that goes away once the code that makes an object meets the code that uses it, so those
//! callees may be the largest. [`budgets::inline`](crate::budgets::inline) has the sizes.

use rustc_hash::FxHashMap;

use crate::analysis::summary::Summary;
use crate::budgets::{inline::*, large};
use crate::passes::Argument;
use crate::ssa::{Callee, Func, Function};

/// How much may still be inlined into one function.
pub struct Allowance {
    left: usize,
    /// How much each callee has added. A kernel keeps no count, and takes callees of any size.
    by_callee: Option<FxHashMap<Func, usize>>,
    most_by_callee: usize,
    is_module_large: bool,
}

impl Allowance {
    /// For `func`, which is the body of `id`.
    pub fn new(id: Func, func: &Function, is_module_large: bool) -> Allowance {
        let calls_itself = || func.calls().any(|(_, call)| call.callee == Callee::Direct(id));
        let (left, most_by_callee) = if !is_module_large || func.has_loop() || calls_itself() {
            (GROWTH + GROWTH_FACTOR * func.size(), REPEATED)
        } else {
            (large::GROWTH + func.size(), large::REPEATED)
        };
        Allowance { left, by_callee: Some(FxHashMap::default()), most_by_callee, is_module_large }
    }

    /// From now on only recursion stops inlining.
    pub fn extend_for_kernel(&mut self) {
        (self.left, self.by_callee) = (KERNEL_GROWTH, None);
    }

    pub fn is_for_kernel(&self) -> bool {
        self.by_callee.is_none()
    }

    /// `depth` is how many inlined bodies the call is in.
    pub fn admits(
        &self,
        callee: Func,
        summary: &Summary,
        args: &[Argument],
        depth: usize,
        is_only_call: bool,
    ) -> bool {
        let is_worth_it = self.by_callee.as_ref().is_none_or(|by_callee| {
            let is_overused = by_callee.get(&callee).is_some_and(|&it| it > self.most_by_callee);
            let only_unrolls = self.is_module_large
                && depth >= large::RECURSIVE_DEPTH
                && summary.may_recur
                && !is_only_call
                && args.iter().all(|arg| arg.shape.is_none());
            // Seeing into an object that must be allocated anyway saves only some loads.
            let is_wanted =
                |arg: &Argument| arg.is_fresh && !(self.is_module_large && arg.has_escaped);
            let is_consumer =
                args.iter().zip(&summary.wants_shape).any(|(arg, &wants)| wants && is_wanted(arg));
            summary.size <= largest_worthwhile(summary, args, is_consumer, is_only_call)
                && !only_unrolls
                && (summary.is_producer || !is_overused)
        });
        depth < DEPTH && (is_free(summary) || is_worth_it && summary.size <= self.left)
    }

    pub fn spend(&mut self, callee: Func, summary: &Summary) {
        if is_free(summary) {
            return;
        }
        self.left = self.left.saturating_sub(summary.size.max(1));
        if let Some(by_callee) = &mut self.by_callee {
            *by_callee.entry(callee).or_default() += summary.size;
        }
    }
}

/// Whether inlining the function adds no code.
pub fn is_free(summary: &Summary) -> bool {
    summary.is_leaf && summary.size <= FREE
}

/// Whether a call with some constant or fresh arguments is likely to inline the function.
pub fn is_small(summary: &Summary) -> bool {
    let args = [Argument { is_constant: true, ..Argument::default() }; 2];
    !summary.calls_itself && summary.size <= largest_worthwhile(summary, &args, false, false)
}

fn largest_worthwhile(
    summary: &Summary,
    args: &[Argument],
    is_consumer: bool,
    is_only_call: bool,
) -> usize {
    if args.iter().any(|arg| arg.is_continuation) {
        SINGLE_USE
    } else if !summary.may_return {
        COLD
    } else if is_only_call && !summary.has_loop {
        SINGLE_USE
    } else if is_consumer {
        CONSUMER
    } else if summary.is_producer {
        PRODUCER
    } else {
        SMALL + PER_CONSTANT * args.iter().filter(|arg| arg.is_constant).count()
    }
}
