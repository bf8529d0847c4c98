//! Follows one conversation along its recording for as long as they agree, and notes all of it for the next.

use std::sync::Arc;

use serde_json::Value;

use super::file::{Call, Input, Judgement, Recording, Sample, SampleId, Step};
use super::portable::Portable;
use crate::model::{Message, Reply, Request, RequestedCall, Stop};
use crate::record::{Blame, Catalog, Replay, Result, Usage, Verdict, digest};
use crate::suite::Variables;
use crate::support::redact::Redact;
use crate::support::secrets::Secrets;
use crate::support::varying::VaryingValues;
use crate::support::{numbers, text};

/// Why the recording has no reply to give.
#[derive(Debug, Clone)]
pub struct Mismatch {
    pub blame: Blame,
    pub reason: String,
}

pub struct Tape {
    recording: Arc<Recording>,
    volatile: Arc<[fancy_regex::Regex]>,
    /// What is left to follow. Once the conversation has departed from it, it never comes back.
    old: Result<Sample, Mismatch>,
    new: Sample,
    portable: Portable,
    renewed: VaryingValues,
    /// The input of the model call under way.
    given: Vec<Input>,
    has_live_reply: bool,
    /// Of the tools that the model was last given.
    catalog_id: String,
    allows_stale: bool,
    is_stale: bool,
}

fn of_suite<T>(reason: &str) -> Result<T, Mismatch> {
    Err(Mismatch { blame: Blame::Suite, reason: reason.into() })
}

impl Tape {
    pub fn new(
        recording: Arc<Recording>,
        id: SampleId,
        temperature: Option<f64>,
        volatile: Arc<[fancy_regex::Regex]>,
    ) -> Result<Self> {
        let old = match recording.take(&id)? {
            Some(sample) if sample.temperature == temperature => Ok(sample),
            Some(_) => of_suite("The model's temperature has changed since the recording."),
            None if id.trial == 1 => of_suite(&format!("This eval has no recording for {}.", id.model)),
            None => of_suite(&format!("This eval has no recording of trial {} for {}.", id.trial, id.model)),
        };
        let (new, portable, renewed) =
            (Sample { id, temperature, ..Sample::default() }, Portable::default(), VaryingValues::default());
        Ok(Self {
            recording,
            volatile,
            old,
            new,
            portable,
            renewed,
            given: Vec::new(),
            has_live_reply: false,
            catalog_id: String::new(),
            allows_stale: false,
            is_stale: false,
        })
    }

    /// Sets the scene, before the first model call. With `allow_stale`, a changed tool list is followed all the same.
    pub fn begin(
        &mut self,
        catalog: &Catalog,
        system: &str,
        variables: &Variables,
        cwd: &str,
        secrets: &Secrets,
        allow_stale: bool,
    ) {
        let mut saved = variables.leaves();
        self.portable.fix("cwd", cwd);
        for name in ["workspace", "trial"] {
            self.portable.fix(name, &saved.remove(name).unwrap_or_default());
        }
        self.new.saved = saved.into_iter().map(|(path, value)| (path, self.portable.hide_fixed(&value))).collect();
        self.new.tools = self.digest_of(catalog);
        self.catalog_id = catalog.id.clone();
        self.allows_stale = allow_stale;
        self.new.system = self.portable.hide_input(system, &self.volatile);
        let Ok(old) = &mut self.old else { return };
        // The recording may hold a value that was not known as a secret then.
        old.redact(secrets);
        self.renewed =
            VaryingValues::between(&old.saved, &self.new.saved).with_formerly_hidden(secrets.formerly_hidden());
        self.is_stale = old.tools != self.new.tools;
        if self.renewed.first_difference(&old.system, &self.new.system).is_some() {
            self.old = of_suite("`system` has changed since the recording.");
        } else if self.is_stale && !allow_stale {
            self.old = of_suite("The tools have changed since the recording.");
        }
    }

    fn digest_of(&self, catalog: &Catalog) -> String {
        let shown: Vec<_> =
            catalog.tools.iter().map(|tool| (&tool.name, &tool.description, &tool.input_schema)).collect();
        let mut shown = serde_json::json!([catalog.instructions, shown]);
        numbers::round(&mut shown);
        // Volatile values in a description are not counted, so that editing one leaves the numbering alone.
        digest(&Portable::default().hide_input(&self.portable.hide_fixed(&shown.to_string()), &self.volatile))
    }

