//! Turns any text into an identifier that means nothing to OpenCL C.

use rustc_hash::{FxHashMap, FxHashSet};

/// Keywords, types and lower-case macros; then the built-ins that translated code calls. Hiding any
/// other built-in does no harm.
const RESERVED: &str = "auto break case const continue default do else enum extern for goto if \
    inline register restrict return signed sizeof static struct switch typedef union unsigned void \
    volatile while asm typeof true false complex imaginary global local constant private generic \
    kernel read_only write_only read_write uniform pipe vec_step kernel_exec linux unix i386 main \
    defined printf barrier min max fabs sqrt floor ceil trunc rint exp exp2 expm1 log log2 log10 \
    log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh cbrt pow atan2 hypot fmod";

/// Each may be followed by the size of a vector or matrix.
const TYPES: &str =
    "bool char uchar short ushort int uint long ulong half float double quad ulonglong";

const RESERVED_PREFIXES: &str = "ilx_ cl_ cles_ as_ get_ atom_ atomic_ memory_ pocl_ CL_ CLK_";

const LONGEST: usize = 48;

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The identifiers of one C name space.
#[derive(Default)]
pub struct Names {
    taken: FxHashSet<String>,
    /// The last number that was put after each stem.
    numbers: FxHashMap<String, usize>,
}

impl Names {
    /// Keeps `name` from being given out.
    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(name.into());
    }

    /// A new identifier that is as like `wanted` as is safe.
    pub fn fresh(&mut self, wanted: &str) -> String {
        let stem = safe(wanted);
        let mut name = stem.clone();
        while !self.taken.insert(name.clone()) {
            let number = self.numbers.entry(stem.clone()).or_insert(1);
            *number += 1;
            name = format!("{stem}{}{number}", if stem.ends_with('_') { "v" } else { "_" });
        }
        name
    }
}

fn safe(wanted: &str) -> String {
    let words = wanted.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_");
    name.truncate(LONGEST);
    let is_among = |list: &str, word: &str| list.split(' ').any(|entry| entry == word);
    let with_number = format!("{name}_");
    if !is_identifier(&name) || RESERVED_PREFIXES.split(' ').any(|p| with_number.starts_with(p)) {
        name.insert(0, 'v');
    }
    // Drivers define macros of their own, in capitals.
    let may_be_macro = name.len() > 1 && !name.contains(|c: char| c.is_ascii_lowercase());
    let element = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == 'x');
    if may_be_macro || name.ends_with("_t") || is_among(RESERVED, &name) || is_among(TYPES, element)
    {
        name.push('_');
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_kept_unless_they_mean_something() {
        let mut names = Names::default();
        let wanted =
            ["x", "x", "x_2", "int", "int", "float4x4", "M_PI", "0", "", "é*/;", "__local"];
        let given = ["x", "x_2", "x_2_2", "int_", "int_v2", "float4x4_", "M_PI_", "v0", "v", "v_2"];
        assert_eq!(wanted.map(|name| names.fresh(name))[..10], given);
        assert_eq!(
            ["ilx_status", "size_t"].map(|name| names.fresh(name)),
            ["vilx_status", "size_t_"]
        );
    }
}
