//! How each compiler builds and runs a program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::process::{self, Finished};
use crate::results::Sample;
use crate::suite::Case;
use crate::{Result, workspace};

pub struct Toolchain {
    pub label: String,
    kind: Kind,
}

enum Kind {
    Ilx { command: PathBuf, options: &'static [&'static str] },
    Ocaml { prefix: PathBuf },
    Mlton { command: PathBuf },
    Fsharp { dotnet: PathBuf, compiler: PathBuf, references: Vec<PathBuf> },
}

const DOTNET_CONFIGURATION: &str = r#"{"runtimeOptions": {
  "tfm": "net10.0",
  "framework": {"name": "Microsoft.NETCore.App", "version": "10.0.0"},
  "configProperties": {"System.GC.Concurrent": false, "System.Globalization.Invariant": true}}}"#;

/// MLton's fastest settings include a small fixed heap, in which only this program does not fit.
const TOO_LARGE_FOR_MLTON_HEAP: &str = "binary_trees";

impl Toolchain {
    /// Without a `command`, builds this workspace's.
    pub fn ilx(command: Option<&Path>) -> Result<Toolchain> {
        let command = match command {
            Some(command) => existing(command)?,
            None => build_ilx()?,
        };
        Ok(Toolchain { label: "ILX".into(), kind: Kind::Ilx { command, options: &[] } })
    }

    /// The same command with `--open-world`, if this is ILX.
    pub fn in_open_world(&self) -> Option<Toolchain> {
        let Kind::Ilx { command, .. } = &self.kind else { return None };
        let kind = Kind::Ilx { command: command.clone(), options: &["--open-world"] };
        Some(Toolchain { label: "ILX, open".into(), kind })
    }

    pub fn ocaml(prefix: &Path) -> Result<Toolchain> {
        let prefix = existing(prefix)?;
        let setting = |name| process::run(ocamlopt(&prefix).args(["-config-var", name]));
        let flambda = if setting("flambda")?.line() == "true" { " flambda" } else { "" };
        let label = format!("ocamlopt {}{flambda}", setting("version")?.line());
        Ok(Toolchain { label, kind: Kind::Ocaml { prefix } })
    }

    pub fn mlton(prefix: &Path) -> Result<Toolchain> {
        let command = existing(&prefix.join("bin/mlton"))?;
        let label = process::run(&mut Command::new(&command))?.line();
        let label = label.split(['+', '-']).next().unwrap_or_default().into();
        Ok(Toolchain { label, kind: Kind::Mlton { command } })
    }

    pub fn fsharp(prefix: &Path) -> Result<Toolchain> {
        // conda-forge puts the SDK under lib/dotnet.
        let root = existing(&prefix.join("lib/dotnet")).or_else(|_| existing(prefix))?;
        let compiler = version_10(&root.join("sdk"))?.join("FSharp");
        let pack = version_10(&root.join("packs/Microsoft.NETCore.App.Ref"))?;
        let mut references = entries(&pack.join("ref/net10.0"))?;
        references.retain(|file| file.extension().is_some_and(|extension| extension == "dll"));
        references.push(compiler.join("FSharp.Core.dll"));
        let kind = Kind::Fsharp { dotnet: root.join("dotnet"), compiler, references };
        Ok(Toolchain { label: "F#".into(), kind })
    }

    /// The version of `case` that this toolchain takes, if there is one.
    pub fn source(&self, case: &Case) -> Option<PathBuf> {
        let extensions: &[_] = match self.kind {
            Kind::Ilx { .. } => &["ilx", "ml"],
            Kind::Ocaml { .. } => &["ml"],
            Kind::Mlton { .. } => &["sml"],
            Kind::Fsharp { .. } => &["fs"],
        };
        let file = |extension| case.folder.join(&case.name).with_extension(extension);
        extensions.iter().map(file).find(|file| file.exists())
    }

    /// Builds `source` in `folder`, runs it, and keeps the better of this and `earlier`.
    pub fn sample(
        &self,
        case: &Case,
        source: &Path,
        folder: &Path,
        earlier: Option<Sample>,
    ) -> Result<Sample> {
        fs::create_dir_all(folder)?;
        let run = |command: &mut Command| run_case(command, case);
        // A build that takes seconds is timed once.
        let once = |build: &dyn Fn() -> Result<Finished>| {
            earlier.map_or_else(|| build().map(|own| own.cpu_ms), |own| Ok(own.compile_ms))
        };
        let sample = match &self.kind {
            Kind::Ilx { command, options } => {
                let arguments = ["run", "--no-cache", "--stats", "--alone"];
                let finished =
                    run(Command::new(command).args(arguments).args(*options).arg(source))?;
                let compile_ms = statistic(&finished, "compile cpu")?;
                Sample {
                    run_ms: finished.cpu_ms - compile_ms,
                    lazy_ms: statistic(&finished, "lazy compilation")?,
                    allocated_mib: statistic(&finished, "allocated")? / f64::from(1 << 20),
                    ..Sample::new(compile_ms, &finished)
                }
            }
            Kind::Ocaml { prefix } => {
                fs::copy(source, folder.join("program.ml"))?;
                let arguments = ["-O3", "-inline", "200", "program.ml", "-o", "program"];
                let build = process::run(ocamlopt(prefix).args(arguments).current_dir(folder))?;
                Sample::new(build.cpu_ms, &run(&mut Command::new(folder.join("program")))?)
            }
            Kind::Mlton { command } => {
                let compile_ms = once(&|| build_mlton(command, source, folder))?;
                let mut program = Command::new(folder.join("program"));
                if case.name != TOO_LARGE_FOR_MLTON_HEAP {
                    program.args(["@MLton", "fixed-heap", "4m", "--"]);
                }
                Sample::new(compile_ms, &run(&mut program)?)
            }
            Kind::Fsharp { dotnet, compiler, references } => {
                let compile_ms =
                    once(&|| build_fsharp(dotnet, compiler, references, source, folder))?;
                Sample::new(compile_ms, &run(Command::new(dotnet).arg(folder.join("program.dll")))?)
            }
        };
        Ok(earlier.map_or(sample, |earlier| earlier.best(sample)))
    }
}

