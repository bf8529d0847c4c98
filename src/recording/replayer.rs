//! Follows one conversation along its recording for as long as they agree, and notes all of it for the next.

use std::sync::Arc;

use serde_json::Value;

use super::file::{Call, Input, Judgement, Recording, Sample, SampleId, Step};
use super::inputs::{self, Mismatch, NEW_TOOLS};
use super::placeholders::{Hidden, Placeholders};
use super::{native, tools};
use crate::model::{ConversationStart, Reply, Request, RequestedCall, Stop};
use crate::record::{Catalog, Replay, Result, Usage, Verdict};
use crate::support::redact::Redact;
use crate::support::secrets::Secrets;
use crate::support::text;
use crate::support::varying::VaryingValues;
use crate::support::volatile::Volatile;

const PAST_THE_END: &str = "The conversation goes on past the end of its recording.";
const TOOLS_CHANGED: &str = "The tools have changed since the recording.";

pub struct ReplaySettings {
    pub temperature: Option<f64>,
    /// As a sample holds them.
    pub model_settings: String,
    pub volatile: Arc<Volatile>,
    pub cwd: String,
    pub stubbed_tools: Vec<String>,
    pub secrets: Secrets,
    /// Set where no model may be called. A recording is then followed even if the tool list has changed.
    pub command_to_record: Option<String>,
}

pub struct Replayer {
    recording: Arc<Recording>,
    settings: ReplaySettings,
    /// What is left to follow. Once the conversation has departed from it, it never comes back.
    old: Result<Sample, Mismatch>,
    new: Sample,
    placeholders: Placeholders,
    varying: VaryingValues,
    /// The input of the model call under way.
    given: Vec<Input>,
    has_live_reply: bool,
    /// Of the tools that the model was last given.
    catalog_id: String,
    is_stale: bool,
}

impl Replayer {
    pub fn new(recording: Arc<Recording>, id: SampleId, settings: ReplaySettings) -> Result<Self> {
        let old = match recording.take(&id)? {
            Some(sample) if sample.settings != settings.model_settings => {
                Err("The model's `reasoning` or `extra_body` has changed since the recording.".into())
            }
            Some(sample) if sample.temperature == settings.temperature => Ok(sample),
            Some(_) => Err("The model's temperature has changed since the recording.".into()),
            None if id.trial == 1 => Err(format!("This eval has no recording for {}.", id.model)),
            None => Err(format!("This eval has no recording of trial {} for {}.", id.trial, id.model)),
        };
        Ok(Self {
            recording,
            old: old.map_err(Mismatch::of_suite),
            new: Sample {
                id,
                temperature: settings.temperature,
                settings: settings.model_settings.clone(),
                shows_structured: true,
                ..Sample::default()
            },
            settings,
            placeholders: Placeholders::default(),
            varying: VaryingValues::default(),
            given: Vec::new(),
            has_live_reply: false,
            catalog_id: String::new(),
            is_stale: false,
        })
    }

    pub fn begin(&mut self, start: &ConversationStart) {
        let mut saved = start.variables.leaves();
        self.placeholders.fix("cwd", &self.settings.cwd);
        for name in ["workspace", "trial"] {
            self.placeholders.fix(name, &saved.remove(name).unwrap_or_default());
        }
        for (path, value) in saved {
            self.new.saved.insert(path, self.placeholders.hide_fixed(&value));
        }
        self.new.tools = self.digest_of(start.catalog);
        self.catalog_id = start.catalog.id.clone();
        let system = self.settings.secrets.redact(start.system);
        let system = self.placeholders.hide_input(&system, &self.settings.volatile);
        self.new.system = system.text.clone();
        if let Err(mismatch) = self.compare_beginnings(start.catalog, &system) {
            self.old = Err(mismatch);
        }
    }

    fn compare_beginnings(&mut self, catalog: &Catalog, system: &Hidden) -> Result<(), Mismatch> {
        let Ok(old) = &mut self.old else { return Ok(()) };
        let secrets = &self.settings.secrets;
        // The recording may hold a value that was not known as a secret then.
        old.redact(secrets);
        self.varying =
            VaryingValues::between(&old.saved, &self.new.saved).with_formerly_hidden(secrets.formerly_hidden());
        let volatile = &self.settings.volatile;
        self.is_stale = old.tools != self.new.tools
            && tools::digests(catalog, &self.placeholders, volatile).all(|digest| digest != old.tools);
        let old_system = self.placeholders.follow(&old.system, system, volatile);
        if self.varying.first_difference(&old_system, &system.text).is_some() {
            return Err(Mismatch::of_suite("`system` has changed since the recording."));
        }
        if self.is_stale && self.may_go_live() {
            return Err(Mismatch::of_suite(TOOLS_CHANGED));
        }
        Ok(())
    }

