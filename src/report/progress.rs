//! A line for each eval as it ends and, in a terminal, one beneath them that shows what is running.

use std::time::Instant;

use super::document::{Line, Tone};
use super::style::Style;
use super::{layout, units, wording};
use crate::record::{EvalOutcome, Event, Status};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const ERASE_LINE: &str = "\r\x1b[2K";
const MAX_RUNNING_NAMES: usize = 8;

/// Each method returns text for stderr.
pub struct Progress {
    style: Style,
    began: Instant,
    compares_models: bool,
    expected: usize,
    finished: usize,
    failed: usize,
    running: Vec<String>,
    frame: usize,
    is_drawn: bool,
}

impl Progress {
    pub fn new(style: Style) -> Self {
        Self {
            style,
            began: Instant::now(),
            compares_models: false,
            expected: 0,
            finished: 0,
            failed: 0,
            running: Vec::new(),
            frame: 0,
            is_drawn: false,
        }
    }

    pub fn on(&mut self, event: Event) -> String {
        match event {
            Event::RunStarted { outcomes, compares_models } => {
                *self = Self { expected: outcomes, compares_models, ..Self::new(self.style.clone()) };
                String::new()
            }
            Event::EvalStarted { name } => {
                self.running.push(name.to_owned());
                String::new()
            }
            Event::ExtraTrialsStarted { name } => {
                let name = wording::brief(name);
                let notice =
                    Tone::Info.mark() + format!(" Running {name} again: it did clearly worse than the baseline");
                self.finish() + &self.style.print(layout::hanging(&notice, self.style.width))
            }
            Event::EvalFinished(eval) => self.on_finished(eval),
        }
    }

    fn on_finished(&mut self, eval: &EvalOutcome) -> String {
        if let Some(at) = self.running.iter().position(|name| *name == eval.name) {
            self.running.remove(at);
        }
        self.finished += 1;
        match eval.status {
            // A run that stops skips all the rest at once, and the summary counts those.
            Status::Skipped => return String::new(),
            Status::Failed => self.failed += 1,
            _ => {}
        }
        let was_drawn = self.is_drawn;
        let text = self.finish() + &self.line(eval);
        if was_drawn { text + &self.draw() } else { text }
    }

    /// To be called about ten times a second.
    pub fn tick(&mut self) -> String {
        self.frame += 1;
        self.finish() + &self.draw()
    }

    /// Takes the live line away, so that other text can be written.
    pub fn finish(&mut self) -> String {
        if std::mem::take(&mut self.is_drawn) { ERASE_LINE.into() } else { String::new() }
    }

    /// Drops figures rather than take a second line.
    fn line(&self, eval: &EvalOutcome) -> String {
        let (name, mut details) = wording::eval_line(eval, self.compares_models);
        let line = loop {
            let line = Line::join([name.clone(), Line::dotted(details.clone())], "  ");
            if details.len() == 1 || layout::width_of(&line) + layout::INDENT <= self.style.width {
                break line;
            }
            details.pop();
        };
        self.style.print(layout::hanging(&line, self.style.width))
    }

    fn draw(&mut self) -> String {
        if !self.style.is_live || self.finished >= self.expected {
            return String::new();
        }
        self.is_drawn = true;
        let parts = [
            format!("{}/{}", self.finished, self.expected).into(),
            Tone::Bad.say_if(self.failed > 0, format!("{} failed", self.failed)),
            Tone::Muted.say(units::duration(self.began.elapsed().as_secs_f64() * 1e3)),
            Tone::Muted.say(self.running[..self.running.len().min(MAX_RUNNING_NAMES)].join(", ")),
        ];
        let line = Tone::Info.say(SPINNER[self.frame % SPINNER.len()]) + " " + Line::dotted(parts);
        self.style.paint(&layout::clipped(&line, self.style.width))
    }
}