/// Runs a program of `case`, on the case's `.input` file if it has one, and checks what it prints.
fn run_case(command: &mut Command, case: &Case) -> Result<Finished> {
    let input = case.folder.join(&case.name).with_extension("input");
    let input = if input.exists() { fs::File::open(input)?.into() } else { Stdio::null() };
    let finished = process::run_on(input, command.args(case.arguments.split_whitespace()))?;
    let [printed, expected] = [&finished.stdout, &case.expected].map(|text| text.trim_ascii_end());
    if printed != expected {
        let [printed, expected] = [printed, expected].map(String::from_utf8_lossy);
        return Err(format!("printed `{printed:.200}`, not `{expected:.200}`").into());
    }
    Ok(finished)
}

fn build_ilx() -> Result<PathBuf> {
    let target =
        std::env::var_os("CARGO_TARGET_DIR").map_or(workspace().join("target"), PathBuf::from);
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--release", "--package", "ilx-cli", "--target-dir"]).arg(&target);
    if !cargo.current_dir(workspace()).status()?.success() {
        return Err("the `ilx` command did not build".into());
    }
    Ok(workspace().join(target).join("release/ilx"))
}

/// The number on the line of `ilx run --stats` that starts with `name`.
fn statistic(finished: &Finished, name: &str) -> Result<f64> {
    let rest =
        finished.stderr.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(':'));
    let number = rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok());
    Ok(number.ok_or_else(|| format!("`--stats` gave no `{name}`"))?)
}

/// The installation's own tools come first on PATH, since it calls an assembler and a linker.
fn ocamlopt(prefix: &Path) -> Command {
    let mut path = prefix.join("bin:").into_os_string();
    path.push(std::env::var_os("PATH").unwrap_or_default());
    let mut command = Command::new(prefix.join("bin/ocamlopt"));
    command.env("PATH", path).env_remove("OCAMLLIB");
    let library = prefix.join("lib/ocaml");
    if library.join("stdlib.cmxa").exists() {
        command.env("OCAMLLIB", library);
    }
    command
}

fn build_mlton(command: &Path, source: &Path, folder: &Path) -> Result<Finished> {
    process::run(
        Command::new(command)
            .args(["-default-type", "int64", "-codegen", "c", "-cc-opt", "-O2"])
            .args(["-const", "MLton.detectOverflow false", "-output"])
            .args([&folder.join("program"), source]),
    )
}

fn build_fsharp(
    dotnet: &Path,
    compiler: &Path,
    references: &[PathBuf],
    source: &Path,
    folder: &Path,
) -> Result<Finished> {
    fs::copy(compiler.join("FSharp.Core.dll"), folder.join("FSharp.Core.dll"))?;
    fs::write(folder.join("program.runtimeconfig.json"), DOTNET_CONFIGURATION)?;
    process::run(
        Command::new(dotnet)
            .arg(compiler.join("fsc.dll"))
            .args(["--nologo", "--target:exe", "--optimize+", "--tailcalls+", "--debug-"])
            .args(["--noframework", "--targetprofile:netcore", "--nocopyfsharpcore"])
            .args(references.iter().map(|file| format!("-r:{}", file.display())))
            .args(["-o", "program.dll"])
            .arg(source)
            .env("DOTNET_CLI_TELEMETRY_OPTOUT", "1")
            .current_dir(folder),
    )
}

fn existing(path: &Path) -> Result<PathBuf> {
    Ok(path.canonicalize().map_err(|error| format!("{}: {error}", path.display()))?)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(existing(folder)?)?.map(|entry| Ok(entry?.path())).collect()
}

fn version_10(folder: &Path) -> Result<PathBuf> {
    let is_10 = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"10."))
    };
    let newest = entries(folder)?.into_iter().filter(is_10).max();
    Ok(newest.ok_or_else(|| {
        format!("{} has no version 10; pass --dotnet or --without fsharp", folder.display())
    })?)
}