    /// The recorded reply to `request`. After a mismatch, pass the live reply to `note_live`.
    pub fn reply(&mut self, request: &Request) -> Result<Reply, Mismatch> {
        let unseen =
            request.messages.rsplit(|message| matches!(message, Message::Assistant(_))).next().unwrap_or_default();
        let hide =
            |(source, text): (String, String)| Input { source, text: self.portable.hide_input(&text, &self.volatile) };
        self.given = unseen.iter().flat_map(inputs).map(hide).collect();
        if let Some(catalog) = request.catalog
            && catalog.id != self.catalog_id
        {
            self.catalog_id = catalog.id.clone();
            self.given.push(Input { source: NEW_TOOLS.into(), text: self.digest_of(catalog) });
        }
        let recorded = self.recorded_reply();
        match &recorded {
            Ok(reply) => self.note(reply),
            Err(mismatch) => self.old = Err(mismatch.clone()),
        }
        recorded
    }

    pub fn note_live(&mut self, reply: &Reply) {
        self.has_live_reply = true;
        self.note(reply);
    }

    /// The recorded verdict, which holds if the whole conversation was replayed and the question is the same.
    pub fn verdict(&mut self, judge: &str, asked: &str) -> Result<(Verdict, Usage), Mismatch> {
        let old = self.old.as_ref().map_err(Clone::clone)?;
        let applies = |known: &&Judgement| {
            known.judge == judge && known.asked == asked && old.steps.len() == self.new.steps.len()
        };
        let Some(known) = old.judgement.as_ref().filter(applies) else {
            return of_suite("The judge, or what it is asked, has changed since the recording.");
        };
        Ok((edited(&known.verdict, |text| self.portable.reveal(text)), known.usage))
    }

    pub fn note_verdict(&mut self, judge: &str, asked: &str, verdict: &Verdict, usage: Usage) {
        self.has_live_reply = true;
        let verdict = edited(verdict, |text| self.portable.hide_output(text));
        self.new.judgement = Some(Judgement { judge: judge.into(), asked: asked.into(), verdict, usage });
    }

    pub fn replay(&self) -> Option<Replay> {
        let is_replayed = self.old.is_ok() && !self.has_live_reply && !self.new.steps.is_empty();
        is_replayed.then_some(if self.is_stale { Replay::Stale } else { Replay::Replayed })
    }

    /// Keeps the conversation, if any of it was new.
    pub fn keep(mut self, secrets: &Secrets) {
        if self.has_live_reply {
            let Sample { saved, steps, system, .. } = &mut self.new;
            let texts = || steps.iter().flat_map(|step| &step.given).map(|input| &input.text).chain([&*system]);
            saved.retain(|_, value| texts().any(|text| text.contains(value.as_str())));
            self.new.redact(secrets);
            self.recording.add(self.new);
        }
    }

    fn recorded_reply(&mut self) -> Result<Reply, Mismatch> {
        const PAST_THE_END: &str = "The conversation goes on past the end of its recording.";
        let old = self.old.as_ref().map_err(Clone::clone)?;
        let Some(step) = old.steps.get(self.new.steps.len()) else { return of_suite(PAST_THE_END) };
        let (recorded_tools, recorded): (Vec<_>, Vec<_>) =
            step.given.iter().partition(|input| input.source == NEW_TOOLS);
        let (live_tools, live): (Vec<_>, Vec<_>) = self.given.iter().partition(|input| input.source == NEW_TOOLS);
        if recorded.len() != live.len() {
            return of_suite(PAST_THE_END);
        }
        self.is_stale |= recorded_tools != live_tools;
        if self.is_stale && !self.allows_stale {
            return of_suite("The tools have changed since the recording.");
        }
        for (recorded, live) in recorded.into_iter().zip(live) {
            let difference = self.renewed.first_difference(&recorded.text, &live.text);
            if difference.is_some() || recorded.source != live.source {
                return Err(explain(recorded, live, difference.unwrap_or_default()));
            }
        }
        // Saved values first, while volatile ones are still placeholders that they cannot be confused with.
        let live_arguments = |arguments: &str| self.portable.reveal(&self.renewed.arguments(arguments));
        let calls = step.calls.iter().map(|Call { id, tool, arguments }| RequestedCall {
            id: id.clone(),
            tool: tool.clone(),
            arguments: live_arguments(arguments),
        });
        let stop = Stop::named(step.stop.as_deref().unwrap_or_default());
        let text = self.portable.reveal(&self.renewed.text(&step.text));
        let native = with_calls_edited(step.native.clone(), &live_arguments);
        Ok(Reply { text, calls: calls.collect(), stop, usage: step.usage, native, ..Reply::default() }
            .with_reasoning_apart())
    }

