//! Where lines break: after each statement, and otherwise between the operands of a long one.

use crate::Instr;

/// The width that lines are broken to, where they can be.
pub(super) const WIDTH: usize = 100;

/// The `try` blocks past which lines are not indented further.
const DEEPEST_INDENT: usize = 16;

/// The lines of one body.
pub(super) struct Lines<'a> {
    indent: &'a str,
    lines: Vec<String>,
    tries: usize,
    /// Instructions that are best kept on one line: a load, and all that is then done to it.
    phrase: String,
    /// Whether the next phrase may go on the last line.
    is_open: bool,
    after_call: bool,
}

impl<'a> Lines<'a> {
    pub fn new(indent: &'a str) -> Lines<'a> {
        Lines {
            indent,
            lines: Vec::new(),
            tries: 0,
            phrase: String::new(),
            is_open: false,
            after_call: false,
        }
    }

    pub fn add(&mut self, instr: &Instr, text: &str) {
        use Instr::*;
        match instr {
            Label(_) => self.add_line(0, text),
            Try(_) => {
                self.add_line(1, text);
                self.tries += 1;
            }
            EndTry => {
                self.end_phrase();
                self.tries = self.tries.saturating_sub(1);
                self.add_line(1, text);
            }
            Loc(_) => {
                self.end_statement();
                self.extend_phrase(text);
            }
            Const(_) | Str(_) | Unit | Zero(_) | LoadSelf | Load(_) | Address(_) => {
                if self.after_call {
                    self.end_statement()
                } else {
                    self.end_phrase()
                }
                self.extend_phrase(text);
            }
            Store(_) | StoreIndirect | StoreField(_) | StoreElement | StoreClosureField(_)
            | StorePart(_) | Pop | Branch(_) | BranchIf(..) | Switch(_) | DataCase(..) | Return
            | Throw | Rethrow(_) | CopyElements | FillElements | KeepAlive | Collect | Trap
            | TailCall(_) | Barrier | Independent => {
                self.extend_phrase(text);
                self.end_statement();
            }
            _ => self.extend_phrase(text),
        }
        self.after_call = matches!(instr, Call(_));
    }

    /// Adds `text` on a line of its own, `level` steps in from the innermost brace.
    pub fn add_line(&mut self, level: usize, text: &str) {
        self.end_statement();
        self.start_line(level, text);
    }

    /// `header`, and the lines in braces.
    pub fn under(mut self, header: String) -> String {
        self.end_phrase();
        match &self.lines[..] {
            [only] if header.len() + only.trim_start().len() + 5 <= WIDTH => {
                format!("{header} {{ {} }}", only.trim_start())
            }
            lines => format!("{header} {{\n{}\n{}}}", lines.join("\n"), self.indent),
        }
    }

    fn extend_phrase(&mut self, text: &str) {
        if self.margin(1) + self.phrase.len() + text.len() + 2 > WIDTH {
            self.end_phrase();
        }
        self.phrase += if self.phrase.is_empty() { "" } else { "; " };
        self.phrase += text;
    }

    fn end_phrase(&mut self) {
        let phrase = std::mem::take(&mut self.phrase);
        match self.lines.last_mut() {
            _ if phrase.is_empty() => return,
            Some(line) if self.is_open && line.len() + phrase.len() + 2 <= WIDTH => {
                line.extend(["; ", &phrase]);
            }
            _ => self.start_line(1, &phrase),
        }
        self.is_open = true;
    }

    fn end_statement(&mut self) {
        self.end_phrase();
        self.is_open = false;
    }

    fn start_line(&mut self, level: usize, text: &str) {
        self.lines.push(format!("{:1$}{text}", "", self.margin(level)));
    }

    fn margin(&self, level: usize) -> usize {
        self.indent.len() + 2 * (self.tries.min(DEEPEST_INDENT) + level)
    }
}

/// `head`, the items and `tail`: on one line if they fit, else with the items filling lines between.
pub(super) fn fit_list(head: &str, items: &[String], tail: &str) -> String {
    let line = format!("{head}{}{tail}", items.join(", "));
    if line.len() + " {".len() <= WIDTH || items.len() < 2 {
        return line;
    }
    let indent = &head[..head.len() - head.trim_start().len()];
    let mut text = head.trim_end().to_owned();
    let mut column = WIDTH;
    for item in items {
        if column + item.len() + 2 > WIDTH {
            text.extend(["\n", indent, " "]);
            column = indent.len() + 1;
        }
        text.extend([" ", item, ","]);
        column += item.len() + 2;
    }
    format!("{text}\n{indent}{}", tail.trim_start())
}
