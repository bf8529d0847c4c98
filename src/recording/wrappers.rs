//! A model and a judge that answer from a recording where it applies, and otherwise ask the live ones that they wrap.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::file::{Recording, Sample, SampleId};
use super::inputs::Mismatch;
use super::replayer::{ReplaySettings, Replayer};
use crate::judge::{Judge, Question};
use crate::model::{ConversationStart, ModelClient, Reply, Request};
use crate::record::{Fault, Halt, Replay, Result, Usage, Verdict};
use crate::support::sync::locked;

/// Records and replays one conversation, with its verdict.
#[derive(Clone)]
pub struct Recorder {
    replayer: Arc<Mutex<Replayer>>,
    /// Set where no model may be called.
    command_to_record: Option<String>,
}

impl Recorder {
    pub fn new(recording: Arc<Recording>, id: SampleId, settings: ReplaySettings) -> Result<Self> {
        let command_to_record = settings.command_to_record.clone();
        let replayer = Replayer::new(recording, id, settings)?;
        Ok(Self { replayer: Arc::new(Mutex::new(replayer)), command_to_record })
    }

    pub fn around_model(&self, live: Box<dyn ModelClient>) -> Box<dyn ModelClient> {
        Box::new(RecordedModel { live, recorder: self.clone() })
    }

    /// `label` names the judge's model, with its `reasoning` and `extra_body`.
    pub fn around_judge(&self, live: Box<dyn Judge>, label: String) -> Box<dyn Judge> {
        Box::new(RecordedJudge { live, label, recorder: self.clone(), recorded_usage: None })
    }

    /// Says so if every reply came from the recording.
    pub fn replay(&self) -> Option<Replay> {
        locked(&self.replayer).replay()
    }

    /// The conversation so far.
    pub fn sample(&self) -> Sample {
        locked(&self.replayer).sample()
    }

    /// Takes up a conversation that now lacks only its verdict. `replay` is what it was so far.
    pub fn go_on_from(&self, sample: Sample, replay: Option<Replay>) {
        locked(&self.replayer).go_on_from(sample, replay);
    }

    /// Adds the conversation to the recording, if any of it was new.
    pub fn keep(&self) {
        locked(&self.replayer).keep();
    }

    fn allow_live(&self, Mismatch { blame, reason }: Mismatch) -> Result<()> {
        match &self.command_to_record {
            Some(command) => Err(Fault::new(blame, format!("{reason}\nTo record again: {command}"))),
            None => Ok(()),
        }
    }
}

struct RecordedModel {
    live: Box<dyn ModelClient>,
    recorder: Recorder,
}

#[async_trait]
impl ModelClient for RecordedModel {
    fn begin(&mut self, start: &ConversationStart) {
        locked(&self.recorder.replayer).begin(start);
        self.live.begin(start);
    }

    async fn generate(&mut self, request: &Request<'_>) -> Result<Reply, Halt> {
        match locked(&self.recorder.replayer).reply(request) {
            Ok(recorded) => return Ok(recorded),
            Err(mismatch) => self.recorder.allow_live(mismatch)?,
        }
        let reply = self.live.generate(request).await?;
        locked(&self.recorder.replayer).note_live_reply(&reply);
        Ok(reply)
    }
}

struct RecordedJudge {
    live: Box<dyn Judge>,
    label: String,
    recorder: Recorder,
    recorded_usage: Option<Usage>,
}

#[async_trait]
impl Judge for RecordedJudge {
    async fn judge(&mut self, question: &Question<'_>) -> Result<Verdict, Halt> {
        match locked(&self.recorder.replayer).verdict(&self.label, question.id) {
            Ok((verdict, usage)) => {
                self.recorded_usage = Some(usage);
                return Ok(verdict);
            }
            Err(mismatch) => self.recorder.allow_live(mismatch)?,
        }
        let verdict = self.live.judge(question).await?;
        locked(&self.recorder.replayer).note_live_verdict(&self.label, question.id, &verdict, self.live.usage());
        Ok(verdict)
    }

    fn usage(&self) -> Usage {
        self.recorded_usage.unwrap_or_else(|| self.live.usage())
    }
}
