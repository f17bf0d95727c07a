//! Nests a reducible graph of blocks as `if`s and loops.
//!
//! This is the walk over the dominator tree of Ramsey's "Beyond Relooper". A block with one way in
//! is written at that edge; one with several follows the statement that holds them all; one that a
//! loop leaves for follows the loop. An edge that is then no fall-through, `break` or `continue`
//! is a `goto`, so any placement is correct, and the choices here are only for the reader.

use cranelift_entity::{EntityRef, SecondaryMap};
use ilx_lower::ssa::{Block, Function};

use super::Kernel;
use super::c::{Assign, Expr, Label, Stmt, any_statement};
use crate::Error;

/// Clang, which is inside every driver, takes 256 levels of brackets of all kinds.
const MAX_DEPTH: usize = 200;

/// Clang also recurses on each `else if`, with no limit, so a longer chain becomes separate `if`s.
const LONGEST_CHAIN: usize = 16;

/// A block in C.
#[derive(Clone, Default)]
pub struct Node {
    /// For a loop's header: what comes just before the loop, and what ends each round of it.
    pub before_loop: Vec<Stmt>,
    pub end_of_round: Vec<Stmt>,
    pub code: Vec<Stmt>,
    /// The first arm whose condition holds is taken, and the last has none. No arms at all means
    /// that `code` ends in a jump.
    pub arms: Vec<Arm>,
}

#[derive(Clone)]
pub struct Arm {
    pub condition: Option<Expr>,
    pub moves: Vec<Stmt>,
    /// None for returning.
    pub to: Option<Block>,
}

pub fn nest(kernel: &Kernel, nodes: SecondaryMap<Block, Node>) -> Result<Vec<Stmt>, Error> {
    let (is_inline, after_block, after_loop) = Default::default();
    let mut nester = Nester { kernel, nodes, is_inline, after_block, after_loop };
    nester.place();
    nester.sequence(
        Function::ENTRY,
        Context { next: None, innermost: None, may_continue: false, depth: 0 },
    )
}

struct Nester<'a> {
    kernel: &'a Kernel<'a>,
    nodes: SecondaryMap<Block, Node>,
    is_inline: SecondaryMap<Block, bool>,
    /// The blocks that follow a block's own statements, and the loop that it heads. Latest first.
    after_block: SecondaryMap<Block, Vec<Block>>,
    after_loop: SecondaryMap<Block, Vec<Block>>,
}

#[derive(Clone, Copy)]
struct Context {
    /// Where falling off the end leads; none for the end of the kernel.
    next: Option<Block>,
    /// The header of the innermost loop, and where `break` leads.
    innermost: Option<(Block, Option<Block>)>,
    /// False if `continue` would skip what ends that loop's rounds.
    may_continue: bool,
    depth: usize,
}

