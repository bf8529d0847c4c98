//! What an agent or a judge needs of a model, so that recordings and prefetching can wrap a live one.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::message::{Message, Reply, Request};
use crate::record::{Catalog, Halt};
use crate::suite::{Execute, Variables};

#[async_trait]
pub trait ModelClient: Send {
    /// Called before an agent's first request.
    fn begin(&mut self, _start: &ConversationStart) {}

    async fn generate(&mut self, request: &Request<'_>) -> Result<Reply, Halt>;
}

/// What is known once a trial is set up.
#[derive(Clone, Copy)]
pub struct ConversationStart<'a> {
    pub catalog: &'a Arc<Catalog>,
    /// The suite's `system`, filled in and not redacted.
    pub system: &'a str,
    pub variables: &'a Variables,
    pub execute: Execute,
}

/// A question that is to be answered in JSON.
pub struct JsonQuestion<'a> {
    pub system: &'a str,
    pub prompt: String,
    pub schema: &'a Value,
}

/// What a reader makes of a reply.
pub enum Reading<T> {
    Final(T),
    /// The model is told this and asked again. The reader must see to it that this ends.
    Challenged(String),
    /// The model is told `correction` and asked again. If this is its second such reply, `otherwise` stands.
    Unusable {
        correction: String,
        otherwise: T,
    },
}

/// Asks, and asks once more if the reply cannot be used.
pub async fn ask_for_json<T>(
    model: &mut dyn ModelClient,
    question: JsonQuestion<'_>,
    mut read: impl FnMut(&Reply) -> Reading<T>,
) -> Result<T, Halt> {
    let JsonQuestion { system, prompt, schema } = question;
    let mut messages = vec![Message::User(prompt)];
    let mut may_ask_again = true;
    loop {
        let request = Request { system, messages: &messages, catalog: None, reply_schema: Some(schema) };
        let reply = model.generate(&request).await?;
        let objection = match read(&reply) {
            Reading::Challenged(challenge) => challenge,
            Reading::Unusable { correction, .. } if may_ask_again => {
                may_ask_again = false;
                correction
            }
            Reading::Unusable { otherwise: value, .. } | Reading::Final(value) => return Ok(value),
        };
        // Only the text goes back, since a provider refuses its own form of a reply that was cut off.
        messages.push(Message::Assistant(Reply { text: reply.text, ..Reply::default() }));
        messages.push(Message::User(objection));
    }
}
