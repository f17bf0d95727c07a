//! Fuel. Compiled code counts a *slice* of it down in the context, and asks for the next when that
//! goes below zero. The sum that it spends does not depend on the slices.

use ilx::host::TrapKind;

use super::machine::{Machine, Stop};

/// How many bytes that are filled, copied, compared or collected cost one unit.
pub const BYTES_PER_UNIT: usize = 16;

/// The fuel that is not in the context.
pub(super) struct Tank {
    reserve: u64,
    /// The size of a slice, after each of which an async call yields.
    slice: u64,
}

impl Tank {
    /// The largest slice. It leaves room below zero for any one cost.
    const UNBROKEN: u64 = 1 << 62;

    pub fn new(yield_every: Option<u64>) -> Tank {
        Tank { reserve: 0, slice: yield_every.unwrap_or(u64::MAX).clamp(1, Tank::UNBROKEN) }
    }
}

impl Machine {
    /// What is left, unless more has been spent than there was.
    pub fn fuel(&self) -> Option<u64> {
        // SAFETY: the context outlives this `Machine`.
        self.shared_state().tank.reserve.checked_add_signed(unsafe { (*self.0).fuel })
    }

    pub fn set_fuel(&mut self, units: u64) {
        let tank = &mut self.state().tank;
        let slice = units.min(tank.slice);
        tank.reserve = units - slice;
        // SAFETY: the context outlives this `Machine`.
        unsafe { (*self.0).fuel = slice as i64 };
    }

    /// Starts the next slice, if there is fuel for it.
    pub(super) fn refuel(&mut self) -> Result<(), Box<Stop>> {
        let left = self.fuel();
        self.set_fuel(left.unwrap_or(0));
        left.map(drop).ok_or_else(|| self.trap(TrapKind::OutOfFuel))
    }

    /// Pays for filling `bytes`. Compiled code tests for a debt when the service returns.
    #[inline(always)]
    pub(super) fn spend_on(&mut self, bytes: usize) {
        // SAFETY: the context outlives this `Machine`.
        unsafe { (*self.0).fuel = (*self.0).fuel.wrapping_sub((bytes / BYTES_PER_UNIT) as i64) };
    }
}
