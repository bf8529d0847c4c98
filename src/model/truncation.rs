//! Notices a prompt that Ollama has cut to fit its context, which it does without an error.
//!
//! It drops the oldest messages whole (`server/prompt.go`). If the rest is still too long, it keeps as many tokens as
//! the context holds (ollama/ollama#10368) or, in later versions, half as many and two or three more (#17427). Only the
//! number of input tokens that it reports shows this.

use super::message::{Message, Request};

/// Below this, a count more likely leaves out cached tokens than stands for a whole context.
const MIN_CUT_TOKENS: u64 = 1024;
/// A context's size, and half of it, is nearly always a multiple of one of these.
const SIZE_STEPS: [u64; 2] = [500, 512];

/// An estimate, and only a reason to test for a cut.
pub fn may_be_cut(request: &Request, input_tokens: u64) -> bool {
    if input_tokens < MIN_CUT_TOKENS {
        return false;
    }
    let mut texts = Vec::from_iter(request.messages.iter().flat_map(Message::texts));
    texts.push(request.system);
    // Some chat templates show the tools only beside a user's message that comes last.
    if let (Some(catalog), Some(Message::User(_))) = (request.catalog, request.messages.last()) {
        for tool in &catalog.tools {
            texts.extend([tool.name.as_str(), tool.description.as_str()]);
        }
    }
    let fewest_tokens: usize = texts.iter().map(|text| fewest_tokens(text)).sum();
    let is_at_a_limit = SIZE_STEPS.iter().any(|step| (input_tokens + 1) % step <= 4);
    fewest_tokens as u64 > input_tokens || is_at_a_limit
}

/// The same conversation with a few more words at its start. If they add no tokens, the start is not read.
pub fn with_longer_start(messages: &[Message]) -> Vec<Message> {
    let mut longer = messages.to_vec();
    if let Some(Message::User(first)) = longer.first_mut() {
        first.insert_str(0, "Please read all of this. ");
    }
    longer
}

/// A token seldom spans two words, so a text has at least about one for each, and more for its punctuation.
fn fewest_tokens(text: &str) -> usize {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '\'').filter(|word| !word.is_empty()).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(prompt: String, input_tokens: u64) -> bool {
        let messages = [Message::User(prompt)];
        may_be_cut(&Request { system: "", messages: &messages, catalog: None, reply_schema: None }, input_tokens)
    }

    #[test]
    fn needs_fewer_tokens_than_words_or_a_count_at_a_limit() {
        assert!(cut("the mug ".repeat(2000), 3900));
        assert!(!cut("the mug ".repeat(2000), 4200));
        assert!(cut("杯".repeat(5000), 2050));
        assert!(!cut("杯".repeat(5000), 2600));
        assert!(!cut("the mug ".repeat(2000), 0));
    }
}