    fn may_go_live(&self) -> bool {
        self.settings.command_to_record.is_none()
    }

    fn digest_of(&self, catalog: &Catalog) -> String {
        tools::digests(catalog, &self.placeholders, &self.settings.volatile).next().unwrap_or_default()
    }

    /// The recorded reply to `request`. After a mismatch, pass the live reply to `note_live_reply`.
    pub fn reply(&mut self, request: &Request) -> Result<Reply, Mismatch> {
        self.given = inputs::unseen(request);
        let mut hidden = Vec::new();
        for input in &mut self.given {
            let each = self.placeholders.hide_input(&input.text, &self.settings.volatile);
            input.text = each.text.clone();
            hidden.push(each);
        }
        let new_tools = request.catalog.filter(|catalog| catalog.id != self.catalog_id);
        if let Some(catalog) = new_tools {
            self.catalog_id = catalog.id.clone();
            self.given.push(Input { source: NEW_TOOLS.into(), text: self.digest_of(catalog) });
        }
        let recorded = self.recorded_reply(&hidden, new_tools);
        match &recorded {
            Ok(reply) => self.note(reply),
            Err(mismatch) => self.old = Err(mismatch.clone()),
        }
        recorded
    }

    pub fn note_live_reply(&mut self, reply: &Reply) {
        self.has_live_reply = true;
        self.note(reply);
    }

    /// The recorded verdict, which holds if the whole conversation was replayed and the question is the same.
    pub fn verdict(&self, judge: &str, asked: &str) -> Result<(Verdict, Usage), Mismatch> {
        let old = self.old.as_ref().map_err(Clone::clone)?;
        match &old.judgement {
            Some(known) if known.judge == judge && known.asked == asked && old.steps.len() == self.new.steps.len() => {
                Ok((with_texts_edited(&known.verdict, |text| self.placeholders.reveal(text)), known.usage))
            }
            _ => Err(Mismatch::of_suite("The judge, or what it is asked, has changed since the recording.")),
        }
    }

    pub fn note_live_verdict(&mut self, judge: &str, asked: &str, verdict: &Verdict, usage: Usage) {
        self.has_live_reply = true;
        let verdict = with_texts_edited(verdict, |text| self.placeholders.hide_output(text));
        self.new.judgement = Some(Judgement { judge: judge.into(), asked: asked.into(), verdict, usage });
    }

    pub fn replay(&self) -> Option<Replay> {
        if self.old.is_err() || self.has_live_reply || self.new.steps.is_empty() {
            None
        } else if self.is_stale {
            Some(Replay::Stale)
        } else {
            Some(Replay::Replayed)
        }
    }

    pub fn go_on_from(&mut self, sample: Sample, replay: Option<Replay>) {
        self.new = sample;
        self.is_stale = replay == Some(Replay::Stale);
        if replay.is_none() {
            self.has_live_reply = true;
            self.old = Err(Mismatch::of_suite(PAST_THE_END));
        }
    }

    pub fn keep(&self) {
        if self.has_live_reply {
            self.recording.add(self.sample());
        }
    }

    /// Redacted.
    pub fn sample(&self) -> Sample {
        let mut sample = self.new.clone();
        let inputs = sample.steps.iter().flat_map(|step| &step.given);
        let mut texts: Vec<_> = inputs.map(|input| &input.text).collect();
        texts.push(&sample.system);
        sample.saved.retain(|_, value| texts.iter().any(|text| text.contains(value.as_str())));
        sample.redact(&self.settings.secrets);
        sample
    }

