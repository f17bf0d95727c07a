//! The verifier.

use crate::{Error, Module, Verified};

impl Module {
    /// Checks every rule of ILX.
    pub fn verify(self) -> Result<Verified, Error> {
        todo!()
    }

    /// Verifies what a pass made from a verified module, which may exceed the limits a little.
    #[doc(hidden)]
    pub fn verify_derived(self) -> Result<Verified, Error> {
        todo!()
    }
}
