//! Random nests of barriers, uniform control and divergent control, with one item trapping at each
//! place in turn.

use std::iter;

use fastrand::Rng;
use ilx_kernel::*;

use crate::Outcome;

/// The sizes of group: less than a GPU runs in lockstep, and more.
const GROUPS: [usize; 2] = [8, 80];

/// The item of the second group that traps.
const VICTIM: usize = 5;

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
    /// Adds to a variable that nothing else changes, and adds that to the result.
    Store,
    AddNeighbour,
    If(Vec<Step>, Vec<Step>),
    /// No rounds or two, which are counted at their start or at their end.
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
    total: Var<i64>,
}

impl OnDevice {
    fn run(self, steps: &[Step]) {
        let OnDevice { one, choices, failing, out, ring, own, total } = self;
        for step in steps {
            let (item, is_victim) = (local_id(0), global_id(0).eq(local_size(0) + VICTIM as i64));
            let one = one.get((failing.eq(step.id) & is_victim).cast::<i64>());
            let bit = (if step.is_uniform { choices } else { item } >> step.bit) & one;
            own.update(|own| own * 3 + one);
            match &step.action {
                Action::Store => when(bit.ne(0), || {
                    total.update(|total| total + own.get());
                    out.at(global_id(0)).update(|x| x + total.get());
                }),
                Action::AddNeighbour => {
                    ring.set(item, own.get());
                    barrier();
                    own.update(|own| own + ring.get((item + 1) % local_size(0)));
                    barrier();
                }
                Action::If(a, b) => _ = if_else(bit.ne(0), || self.run(a), || self.run(b)),
                Action::Repeat(body) if step.id % 2 == 1 => {
                    for_range(0, 2 * bit, |_| self.run(body))
                }
                Action::Repeat(body) => {
                    let left = var("left", 2 * bit);
                    while_loop(
                        || left.get().gt(0),
                        || {
                            left.update(|left| left - 1);
                            self.run(body);
                        },
                    );
                }
            }
        }
    }
}

/// One group, in lockstep.
struct OnHost {
    choices: i64,
    own: Vec<i64>,
    total: Vec<i64>,
    out: Vec<i64>,
    victim_ran: Vec<i64>,
}

impl OnHost {
    fn after(steps: &[Step], choices: i64, group: usize) -> OnHost {
        let (own, zeros) = ((0..group as i64).collect(), vec![0; group]);
        let mut host =
            OnHost { choices, own, total: zeros.clone(), out: zeros, victim_ran: vec![] };
        host.run(steps, &Vec::from_iter(0..group));
        host
    }

    fn run(&mut self, steps: &[Step], items: &[usize]) {
        for step in steps {
            self.victim_ran.extend(items.contains(&VICTIM).then_some(step.id));
            items.iter().for_each(|&i| self.own[i] = self.own[i].wrapping_mul(3).wrapping_add(1));
            let bits = |i: usize| if step.is_uniform { self.choices } else { i as i64 };
            let has_bit = |&&i: &&usize| (bits(i) >> step.bit) & 1 == 1;
            let (with, without): (Vec<usize>, Vec<usize>) = items.iter().partition(has_bit);
            let old = self.own.clone();
            match &step.action {
                Action::Store => {
                    for i in with {
                        self.total[i] = self.total[i].wrapping_add(old[i]);
                        self.out[i] = self.out[i].wrapping_add(self.total[i]);
                    }
                }
                Action::AddNeighbour => {
                    items
                        .iter()
                        .for_each(|&i| self.own[i] = old[i].wrapping_add(old[(i + 1) % old.len()]));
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
    // PoCL compiles anew for each size of group, and runs no items in lockstep.
    let groups = &GROUPS[..if device.info().kind() == DeviceKind::Cpu { 1 } else { 2 }];
    // The first traps at the end of a loop with barriers. In the second, a round may pass none.
    for seed in crate::seeds(&[1, 5])? {
        let mut count = 0;
        let steps = steps(&mut Rng::with_seed(seed), &mut count, 2, true);
        let definition =
            kernel!(nest, |one: Global<i64>, given: Exp<(i64, i64)>, out: Global<i64>| {
                let ((choices, failing), ring) = (given.split(), local_slice(GROUPS[1] as u32));
                let (own, total) = (var("own", local_id(0)), var("total", 0));
                OnDevice { one, choices, failing, out, ring, own, total }.run(&steps);
            })?;
        // SAFETY: that kernel is launched only with no step failing.
        let unchecked = unsafe { Options::default().without_checks() };
        let kernels = [definition.compile(device)?, definition.compile_with(device, &unchecked)?];
        let one = device.buffer(&[1])?;
        for (choices, &group) in (0..8).flat_map(|choices| iter::repeat(choices).zip(groups)) {
            let host = OnHost::after(&steps, choices, group);
            for (kernel, failing) in
                iter::repeat(&kernels[0]).zip(-1..count).chain([(&kernels[1], -1)])
            {
                let (grid, out) = (Grid::new([3 * group], [group]), device.zeroed(3 * group)?);
                // SAFETY: barriers part the ring's writes from its reads, and only uniform steps
                // hold barriers.
                let outcome =
                    unsafe { kernel.launch_trusted(grid, (&one, (choices, failing), &out)) };
                let context = format!("seed {seed}, choices {choices}, failing at {failing}");
                let traps = host.victim_ran.contains(&failing);
                assert_eq!(matches!(outcome, Err(Error::Fault(_))), traps, "{context}");
                for (index, results) in out.to_vec()?.chunks(group).enumerate() {
                    assert!(results == host.out || traps && index == 1, "{context}");
                }
            }
        }
    }
    Ok(())
}
