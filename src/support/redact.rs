//! Redacts the free text within a value, and leaves its structure alone: a secret may well equal a key or a status.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::record::{
    CallFacts, Case, Catalog, Check, Contradiction, Criterion, Entry, Fault, Finding, FirstPick, MixUp, Need, Opinion,
    OuterCall, SetAside, Tool, ToolCall, ToolResult, Transcript, Transcripts, Trial, Verdict,
};
use crate::support::secrets::Secrets;
use crate::support::{structured, text};

pub trait Redact {
    fn redact(&mut self, secrets: &Secrets);
}

/// Names every field, so that a new one does not compile until it is put on one side or the other.
macro_rules! redact_fields {
    ($type:ty: $($text:ident),+ $(; except $($other:ident),+)?) => {
        impl $crate::support::redact::Redact for $type {
            fn redact(&mut self, secrets: &$crate::support::secrets::Secrets) {
                let Self { $($text,)+ $($($other: _,)+)? } = self;
                $($crate::support::redact::Redact::redact($text, secrets);)+
            }
        }
    };
}
pub(crate) use redact_fields;

redact_fields!(Trial: fault, checks, verdict, returned, case, opinions, notes, calls, mix_ups, first_picks, transcripts;
    except id, status, ending, label, replay, server, duration_ms, usage, judge_usage, discarded_usage, cost, judge_cost,
    has_other_poor_verdict, repeat_of, host_models, judge_host_models);
redact_fields!(Check: name, expected, actual; except passed, kind, scope, by_judge, role, broken_by);
redact_fields!(Verdict: overall_comments, findings, criteria, needs, contradicted;
    except scores, outcome, cause, unverified, rubric);
redact_fields!(Need: need; except met, call);
redact_fields!(Contradiction: answer, result; except call);
redact_fields!(Opinion: verdict, fault; except judge, host_models, usage, cost);
redact_fields!(Case: system, expected_results, criteria; except date, tool_lists, min_score, has_judge_settings);
redact_fields!(Criterion: criterion, reason; except met);
redact_fields!(CallFacts: tool, error, error_argument, bad_arguments, bad_result;
    except duration_ms, result_bytes, is_error, was_declined, error_kind, origin, is_search, rejected);
redact_fields!(SetAside: name, reason);
redact_fields!(MixUp: expected, picked);
redact_fields!(FirstPick: expected, picked; except is_right);
redact_fields!(Fault: message; except blame, fatal);
redact_fields!(Finding: place, message, fix; except severity, id, rejected_by);
redact_fields!(Catalog: name, version, protocol, instructions, tools, other_instructions; except id, source);
redact_fields!(Transcript: system, entries, varying);
redact_fields!(OuterCall: tool, arguments);
redact_fields!(ToolCall: tool, arguments, result, via; except duration_ms, rejected);

impl Redact for ToolResult {
    /// The raw form is for a host alone, and would only take up memory in a finished trial.
    fn redact(&mut self, secrets: &Secrets) {
        let Self {
            text,
            structured,
            other_content,
            flaw,
            host_note,
            raw,
            images: _,
            is_error: _,
            was_declined: _,
            sent_again: _,
            is_off_spec: _,
            origin: _,
        } = self;
        text.redact(secrets);
        other_content.redact(secrets);
        structured.redact(secrets);
        flaw.redact(secrets);
        host_note.redact(secrets);
        *raw = None;
    }
}

impl Redact for Tool {
    /// A schema's keys stay: a password of `password` must not take that argument away.
    fn redact(&mut self, secrets: &Secrets) {
        let Self {
            name,
            description,
            input_schema,
            output_schema,
            annotations,
            extras,
            task_support: _,
            other_server: _,
            dispatch: _,
        } = self;
        name.redact(secrets);
        description.redact(secrets);
        for value in [input_schema].into_iter().chain(output_schema).chain(annotations).chain(extras.values_mut()) {
            text::edit_strings(value, &mut |text| text.redact(secrets));
        }
    }
}

impl Redact for Entry {
    fn redact(&mut self, secrets: &Secrets) {
        match self {
            Self::Prompt { text } => text.redact(secrets),
            Self::Reply { text, reasoning, usage: _, duration_ms: _ } => {
                text.redact(secrets);
                reasoning.redact(secrets);
            }
            Self::Call(call) | Self::Step { phase: _, call } => call.redact(secrets),
            Self::ServerRequest { method, params, answer } => {
                method.redact(secrets);
                params.redact(secrets);
                answer.redact(secrets);
            }
        }
    }
}

impl Redact for String {
    fn redact(&mut self, secrets: &Secrets) {
        if let Cow::Owned(clean) = secrets.redact(self) {
            *self = clean;
        }
    }
}

impl Redact for Value {
    fn redact(&mut self, secrets: &Secrets) {
        match self {
            Self::String(text) => text.redact(secrets),
            Self::Array(items) => items.redact(secrets),
            Self::Object(fields) => fields.redact(secrets),
            Self::Number(number) => {
                if let Cow::Owned(clean) = secrets.redact(&number.to_string()) {
                    *self = clean.into();
                }
            }
            Self::Null | Self::Bool(_) => {}
        }
    }
}

impl Redact for Map<String, Value> {
    fn redact(&mut self, secrets: &Secrets) {
        for (key, field) in self.iter_mut() {
            match field.as_str().and_then(|text| secrets.mark_for_field(key, text)) {
                Some(mark) => *field = mark.into(),
                None => field.redact(secrets),
            }
        }
        let has_secret_key = self.keys().any(|key| matches!(secrets.redact(key), Cow::Owned(_)));
        if has_secret_key {
            let fields = std::mem::take(self).into_iter();
            *self = fields.map(|(key, field)| (secrets.redact(&key).into(), field)).collect();
        }
    }
}

impl Redact for BTreeMap<String, String> {
    fn redact(&mut self, secrets: &Secrets) {
        *self = self.iter().map(|(key, value)| (secrets.redact(key).into(), secrets.redact(value).into())).collect();
    }
}

impl Redact for Transcripts {
    fn redact(&mut self, secrets: &Secrets) {
        self.load_mut().redact(secrets);
    }
}

impl<T: Redact> Redact for Vec<T> {
    fn redact(&mut self, secrets: &Secrets) {
        for item in self {
            item.redact(secrets);
        }
    }
}

impl<T: Redact> Redact for Option<T> {
    fn redact(&mut self, secrets: &Secrets) {
        if let Some(item) = self {
            item.redact(secrets);
        }
    }
}

/// A result as the built-in agent and the judge get it. Redacting comes first, since a cut could halve a secret.
pub fn shown(result: &ToolResult, secrets: &Secrets, max_bytes: usize) -> String {
    let Some(structured) = structured::beyond_text(result) else {
        return text::cut(&secrets.redact(&result.text), max_bytes).into_owned();
    };
    let mut structured = structured.clone();
    structured.redact(secrets);
    let (text, json) = (secrets.redact(&result.text), structured.to_string());
    // The text is cut as it would be alone, and the rest has what room is left, or else a fifth as much again.
    let room = max_bytes.saturating_sub(text.len()).max(max_bytes / 5);
    format!("{}{}{}", text::cut(&text, max_bytes), structured::HEADING, text::cut(&json, room))
}
