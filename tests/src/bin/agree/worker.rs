//! Runs the engines in a child process, which may crash or hang without ending the search.
//!
//! The parent writes a language, an engine and a program to the child's standard input, and reads a
//! transcript from its standard output. Each of those is a length on a line, and then the text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{self, Child, ChildStdout, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use ilx_tests::Engine;
use ilx_tests::generate::Script;

use crate::judge::Language;
use crate::ocaml;

/// A worker that waits for ever uses no processor time, so the clock also counts, at this many
/// times the limit. That leaves room for a busy machine.
const PATIENCE: u32 = 30;

/// The parent's side.
pub struct Worker {
    child: Child,
    replies: BufReader<ChildStdout>,
    errors: File,
}

impl Worker {
    pub fn start(timeout: f64) -> Worker {
        let errors = tempfile::tempfile().expect("there is room for a temporary file");
        let mut child = ilx_tests::runner::this_program()
            .args(["worker", &timeout.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(errors.try_clone().expect("the file can be shared"))
            .spawn()
            .expect("this program can be started again");
        let replies = BufReader::new(child.stdout.take().expect("it is piped"));
        Worker { child, replies, errors }
    }

    /// The transcript of `text` on `engine`, or else how the worker died.
    pub fn run(
        &mut self,
        language: Language,
        engine: Engine,
        text: &str,
    ) -> Result<String, String> {
        let requests = self.child.stdin.as_mut().expect("it is piped");
        let language = format!("{language:?}");
        let sent =
            [&language, &engine.to_string(), text].iter().try_for_each(|it| send(requests, it));
        sent.and_then(|()| receive(&mut self.replies)).map_err(|_| self.last_words())
    }

    fn last_words(&mut self) -> String {
        let status = self.child.wait().expect("it is our child");
        let mut words = Vec::new();
        let read = self.errors.rewind().and_then(|()| self.errors.read_to_end(&mut words));
        read.expect("a temporary file can be read");
        let words = String::from_utf8_lossy(&words);
        let lines: Vec<&str> = words.trim().lines().take(8).collect();
        format!("died ({status})\n{}", lines.join("\n"))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // This closes its input first, which ends it.
        self.child.wait().expect("it is our child");
    }
}

/// The child's side: answers requests until there are no more.
pub fn serve(timeout: f64) -> ExitCode {
    let (progress, news) = mpsc::channel();
    thread::spawn(move || watch(&news, Duration::from_secs_f64(timeout)));
    let mut input = io::stdin().lock();
    // A program goes to one engine after another, and is read only once.
    let mut last: Option<(String, Runner)> = None;
    while let [Ok(language), Ok(engine), Ok(text)] = [(); 3].map(|()| receive(&mut input)) {
        progress.send(State::Busy).expect("the watch goes on");
        last.take_if(|(known, _)| *known != text);
        let (_, run) = last.get_or_insert_with(|| (text.clone(), prepare(&language, &text)));
        let transcript = run(engine.parse().expect("the parent names an engine"));
        progress.send(State::Idle).expect("the watch goes on");
        send(&mut io::stdout(), &transcript).expect("the parent is waiting");
    }
    ExitCode::SUCCESS
}

/// Gives the transcript of one program on any engine.
type Runner = Box<dyn Fn(Engine) -> String>;

fn prepare(language: &str, text: &str) -> Runner {
    if language == format!("{:?}", Language::Ilx) {
        let script = Script::parse(text).expect("the parent has verified it");
        return Box::new(move |engine| script.transcript(&script.run(engine)));
    }
    match ocaml::translate(text) {
        Ok(module) => Box::new(move |engine| ocaml::run(&module, engine)),
        Err(diagnostic) => Box::new(move |_| diagnostic.clone()),
    }
}

enum State {
    Busy,
    Idle,
}

/// Ends the process once it has been busy with one request for too long.
fn watch(news: &Receiver<State>, limit: Duration) {
    while let Ok(State::Busy) = news.recv() {
        let processor = ProcessTime::now();
        let clock = Instant::now();
        while let Err(RecvTimeoutError::Timeout) = news.recv_timeout(limit / 10) {
            if processor.elapsed() > limit || clock.elapsed() > limit * PATIENCE {
                eprintln!("it hangs: there is no result after {limit:?}");
                process::exit(1);
            }
        }
    }
}

fn send(output: &mut impl Write, text: &str) -> io::Result<()> {
    output.write_all(format!("{}\n{text}", text.len()).as_bytes())?;
    output.flush()
}

fn receive(input: &mut impl BufRead) -> io::Result<String> {
    let mut length = String::new();
    input.read_line(&mut length)?;
    let mut bytes = vec![0; length.trim().parse().map_err(io::Error::other)?];
    input.read_exact(&mut bytes)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}