    fn note(&mut self, reply: &Reply) {
        let calls = reply.calls.iter().map(|RequestedCall { id, tool, arguments }| Call {
            id: id.clone(),
            tool: tool.clone(),
            arguments: self.portable.hide_output(arguments),
        });
        let stop = match &reply.stop {
            Stop::Done => None,
            Stop::Length => Some("length".into()),
            Stop::Refused => Some("refused".into()),
            Stop::Other(other) => Some(other.clone()),
        };
        let is_wanted_back = !reply.calls.is_empty() && holds_reasoning(&reply.native);
        self.new.steps.push(Step {
            given: std::mem::take(&mut self.given),
            text: self.portable.hide_output(&reply.text),
            calls: calls.collect(),
            stop,
            usage: reply.usage,
            native: if is_wanted_back {
                with_calls_edited(reply.native.clone(), &|arguments| self.portable.hide_output(arguments))
            } else {
                Value::Null
            },
        });
    }
}

fn inputs(message: &Message) -> Vec<(String, String)> {
    match message {
        Message::User(prompt) => vec![(PROMPT.into(), prompt.clone())],
        Message::Assistant(_) => Vec::new(),
        Message::Results(results) => (results.iter())
            .map(|result| {
                let images = result.images.iter().map(|image| format!("\n[image {}]", digest(&image.base64)));
                let kind = if result.is_error { "error" } else { "result" };
                (format!("the {kind} of {}", result.tool), result.text.clone() + &images.collect::<String>())
            })
            .collect(),
    }
}

const PROMPT: &str = "the prompt";
/// The server changed its tools during the conversation. The text is their digest.
const NEW_TOOLS: &str = "a new tool list";

fn explain(recorded: &Input, live: &Input, (old_at, new_at): (usize, usize)) -> Mismatch {
    let around = |text: &str, at: usize| {
        let (start, end) = (text.floor_char_boundary(at.saturating_sub(40)), text.floor_char_boundary(at + 80));
        let ellipsis = |is_cut: bool| if is_cut { "…" } else { "" };
        format!("{}{}{}", ellipsis(start > 0), text[start..end].replace('\n', "\\n"), ellipsis(end < text.len()))
    };
    let change = match recorded.source == live.source {
        true => format!("{} has changed", recorded.source),
        false => format!("{} has become {}", recorded.source, live.source),
    };
    let (then, now) = (around(&recorded.text, old_at), around(&live.text, new_at));
    Mismatch {
        blame: if live.source == PROMPT { Blame::Suite } else { Blame::Server },
        reason: format!("Since the recording, {change}.\n  recorded: {then}\n  now:      {now}"),
    }
}

/// Other replies can be rebuilt from their text and calls, and their ids would only clutter the file.
fn holds_reasoning(native: &Value) -> bool {
    let json = native.to_string().to_lowercase();
    ["signature\":", "\"reasoning", "thinking\""].iter().any(|mark| json.contains(mark))
}

/// Edits the calls' arguments, as JSON text, wherever a wire format keeps them. Signed reasoning must stay as it is.
fn with_calls_edited(native: Value, edit: &impl Fn(&str) -> String) -> Value {
    let field = |(key, value): (String, Value)| {
        let edited = match (key.as_str(), value) {
            ("arguments" | "args" | "input", Value::String(json)) => edit(&json).into(),
            ("args" | "input", object) => serde_json::from_str(&edit(&object.to_string())).unwrap_or(object),
            (_, other) => with_calls_edited(other, edit),
        };
        (key, edited)
    };
    match native {
        Value::Array(items) => items.into_iter().map(|item| with_calls_edited(item, edit)).collect(),
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        other => other,
    }
}

fn edited<T: Clone + serde::Serialize + serde::de::DeserializeOwned>(data: &T, edit: impl Fn(&str) -> String) -> T {
    let mut json = serde_json::to_value(data).unwrap_or_default();
    text::edit_strings(&mut json, &mut |text| *text = edit(text));
    serde_json::from_value(json).unwrap_or_else(|_| data.clone())
}
