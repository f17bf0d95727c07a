//! The parts of an image that every later release can read: the module as text, and the options as
//! names and values.

use std::str::FromStr;

use ilx::{Body, DeclKind, Instr, Location, Module, Name, Verified};
use ilx_erase::Mode;
use ilx_lower::{Diagnostics, Pass};

use crate::{Cpu, ImageError, Options};

/// Stands for the sources of this compiler, among an image's options.
const COMPILER: (&str, &str) = ("compiler", env!("ILX_COMPILER_FINGERPRINT"));

/// Whether this very compiler encoded these options.
pub(crate) fn is_this_compiler(pairs: &[(String, String)]) -> bool {
    pairs.iter().any(|(name, value)| (name.as_str(), value.as_str()) == COMPILER)
}

/// `module` as ILX text that gives the same backtraces.
pub(crate) fn text(module: &Verified) -> String {
    let mut copy = module.clone().into_module();
    for id in module.function_ids() {
        if let Some(body) = &mut copy[id].body {
            mark_positions(module, body);
        }
    }
    for id in module.type_ids() {
        if let DeclKind::Closure(closure) = &mut copy[id].kind {
            mark_positions(module, &mut closure.body);
        }
    }
    copy.to_string()
}

/// Until the first `loc`, an instruction's position is its own place in the text, which printing
/// would change. So this gives those instructions marks too.
fn mark_positions(module: &Module, body: &mut Body) {
    let is_mark = |(instr, _): &(Instr, _)| matches!(instr, Instr::Loc(_));
    let marked = body.code.split_off(body.code.iter().position(is_mark).unwrap_or(body.code.len()));
    let mut current = None;
    for (instr, span) in std::mem::take(&mut body.code) {
        let is_operation = !matches!(instr, Instr::Label(_) | Instr::Try(_) | Instr::EndTry);
        if is_operation && current.replace(span) != Some(span) {
            // Line 0 is no place.
            let nowhere = || Location { file: "".into(), line: 0, column: 0 };
            body.code.push((Instr::Loc(module.locate(span).unwrap_or_else(nowhere)), span));
        }
        body.code.push((instr, span));
    }
    body.code.extend(marked);
}

/// `source_name` is the module's. A name that stands for a list comes once for each item.
pub(crate) fn encode_options(source_name: &str, options: &Options) -> Vec<(String, String)> {
    // A loaded program rebuilds its compiler from these, so each option that affects code is needed.
    let Options {
        optimise,
        entry_points,
        live,
        mode,
        // The image's platform says this, and a program that is loaded runs where it is.
        target: _,
        cpu,
        heap_limit,
        stack_limit,
        interruptible,
        fuel,
        perf_map,
        debug_info,
        prepare_image: _,
        diagnostics: Diagnostics { verify, recheck, skipped, max_changes, list_after: _ },
        collect_always,
        nursery_size,
    } = options;
    let mut pairs = Vec::new();
    let mut add = |name: &str, value: &dyn ToString| pairs.push((name.into(), value.to_string()));
    add(COMPILER.0, &COMPILER.1);
    add("source", &source_name);
    add("optimise", optimise);
    add("all functions", &entry_points.is_none());
    entry_points.iter().flatten().for_each(|name| add("entry point", name));
    add("live", live);
    add("pointers", &(*mode == Mode::Pointers));
    add("portable", &(*cpu == Cpu::Portable));
    add("heap limit", heap_limit);
    add("stack limit", stack_limit);
    add("interruptible", interruptible);
    add("fuel", fuel);
    add("perf map", perf_map);
    add("debug info", debug_info);
    add("verify", verify);
    add("recheck", recheck);
    skipped.iter().for_each(|pass| add("skip", pass));
    max_changes.iter().for_each(|changes| add("max changes", changes));
    add("collect always", collect_always);
    nursery_size.iter().for_each(|size| add("nursery size", size));
    pairs
}

/// The source's name and the options. What another release added, and this one lacks, is ignored.
pub(crate) fn decode_options(pairs: &[(String, String)]) -> Result<(Name, Options), ImageError> {
    let mut source_name = Name::default();
    let mut options = Options::default().prepare_image(true);
    for (name, value) in pairs {
        match name.as_str() {
            "source" => source_name = value.as_str().into(),
            "optimise" => options.optimise = parse(value)?,
            "all functions" => options.entry_points = (!parse::<bool>(value)?).then(Vec::new),
            "entry point" => {
                options.entry_points.get_or_insert_default().push(value.as_str().into())
            }
            "live" => options.live = parse(value)?,
            "pointers" if parse(value)? => options.mode = Mode::Pointers,
            "portable" if parse(value)? => options.cpu = Cpu::Portable,
            "heap limit" => options.heap_limit = parse(value)?,
            "stack limit" => options.stack_limit = parse(value)?,
            "interruptible" => options.interruptible = parse(value)?,
            "fuel" => options.fuel = parse(value)?,
            "perf map" => options.perf_map = parse(value)?,
            "debug info" => options.debug_info = parse(value)?,
            "verify" => options.diagnostics.verify = parse(value)?,
            "recheck" => options.diagnostics.recheck = parse(value)?,
            "skip" => options.diagnostics.skipped.extend(Pass::named(value)),
            "max changes" => options.diagnostics.max_changes = Some(parse(value)?),
            "collect always" => options.collect_always = parse(value)?,
            "nursery size" => options.nursery_size = Some(parse(value)?),
            _ => {}
        }
    }
    Ok((source_name, options))
}

fn parse<T: FromStr>(value: &str) -> Result<T, ImageError> {
    value.parse().map_err(|_| ImageError::Damaged)
}