    /// `hidden` has an item for each of `given`, but for the last where that stands for `new_tools`.
    fn recorded_reply(&mut self, hidden: &[Hidden], new_tools: Option<&Catalog>) -> Result<Reply, Mismatch> {
        let old = self.old.as_ref().map_err(Clone::clone)?;
        let Some(step) = old.steps.get(self.new.steps.len()) else { return Err(Mismatch::of_suite(PAST_THE_END)) };
        let (recorded_tools, recorded): (Vec<_>, Vec<_>) =
            step.given.iter().partition(|input| input.source == NEW_TOOLS);
        if recorded.len() != hidden.len() {
            return Err(Mismatch::of_suite(PAST_THE_END));
        }
        let volatile = &self.settings.volatile;
        self.is_stale |= match (recorded_tools.first(), new_tools) {
            (Some(old), Some(new)) => tools::digests(new, &self.placeholders, volatile).all(|each| each != old.text),
            (old, new) => old.is_some() != new.is_some(),
        };
        if self.is_stale && self.may_go_live() {
            return Err(Mismatch::of_suite(TOOLS_CHANGED));
        }
        let stubbed = &self.settings.stubbed_tools;
        for ((recorded, live), hidden) in recorded.into_iter().zip(&self.given).zip(hidden) {
            let text = self.placeholders.follow(&recorded.text, hidden, volatile);
            let recorded = Input { source: recorded.source.clone(), text };
            let live_text =
                if old.shows_structured { live.text.as_str().into() } else { inputs::without_structured(&live.text) };
            let difference = self.varying.first_difference(&recorded.text, &live_text);
            if recorded.source != live.source {
                return Err(Mismatch::between(&recorded, live, difference.unwrap_or_default(), None, stubbed));
            }
            if let Some(offsets) = difference
                && !inputs::tool_of(live).is_some_and(|tool| volatile.covers(tool))
            {
                let line = volatile.propose(&self.varying.text(&recorded.text), &live_text);
                return Err(Mismatch::between(&recorded, live, offsets, line, stubbed));
            }
        }
        let reply = self.with_live_values(step);
        // A higher `max_tokens`, or only another try, may get an answer.
        let is_no_answer = reply.stop != Stop::Done || reply.is_empty();
        if is_no_answer && self.may_go_live() {
            return Err(Mismatch::of_suite("The recorded reply is no answer."));
        }
        Ok(reply)
    }

    fn with_live_values(&self, step: &Step) -> Reply {
        // Saved values first, while volatile ones are still placeholders that they cannot be confused with.
        let live_arguments = |arguments: &str| self.placeholders.reveal(&self.varying.arguments(arguments));
        let calls = step.calls.iter().map(|Call { id, tool, arguments }| RequestedCall {
            id: id.clone(),
            tool: tool.clone(),
            arguments: live_arguments(arguments),
        });
        let reply = Reply {
            text: self.placeholders.reveal(&self.varying.text(&step.text)),
            calls: calls.collect(),
            stop: Stop::named(step.stop.as_deref().unwrap_or_default()),
            usage: step.usage,
            native: native::with_calls_edited(step.native.clone(), &live_arguments),
            ..Reply::default()
        };
        // An older recording may hold reasoning in its text. A tag that was left in a newer one is quoted.
        reply.with_reasoning_apart([step.text.as_str()].into_iter())
    }

    fn note(&mut self, reply: &Reply) {
        let hide = |text: &str| self.placeholders.hide_output(text);
        let calls = reply.calls.iter().map(|RequestedCall { id, tool, arguments }| Call {
            id: id.clone(),
            tool: tool.clone(),
            arguments: hide(arguments),
        });
        let stop = match &reply.stop {
            Stop::Done => None,
            Stop::Length => Some("length".into()),
            Stop::Refused => Some("refused".into()),
            Stop::Other(other) => Some(other.clone()),
        };
        let is_wanted_back = !reply.calls.is_empty() && native::holds_reasoning(&reply.native);
        self.new.steps.push(Step {
            given: std::mem::take(&mut self.given),
            text: hide(&reply.text),
            calls: calls.collect(),
            stop,
            usage: reply.usage,
            native: if is_wanted_back { native::with_calls_edited(reply.native.clone(), &hide) } else { Value::Null },
        });
    }
}

fn with_texts_edited(verdict: &Verdict, edit: impl Fn(&str) -> String) -> Verdict {
    let mut json = serde_json::json!(verdict);
    text::edit_strings(&mut json, &mut |text| *text = edit(text));
    serde_json::from_value(json).unwrap_or_else(|_| verdict.clone())
}