impl Nester<'_> {
    fn place(&mut self) {
        let Kernel { cfg, loops, .. } = self.kernel;
        let mut ways_in = SecondaryMap::<Block, usize>::new();
        for &block in cfg.order.iter().rev() {
            for index in 0..self.nodes[block].arms.len() {
                let arm = &self.nodes[block].arms[index];
                match arm.to {
                    Some(to) if cfg.goes_back(block, to) => {}
                    Some(to) if self.only_returns(to) => self.nodes[block].arms[index].to = None,
                    Some(to) => ways_in[to] += 1,
                    None => {}
                }
            }
        }
        let mut lone_exits = SecondaryMap::<Block, Vec<Block>>::new();
        for &block in cfg.order.iter().rev().filter(|&&block| ways_in[block] > 0) {
            let dominator = cfg.idom(block).expect("no edge leads to the entry");
            let left = loops.around(dominator).take_while(|&l| !loops.contains(l, block)).last();
            match (left.map(|left| loops.all[left].header), ways_in[block]) {
                (Some(header), 1) if !self.nodes[block].arms.is_empty() => {
                    self.is_inline[block] = true;
                    lone_exits[header].push(block);
                }
                (_, 1) => self.is_inline[block] = true,
                (Some(header), _) => self.after_loop[header].push(block),
                (None, _) => self.after_block[dominator].push(block),
            }
        }
        // If no exits meet after a loop, then what follows it is its main exit.
        for (header, exits) in lone_exits.iter() {
            let from_header = exits.iter().find(|&&exit| cfg.idom(exit) == Some(header));
            if let (Some(&main), []) = (from_header.or(exits.first()), &self.after_loop[header][..])
            {
                self.is_inline[main] = false;
                self.after_loop[header].push(main);
            }
        }
    }

    fn only_returns(&self, block: Block) -> bool {
        let Node { code, arms, .. } = &self.nodes[block];
        code.is_empty() && matches!(&arms[..], [Arm { to: None, moves, .. }] if moves.is_empty())
    }

    /// `first`, and all that is placed in or after it.
    fn sequence(&mut self, first: Block, context: Context) -> Result<Vec<Stmt>, Error> {
        if context.depth > MAX_DEPTH {
            let reason = format!("OpenCL compilers take branches and loops only {MAX_DEPTH} deep");
            let position = self.kernel.func.blocks[first].position;
            return Err(Error::Refused(self.kernel.finding(position, reason)));
        }
        let (mut out, mut waiting) = (Vec::new(), vec![first]);
        while let Some(block) = waiting.pop() {
            let is_open = context.innermost.is_some_and(|(header, _)| header == block);
            if !is_open && !self.is_inline[block] {
                out.push(Stmt::Label(Label("next", block.index())));
            }
            if self.kernel.cfg.is_loop_header(block) && !is_open {
                waiting.extend(&self.after_loop[block]);
                let innermost = Some((block, waiting.last().copied().or(context.next)));
                let end_of_round = std::mem::take(&mut self.nodes[block].end_of_round);
                let (may_continue, depth) = (end_of_round.is_empty(), context.depth + 1);
                let inside = Context { next: Some(block), innermost, may_continue, depth };
                out.append(&mut self.nodes[block].before_loop);
                let body = self.sequence(block, inside)?;
                add_loop(&mut out, Label("again", block.index()), body, end_of_round);
                continue;
            }
            waiting.extend(&self.after_block[block]);
            let here = Context { next: waiting.last().copied().or(context.next), ..context };
            let Node { code, arms, .. } = std::mem::take(&mut self.nodes[block]);
            out.extend(code);
            if let Some(last) = self.branch(block, arms, here, &mut out)? {
                out.extend(last.moves);
                match last.to.filter(|&to| self.is_placed_at(block, to)) {
                    Some(to) => waiting.push(to),
                    None => out.extend(self.jump(block, last.to, here)),
                }
            }
        }
        Ok(out)
    }

    /// Writes the `if` that ends `block`. Gives the arm to write after it, if the others all leave.
    fn branch(
        &mut self,
        mut block: Block,
        mut arms: Vec<Arm>,
        context: Context,
        out: &mut Vec<Stmt>,
    ) -> Result<Option<Arm>, Error> {
        if let [first, second] = &mut arms[..]
            && !self.leaves(block, first, context)
            && self.leaves(block, second, context)
        {
            second.condition = first.condition.take().map(Expr::negated);
            arms.reverse();
        }
        let Some(mut last) = arms.pop() else { return Ok(None) };
        let all_leave = arms.iter().all(|arm| self.leaves(block, arm, context));
        let mut written = Vec::new();
        loop {
            for arm in arms {
                let condition = arm.condition.clone().expect("only the last arm has no condition");
                written.push((condition, self.arm(block, arm, context)?));
            }
            if all_leave {
                out.extend(written.into_iter().map(|(condition, arm)| Stmt::when(condition, arm)));
                return Ok(Some(last));
            }
            // A block that only branches again continues the chain as `else if`.
            let Some(to) =
                last.to.filter(|&to| last.moves.is_empty() && self.only_branches(block, to))
            else {
                break;
            };
            (block, arms) = (to, std::mem::take(&mut self.nodes[to].arms));
            last = arms.pop().expect("it branches");
        }
        let otherwise = self.arm(block, last, context)?;
        if written.len() > LONGEST_CHAIN {
            let done = Label("done", block.index());
            for (condition, mut arm) in written {
                arm.push(Stmt::Goto(done));
                out.push(Stmt::when(condition, arm));
            }
            out.extend(otherwise.into_iter().chain([Stmt::Label(done)]));
            return Ok(None);
        }
        out.push(match &mut written[..] {
            [(condition, arm)] if arm.is_empty() => {
                Stmt::when(condition.clone().negated(), otherwise)
            }
            _ => Stmt::If(written, otherwise),
        });
        Ok(None)
    }

    fn arm(&mut self, from: Block, arm: Arm, context: Context) -> Result<Vec<Stmt>, Error> {
        let mut out = arm.moves;
        match arm.to.filter(|&to| self.is_placed_at(from, to)) {
            Some(to) => {
                out.extend(self.sequence(to, Context { depth: context.depth + 1, ..context })?)
            }
            None => out.extend(self.jump(from, arm.to, context)),
        }
        Ok(out)
    }

    fn is_placed_at(&self, from: Block, to: Block) -> bool {
        self.is_inline[to] && !self.kernel.cfg.goes_back(from, to)
    }

    fn only_branches(&self, from: Block, to: Block) -> bool {
        let Node { code, arms, .. } = &self.nodes[to];
        let is_alone = self.after_block[to].is_empty() && !self.kernel.cfg.is_loop_header(to);
        self.is_placed_at(from, to) && is_alone && code.is_empty() && arms.len() > 1
    }

    /// Whether an arm is short and ends in a jump, so that no `else` is needed after it.
    fn leaves(&self, from: Block, arm: &Arm, context: Context) -> bool {
        match arm.to.filter(|&to| self.is_placed_at(from, to)) {
            None => arm.to != context.next,
            Some(to) => match &self.nodes[to].arms[..] {
                [] => true,
                [only] => {
                    only.to != context.next
                        && !only.to.is_some_and(|next| {
                            self.is_placed_at(to, next) || self.kernel.cfg.is_loop_header(to)
                        })
                }
                _ => false,
            },
        }
    }

    fn jump(&self, from: Block, to: Option<Block>, context: Context) -> Option<Stmt> {
        Some(match (to, context.innermost) {
            _ if to == context.next => return None,
            (_, Some((header, _))) if to == Some(header) && context.may_continue => Stmt::Continue,
            (_, Some((_, after))) if to == after => Stmt::Break,
            (None, _) => Stmt::Return,
            (Some(to), _) if self.kernel.cfg.goes_back(from, to) => {
                Stmt::Goto(Label("again", to.index()))
            }
            (Some(to), _) => Stmt::Goto(Label("next", to.index())),
        })
    }
}

