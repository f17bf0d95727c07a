//! Generates a module of many closures, to show how compile time and memory grow.
//!
//! Every closure has its own body, is stored in one array and is called from there, so none can be
//! dropped or shared.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::Result;
use crate::suite::Case;

const CLOSURES_PER_FUNCTION: i64 = 50;

pub fn generate(closures: i64, folder: &Path) -> Result<Case> {
    let name = format!("closures_{closures}");
    let mut out = BufWriter::new(File::create(folder.join(format!("{name}.ilx")))?);
    let mut checksum = 0i64;
    for i in 0..closures {
        let (operation, value) = match i % 3 {
            0 => ("add", checksum.wrapping_add(i)),
            1 => ("xor", checksum ^ i),
            _ => ("sub", checksum.wrapping_sub(i)),
        };
        checksum = value.wrapping_mul(2 * i + 3).wrapping_add(closures);
        writeln!(
            out,
            "closure C{i} [n: i64] (x: i64) (y: i64) : i64 {{
               ldarg x; ldarg y; {operation}; ldc i64 {}; mul; ldenv n; add; ret }}",
            2 * i + 3
        )?;
    }
    let mut fill_all = String::new();
    for first in (0..closures).step_by(CLOSURES_PER_FUNCTION as usize) {
        writeln!(out, "fn fill{first}(all: array<Step>): unit {{")?;
        for i in first..closures.min(first + CLOSURES_PER_FUNCTION) {
            writeln!(out, "  ldarg all; ldc i64 {i}; ldarg all; ldlen; newclo C{i}; stelem")?;
        }
        writeln!(out, "  ldunit; ret }}")?;
        fill_all += &format!("ldloc all; call fill{first}; pop\n");
    }
    writeln!(
        out,
        "type Step = i64 -> i64 -> i64
         import fn print_i64(x: i64): unit
         fn main(): unit {{
           local all: array<Step>; local i: i64; local sum: i64
           ldc i64 {closures}; ldzero Step; newarr Step; stloc all
           {fill_all}
         next:
           ldloc all; ldloc i; ldelem; ldloc sum; ldloc i; callfunc (i64) (i64) : i64; stloc sum
           ldloc i; ldc i64 1; add; stloc i
           ldloc i; ldloc all; ldlen; clt; brtrue next
           ldloc sum; tail call print_i64
         }}"
    )?;
    out.flush()?;
    Ok(Case {
        name,
        folder: folder.into(),
        arguments: "0".into(),
        expected: checksum.to_string().into(),
    })
}
