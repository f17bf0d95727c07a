//! The cache of `ilx run`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::Folder;

fn printing(number: i64) -> String {
    format!(
        "import fn print_i64(x: i64): unit fn main(): unit {{ ldc i64 {number}; tail call print_i64 }}"
    )
}

impl Folder {
    fn entries(&self) -> Vec<PathBuf> {
        let listing = fs::read_dir(self.0.path().join("cache/ilx/programs")).unwrap();
        listing.map(|entry| entry.unwrap().path()).collect()
    }

    /// Runs a line with one `ilx run --stats`, which must print `output`. Says if that was a hit.
    #[track_caller]
    pub fn hits(&self, line: &str, output: &str) -> bool {
        let outcome = self.shell(line);
        assert_eq!((outcome.code, outcome.stdout.trim()), (Some(0), output), "{}", outcome.stderr);
        let was_loaded = outcome.stderr.contains("load from cache:");
        assert_ne!(was_loaded, outcome.stderr.contains("front end:"));
        was_loaded
    }
}

const RUN: &str = "ilx run --stats a.ilx";

#[test]
fn only_the_same_source_options_and_build_hit() {
    let folder = Folder::with("a.ilx", printing(1));
    assert!(!folder.hits("ilx run --stats --no-cache a.ilx", "1"));
    assert!(!folder.0.path().join("cache").exists());
    assert!(!folder.hits(RUN, "1"));
    assert!(folder.hits(RUN, "1"));
    for other in [
        "ilx run --stats --no-cache a.ilx",
        "ilx run --stats -O0 a.ilx",
        "ilx run --stats --mode pointers a.ilx",
        "ilx run --stats -g a.ilx",
        "ilx run --stats --heap-limit 1M a.ilx",
        "cp a.ilx b.ilx; ilx run --stats b.ilx",
        "cp $ILX other; ./other run --stats a.ilx",
    ] {
        assert!(!folder.hits(other, "1"), "{other}");
    }
    assert!(!folder.hits(
        "cp -p a.ilx old; sed -i 's/ 1;/ 2;/' a.ilx; touch -r old a.ilx; ilx run --stats a.ilx",
        "2"
    ));
}

#[test]
fn behind_a_loader_another_build_does_not_hit() {
    let folder = Folder::with("a.ilx", printing(1));
    let run = |command| format!("$LOADER {command} run --stats a.ilx");
    assert!(!folder.hits(&run("$ILX"), "1"));
    assert!(folder.hits(&run("$ILX"), "1"));
    let build = ilx_cli::BUILD;
    let rebuild = format!("LC_ALL=C sed 's/{build}/{}/g' $ILX > other", build.replace('+', "-"));
    folder.shell(&rebuild).success();
    assert!(!folder.hits(&run("./other"), "1"));
}

#[test]
fn a_cached_program_has_new_arguments_and_limits_and_the_same_backtrace() {
    let text = "let n = int_of_string Sys.argv.(1)
                let () = print_int (Array.length (Sys.opaque_identity (Array.make n 0)))";
    let folder = Folder::with("a.ml", text);
    assert!(!folder.hits("ilx run --stats a.ml 5", "5"));
    assert!(folder.hits("ilx run --stats a.ml 1000000", "1000000"));
    let starved = folder.shell("ilx run --heap-limit 1M a.ml 1000000");
    assert!(starved.stderr.contains("Out_of_memory"), "{starved:?}");

    let folder = Folder::with("a.ilx", "fn main(): unit {\n ldstr \"boom\"; box str; throw }");
    let [first, second] = [(); 2].map(|()| folder.shell("ilx run a.ilx"));
    assert!(first.stderr.contains("\"boom\"\n  in main at a.ilx:2:25"), "{first:?}");
    assert_eq!(first, second);
}

