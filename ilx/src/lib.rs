//! A typed IL with first-class closures: text form, verifier, interpreter and expression trees.
