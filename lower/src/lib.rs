//! Instantiates erased ILX as SSA and optimises its closures away.