#[test]
fn a_damaged_entry_is_replaced() {
    let folder = Folder::with("a.ilx", printing(2));
    folder.hits(RUN, "2");
    let [other] = &folder.entries()[..] else { panic!("expected one entry") };
    let another_program = fs::read(other).unwrap();
    fs::remove_file(other).unwrap();
    fs::write(folder.0.path().join("a.ilx"), printing(1)).unwrap();
    folder.hits(RUN, "1");
    let [entry] = &folder.entries()[..] else { panic!("expected one entry") };
    let whole = fs::read(entry).unwrap();

    let flipped = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x10;
        bytes
    };
    let cut = whole[..whole.len() - 1].to_vec();
    let flips = [0, whole.len() / 2, whole.len() - 1].map(flipped);
    for damaged in [Vec::new(), cut, another_program].into_iter().chain(flips) {
        fs::write(entry, damaged).unwrap();
        assert!(!folder.hits(RUN, "1"));
    }
    for change in ["chmod g+w $entry", "rm $entry; mkfifo $entry"] {
        assert!(!folder.hits(&format!("entry={}; {change}; {RUN}", entry.display()), "1"));
    }
    assert!(folder.hits(RUN, "1"));
}

#[test]
fn a_cache_that_cannot_be_used_costs_only_time() {
    for obstacle in [
        "touch cache",
        "XDG_CACHE_HOME=/proc/none",
        "ulimit -f 0",
        "mkdir -p cache/ilx; ln -s $PWD cache/ilx/programs",
    ] {
        let folder = Folder::with("a.ilx", printing(1));
        let twice = folder.shell(&format!("{obstacle}; ilx run a.ilx && {RUN}"));
        assert_eq!((twice.code, &*twice.stdout), (Some(0), "1\n1\n"), "{obstacle}");
        assert!(twice.stderr.starts_with("front end:"), "{obstacle}: {}", twice.stderr);
    }
}

#[test]
fn the_folder_is_private_and_loses_what_was_used_least_recently() {
    let folder = Folder::with("a.ilx", printing(1));
    folder.hits("umask 0; mkdir -p cache/ilx/programs; ilx run --stats a.ilx", "1");
    let programs = folder.0.path().join("cache/ilx/programs");
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&programs), mode(&folder.entries()[0])], [0o700, 0o600]);

    let crowd = "cd cache/ilx/programs; touch -d '3 days ago' *; truncate -s 200M older newer
                 touch -d '2 days ago' older; touch -d yesterday newer";
    folder.shell(crowd).success();
    assert!(folder.hits(RUN, "1"));
    assert!(!folder.hits("ilx run --stats -O0 a.ilx", "1"));
    assert!(!programs.join("older").exists() && programs.join("newer").exists());

    folder.shell("cd cache/ilx/programs; touch -d '2 days ago' {1..1100}").success();
    assert!(!folder.hits("ilx run --stats -g a.ilx", "1"));
    assert_eq!(folder.entries().len(), 1000);
    assert!(folder.hits(RUN, "1"));
}

#[test]
fn eight_processes_race_on_one_cache() {
    let folder = Folder::with("0.ilx", printing(0));
    fs::write(folder.0.path().join("1.ilx"), printing(1)).unwrap();
    // Each also deletes and damages what the others are writing and reading.
    let race = r#"
        racer() {
          for round in 0 1 2; do
            n=$((($1 + round) % 2))
            [[ $(ilx run $n.ilx 2>&1) == $n ]] || echo "racer $1 failed"
            for entry in cache/ilx/programs/*; do
              if (($1 == 0)); then rm -f $entry; elif (($1 == 1)); then truncate -c -s 300 $entry; fi
            done
          done
        }
        for i in {0..7}; do racer $i & done; wait; ilx run 0.ilx; ilx run 1.ilx"#;
    assert_eq!(folder.shell(race).success(), "0\n1\n");
    assert_eq!(folder.entries().len(), 2);
    assert!(folder.hits("ilx run --stats 0.ilx", "0") && folder.hits("ilx run --stats 1.ilx", "1"));
}
