//! Random nests of barriers, uniform control and divergent control, with one item trapping at each
//! place in turn.

use fastrand::Rng;
use ilx_kernel::*;

use crate::Outcome;

const GROUP: usize = 8;

/// The item that traps: the sixth of the second group.
const VICTIM: usize = 13;

/// Each step first reads a 1 from memory, which is where the victim may trap.
#[derive(Debug)]
struct Step {
    id: i64,
    /// Chooses a bit: of the kernel's `choices` if the step is uniform, else of the item's number.
    bit: i64,
    is_uniform: bool,
    action: Action,
}

#[derive(Debug)]
enum Action {
    Store,
    AddNeighbour,
    If(Vec<Step>, Vec<Step>),
    /// No rounds or two.
    Repeat(Vec<Step>),
}

fn steps(rng: &mut Rng, next_id: &mut i64, depth: u32, is_together: bool) -> Vec<Step> {
    let step = |_| {
        let (id, is_uniform) = (*next_id, is_together && rng.bool());
        *next_id += 1;
        let choice = rng.u32(0..if depth == 0 { 2 } else { 4 });
        let mut inner = || steps(rng, next_id, depth - 1, is_uniform);
        let action = match choice {
            1 if is_together => Action::AddNeighbour,
            0 | 1 => Action::Store,
            2 => Action::If(inner(), inner()),
            _ => Action::Repeat(inner()),
        };
        Step { id, bit: rng.i64(0..3), is_uniform, action }
    };
    (0..depth as i64 % 2 + 1 + i64::from(depth == 2) * 2).map(step).collect()
}

#[derive(Clone, Copy)]
struct OnDevice {
    one: Global<i64>,
    choices: Exp<i64>,
    failing: Exp<i64>,
    out: Global<i64>,
    ring: Local<i64>,
    own: Var<i64>,
}

impl OnDevice {
    fn run(self, steps: &[Step]) {
        let OnDevice { one, choices, failing, out, ring, own } = self;
        for step in steps {
            let (item, is_victim) = (local_id(0), global_id(0).eq(VICTIM as i64));
            let one = one.get((failing.eq(step.id) & is_victim).cast::<i64>());
            let bit = (if step.is_uniform { choices } else { item } >> step.bit) & one;
            own.update(|own| own * 3 + one);
            match &step.action {
                Action::Store => when(bit.ne(0), || out.at(global_id(0)).update(|x| x + own.get())),
                Action::AddNeighbour => {
                    ring.set(item, own.get());
                    barrier();
                    own.update(|own| own + ring.get((item + 1) & 7));
                    barrier();
                }
                Action::If(a, b) => _ = if_else(bit.ne(0), || self.run(a), || self.run(b)),
                Action::Repeat(body) => for_range(0, 2 * bit, |_| self.run(body)),
            }
        }
    }
}

/// One group, in lockstep.
#[derive(Default)]
struct OnHost {
    choices: i64,
    own: [i64; GROUP],
    out: [i64; GROUP],
    victim_ran: Vec<i64>,
}

impl OnHost {
    fn run(&mut self, steps: &[Step], items: &[usize]) {
        for step in steps {
            self.victim_ran.extend(items.contains(&(VICTIM % GROUP)).then_some(step.id));
            items.iter().for_each(|&i| self.own[i] = self.own[i].wrapping_mul(3).wrapping_add(1));
            let has_bit = |&&i: &&usize| if step.is_uniform { self.choices } else { i as i64 } >> step.bit & 1 == 1;
            let (with, without): (Vec<usize>, Vec<usize>) = items.iter().partition(has_bit);
            let old = self.own;
            match &step.action {
                Action::Store => {
                    with.iter().for_each(|&i| self.out[i] = self.out[i].wrapping_add(old[i]))
                }
                Action::AddNeighbour => {
                    items
                        .iter()
                        .for_each(|&i| self.own[i] = old[i].wrapping_add(old[(i + 1) % GROUP]));
                }
                Action::If(a, b) => {
                    self.run(a, &with);
                    self.run(b, &without);
                }
                Action::Repeat(body) => (0..2).for_each(|_| self.run(body, &with)),
            }
        }
    }
}

#[test]
fn a_trap_anywhere_spares_the_other_groups() -> Outcome {
    let device = device!();
    for seed in crate::seeds(2)? {
        let mut count = 0;
        let steps = steps(&mut Rng::with_seed(seed), &mut count, 2, true);
        let definition = kernel!(nest, |one: Global<i64>,
                                        given: Exp<(i64, i64)>,
                                        out: Global<i64>| {
            let ((choices, failing), ring) = (given.split(), local_slice(GROUP as u32));
            OnDevice { one, choices, failing, out, ring, own: var("own", local_id(0)) }.run(&steps);
        })?;
        let (kernel, one) = (definition.compile(device)?, device.buffer(&[1])?);
        for choices in 0..8 {
            let mut host = OnHost { choices, own: [0, 1, 2, 3, 4, 5, 6, 7], ..OnHost::default() };
            host.run(&steps, &[0, 1, 2, 3, 4, 5, 6, 7]);
            for failing in -1..count {
                let (grid, out) = (Grid::new([3 * GROUP], [GROUP]), device.zeroed(3 * GROUP)?);
                // SAFETY: barriers part the ring's writes from its reads, and only uniform steps
                // hold barriers.
                let outcome =
                    unsafe { kernel.launch_trusted(grid, (&one, (choices, failing), &out)) };
                let context = format!("seed {seed}, choices {choices}, failing at {failing}");
                let traps = host.victim_ran.contains(&failing);
                assert_eq!(matches!(outcome, Err(Error::Fault(_))), traps, "{context}");
                for (group, results) in out.to_vec()?.chunks(GROUP).enumerate() {
                    assert!(results == host.out || traps && group == VICTIM / GROUP, "{context}");
                }
            }
        }
    }
    Ok(())
}
