//! Finds all secrets in a text, in a time that does not grow with their number.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};

use super::match_rule::MatchRule;
use super::secret::Secret;
use super::{credentials, escapes, mark};

/// The base64 of a shorter value may occur in other base64 by chance.
const MIN_BASE64_BYTES: usize = 8;

pub struct Matcher {
    automaton: AhoCorasick,
    /// For each pattern of the automaton, the index of its secret.
    owners: Vec<usize>,
    /// With their marks. Of two that match the same text, the first gives the mark.
    secrets: Vec<(Secret, String)>,
    /// The values in `not_secret`, which stay even if they have a token's form.
    exempt: BTreeSet<String>,
}

pub struct Found<'a> {
    pub span: Range<usize>,
    pub mark: Cow<'a, str>,
}

struct Hit<'a> {
    span: Range<usize>,
    /// Of two hits on the same text, the lower gives the mark.
    rank: usize,
    mark: Cow<'a, str>,
}

impl Matcher {
    pub fn new(secrets: Vec<(Secret, String)>, exempt: BTreeSet<String>) -> Self {
        let mut patterns = Vec::new();
        let mut owners = Vec::new();
        for (index, (secret, _)) in secrets.iter().enumerate() {
            patterns.extend(forms(secret));
            owners.resize(patterns.len(), index);
        }
        let automaton = AhoCorasick::new(patterns).expect("secrets are far smaller than the automaton's limit");
        Self { automaton, owners, secrets, exempt }
    }

    /// In order. Secrets that overlap are found as one.
    pub fn find(&self, text: &str) -> Vec<Found<'_>> {
        let mut hits = self.hits(text.as_bytes());
        hits.extend(self.escaped_hits(text.as_bytes()));
        if hits.is_empty() {
            return Vec::new();
        }
        self.drop_hits_inside_marks(text, &mut hits);
        hits.sort_by_key(|hit| (hit.span.start, Reverse(hit.span.end), hit.rank));

        let mut found: Vec<Found> = Vec::new();
        for hit in hits {
            let span = text.floor_char_boundary(hit.span.start)..text.ceil_char_boundary(hit.span.end);
            match found.last_mut() {
                Some(last) if span.start < last.span.end => last.span.end = last.span.end.max(span.end),
                _ => found.push(Found { span, mark: hit.mark }),
            }
        }
        found
    }

    pub fn is_secret(&self, value: &str) -> bool {
        self.secrets.iter().any(|(secret, _)| secret.value == value)
    }

    fn hits(&self, text: &[u8]) -> Vec<Hit<'_>> {
        let mut hits = Vec::new();
        for found in self.automaton.find_overlapping_iter(text) {
            let rank = self.owners[found.pattern()];
            let (secret, mark) = &self.secrets[rank];
            if secret.rule.holds(text, found.range()) {
                hits.push(Hit { span: found.range(), rank, mark: mark.into() });
            }
        }
        for span in credentials::issued(text) {
            let token = String::from_utf8_lossy(&text[span.clone()]);
            if !self.exempt.contains(token.as_ref()) {
                hits.push(Hit { span, rank: usize::MAX, mark: mark::of_token(&token).into() });
            }
        }
        hits
    }

    /// The hits that show only once escapes are taken out, each with its span in `text`.
    fn escaped_hits(&self, text: &[u8]) -> Vec<Hit<'_>> {
        let layers = escapes::layers(text);
        let mut hits = Vec::new();
        for (depth, layer) in layers.iter().enumerate() {
            let in_text = |offset| layers[..=depth].iter().rev().fold(offset, |at, layer| layer.escaped_offset(at));
            for hit in self.hits(&layer.bytes) {
                hits.push(Hit { span: in_text(hit.span.start)..in_text(hit.span.end), ..hit });
            }
        }
        hits
    }

    /// Text is often redacted twice, and a secret may be a part of a mark. Only our own marks count, or a secret
    /// could pass as the name in one.
    fn drop_hits_inside_marks(&self, text: &str, hits: &mut Vec<Hit>) {
        let is_ours = |written: &str| {
            written == mark::BARE || mark::is_of_token(written) || self.secrets.iter().any(|(_, mark)| mark == written)
        };
        let marks: Vec<_> = mark::spans(text).filter(|span| is_ours(&text[span.clone()])).collect();
        hits.retain(|hit| {
            let earlier = &marks[..marks.partition_point(|mark| mark.start <= hit.span.start)];
            earlier.last().is_none_or(|mark| mark.end < hit.span.end)
        });
    }
}

/// The forms that decoding a text does not turn back into the value itself.
fn forms(secret: &Secret) -> BTreeSet<Vec<u8>> {
    let value = secret.value.as_bytes();
    let mut plain = vec![value.to_vec()];
    plain.extend(escapes::layers(value).into_iter().map(|layer| layer.bytes));

    let mut forms = BTreeSet::new();
    for form in plain {
        if secret.rule == MatchRule::Anywhere && form.len() >= MIN_BASE64_BYTES {
            forms.extend(base64_forms(&form).into_iter().map(String::into_bytes));
        }
        // A query writes a space as a plus.
        forms.insert(form.iter().map(|byte| if *byte == b' ' { b'+' } else { *byte }).collect());
        forms.insert(form);
    }
    forms
}

/// Inside a longer text a value may start at any of three places in a group of bytes, and the characters at its
/// ends depend on its neighbours.
fn base64_forms(value: &[u8]) -> Vec<String> {
    let mut forms = vec![BASE64_STANDARD.encode(value), BASE64_STANDARD_NO_PAD.encode(value)];
    for lead in 0..3_usize {
        let encoded = BASE64_STANDARD.encode([&[0; 2][..lead], value].concat());
        // A character stands for 6 bits. These are the ones whose bits all come from the value.
        let start = (lead * 8).div_ceil(6);
        let end = (lead + value.len()) * 8 / 6;
        forms.push(encoded[start..end].to_owned());
    }
    let for_urls: Vec<_> = forms.iter().map(|form| form.replace('+', "-").replace('/', "_")).collect();
    forms.extend(for_urls);
    forms
}