/// Appends a loop: as a `while` if it starts with its test, and as a `for` if it also ends by
/// stepping a variable of that test. `again` stands for the end of `body`, which `end` follows.
fn add_loop(out: &mut Vec<Stmt>, again: Label, mut body: Vec<Stmt>, end: Vec<Stmt>) {
    let (mut start, mut condition, mut step) = (None, None, None);
    let mut after = Vec::new();
    if let Some((Stmt::If(arms, otherwise), rest)) = body.split_first()
        && let ([(test, arm)], []) = (&arms[..], &otherwise[..])
        && let [moves @ .., Stmt::Break] = &arm[..]
        && moves.iter().all(|statement| matches!(statement, Stmt::Assign(_)))
        && (moves.is_empty() || !any_statement(rest, false, &|other| *other == Stmt::Break))
    {
        (condition, after) = (Some(test.clone().negated()), moves.to_vec());
        body.remove(0);
    }
    if any_statement(&body, true, &|statement| *statement == Stmt::Goto(again)) {
        body.push(Stmt::Label(again));
    } else if let Some(test) = &condition
        && !any_statement(&body, false, &|statement| *statement == Stmt::Continue)
    {
        let only_steps = |Assign(var, value): &Assign| test.mentions(*var) && value.mentions(*var);
        step = take_last(&mut body, only_steps);
        start = step
            .as_ref()
            .and_then(|Assign(counter, _)| take_last(out, |first| first.0 == *counter));
    }
    body.extend(end);
    out.push(Stmt::Loop { start, condition, step, body });
    out.extend(after);
}

/// Removes a `wanted` assignment from those that end `list`, if it could as well come last.
fn take_last(list: &mut Vec<Stmt>, wanted: impl Fn(&Assign) -> bool) -> Option<Assign> {
    let mut later: Vec<&Assign> = Vec::new();
    // An effect, such as an atomic, is always a call.
    let has_effect = |value: &Expr| value.count(|part| matches!(part, Expr::Call(..))) > 0;
    for (index, statement) in list.iter().enumerate().rev() {
        let Stmt::Assign(assign @ Assign(var, value)) = statement else { return None };
        if wanted(assign) {
            let conflicts = |Assign(other, its): &&Assign| {
                its.mentions(*var)
                    || value.mentions(*other)
                    || [its, value].into_iter().any(has_effect)
            };
            let found = (!later.iter().any(conflicts)).then(|| assign.clone())?;
            list.remove(index);
            return Some(found);
        }
        later.push(assign);
    }
    None
}
