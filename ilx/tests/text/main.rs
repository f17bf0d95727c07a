//! Tests of the parser, the printer and the verifier.

mod conformance;
