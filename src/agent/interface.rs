//! What a trial needs of an agent.

use async_trait::async_trait;

use crate::mcp::ToolBackend;
use crate::model::ConversationStart;
use crate::record::{Blame, Entry, Fault, Halt, transcript};

/// Fewer equal calls may be a retry.
const MIN_LOOP_CALLS: usize = 3;
const MAX_LOOP_LENGTH: usize = 3;

/// One conversation.
#[async_trait]
pub trait Agent: Send {
    /// Called before the first prompt. Gives the agent's whole instructions, for the transcript.
    fn begin(&mut self, start: &ConversationStart) -> String;

    /// Runs one turn, and adds the prompt, each reply and each call to `entries`, even if it halts.
    async fn answer(
        &mut self,
        prompt: String,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Halt>;

    /// What a reader should know of how this agent saw the conversation so far.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

pub fn no_answer(why: &str) -> Halt {
    Halt::NoAnswer(Fault::new(Blame::Agent, format!("The agent did not answer: {why}.")))
}

/// `limit` says what cut the turn short.
pub fn out_of_steps(limit: &str, entries: &[Entry]) -> Halt {
    no_answer(&match final_loop(entries) {
        Some((tools, rounds)) => format!(
            "it was in a loop, and called {tools} {rounds} times with the same arguments until {limit}. Make the result \
             say what to do next"
        ),
        None => format!("{limit}. Raise that if the task needs more"),
    })
}

/// The tools of the calls that repeat at the end of the last turn, and how often they do.
fn final_loop(entries: &[Entry]) -> Option<(String, usize)> {
    let turn_start = entries.iter().rposition(|entry| matches!(entry, Entry::Prompt { .. }))?;
    let calls: Vec<_> = transcript::calls(&entries[turn_start..]).map(|call| (&*call.tool, &call.arguments)).collect();
    (1..=MAX_LOOP_LENGTH).find_map(|length| {
        let last = calls.rchunks_exact(length).next()?;
        let rounds = calls.rchunks_exact(length).take_while(|round| *round == last).count();
        let tools: Vec<_> = last.iter().map(|(tool, _)| *tool).collect();
        (rounds >= MIN_LOOP_CALLS).then(|| (tools.join(" and "), rounds))
    })
}
