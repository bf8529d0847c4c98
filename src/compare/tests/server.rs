//! What the server did differently, set apart from what the model did.

use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{compare, failed, run_of};
use crate::compare::ruling::Cause;
use crate::compare::{Conclusion, carry_history};
use crate::record::{
    CallFacts, Catalog, Entry, Image, Phase, Run, Scope, SentAgain, Status, Tool, ToolCall, ToolResult, Transcript,
    Trial, VolatileRule,
};
use crate::support::diff::diff;

/// A call is a tool, an argument and a result, as in `get:1:ok`. A result with `!` is an error; with `!+` the call then worked
/// when sent again, and with `!-` it did not. A tool with `?` is called by a `verify` step. A word with no colon names
/// the check that failed.
pub(super) fn trial(words: &str) -> Trial {
    let mut trial = Trial { status: Status::Passed, server: Some("notes".into()), ..Trial::default() };
    let mut entries = Vec::new();
    for name in ["tool_output.contains", "verify 1 (get): result"] {
        trial.checks.append(&mut failed(name).checks);
        trial.checks.last_mut().unwrap().passed = !words.split(' ').any(|word| name.starts_with(word));
    }
    for word in words.split(' ') {
        let [tool, argument, text] = word.split(':').collect::<Vec<_>>()[..] else {
            trial.status = Status::Failed;
            trial.checks.extend(failed(word).checks.into_iter().filter(|_| word == "output"));
            continue;
        };
        let sent_again =
            [("!+", SentAgain::Worked), ("!-", SentAgain::Erred)].into_iter().find(|it| text.ends_with(it.0));
        let (text, sent_again) = (text.trim_end_matches(['+', '-']), sent_again.map(|it| it.1));
        let result =
            ToolResult { text: text.into(), is_error: text.ends_with('!'), sent_again, ..ToolResult::default() };
        let (tool, arguments) = (tool.trim_end_matches('?').to_owned(), json!({ "id": argument }));
        let call = ToolCall { tool: tool.clone(), arguments, result, ..ToolCall::default() };
        if word.contains('?') {
            entries.push(Entry::Step { phase: Phase::Verify, call });
        } else {
            let error = call.result.is_error.then(|| text.to_owned());
            trial.calls.push(CallFacts { tool, is_error: error.is_some(), error, ..CallFacts::default() });
            entries.push(Entry::Call(call));
        }
    }
    Trial { transcripts: vec![Transcript { entries, ..Transcript::default() }].into(), ..trial }
}

/// `;` parts the evals and `,` their trials. Of the tools, only `get` is read-only.
fn notes(words: &str) -> Run {
    let get = Tool { name: "get".into(), annotations: Some(json!({ "readOnlyHint": true })), ..Tool::default() };
    let servers = vec![Arc::new(Catalog { id: "notes".into(), tools: vec![get], ..Catalog::default() })];
    Run { servers, ..run_of(words.split("; ").map(|eval| eval.split(", ").map(trial).collect())) }
}

fn server_cause(before: &Run, after: &Run) -> Option<Cause> {
    compare(before, after).counted.iter().map(|one| one.why).find(|why| !why.is_fall())
}

fn changed(before: &Run, after: &Run) -> Vec<String> {
    let listed = compare(before, after).results.changed.listed;
    listed.iter().map(|one| format!("{} ×{}: {}", one.tool, one.eval_count, one.diff.join(" "))).collect()
}

fn first_call(run: &mut Run) -> &mut ToolCall {
    let Entry::Call(call) = &mut run.evals[0].trials[0].transcripts.load_mut()[0].entries[0] else { panic!() };
    call
}

#[test]
fn only_what_the_server_caused_counts_at_once() {
    use Cause::{NewError, WrongResult};
    for (before, after, cause) in [
        ("get:1:a", "get:1:locked! output", Some(NewError)),
        ("get:1:a", "get:2:b get:1:locked! output", Some(NewError)),
        ("get:1:a", "get:1:locked! get:1:a", None),
        ("get:1:a", "get:2:none! output", None),
        ("get:1:a", "get:2:locked!+ output", Some(NewError)),
        ("get:1:a", "get:2:locked!+ get:3:b, get:4:locked!- output", Some(NewError)),
        ("get:1:a", "get:2:locked! get:2:b output", Some(NewError)),
        ("get:1:a, get:2:locked!", "get:3:locked!+ output", None),
        ("get:9:none! get:1:a", "get:1:none! output", Some(NewError)),
        ("get:db:ok get:1:a, get:1:a", "get:1:no_db! output", Some(NewError)),
        ("get:db:ok get:1:a", "get:1:no_db!- output", None),
        ("add:1:ok", "add:2:ok, add:2:exists! output", None),
        ("add:1:ok", "add:2:no_team!- output, add:2:ok", None),
        ("get:1:a", "drop:1:ok get:1:none! output", None),
        ("get:1:a, get:1:locked! output", "get:1:locked! output", None),
        ("get:1:a, get:1:locked! output", "get:1:full! output", Some(NewError)),
        ("add:1:ok, add:2:ok", "add:1:ok, add:1:exists!- output", None),
        ("get:1:a", "drop:1:ok get:2:b, get:1:none!- output", None),
        ("add:1:ok, add:1:ok", "add:1:ok, add:1:no_connection!- output", Some(NewError)),
        ("add:1:ok", "add:1:broken!- output", Some(NewError)),
        ("get:job1:job1_is_busy! get:job1:a", "get:job2:job2_is_busy!+ output", None),
        ("get:1:a", "get:1:b tool_output", Some(WrongResult)),
        ("get:1:a", "get:2:b tool_output", None),
        ("get:1:a", "get:1:a output", None),
        ("add:1:ok get?:1:a", "add:1:ok get?:1:none! verify", Some(WrongResult)),
        ("add:1:ok get?:1:a", "add:2:ok get?:1:none! verify", None),
        ("add:1:ok output, add:2:ok verify", "add:1:ok output verify", Some(WrongResult)),
        ("add:1:ok, add:1:ok verify", "add:1:ok verify", None),
    ] {
        assert_eq!(server_cause(&notes(before), &notes(after)), cause, "{before} -> {after}");
    }
}

#[test]
fn which_volatile_value_is_passed_is_the_choice_of_the_model() {
    let before = notes("get:all:R1+R2 get:R2:a");
    for (after, cause) in [
        ("get:all:R3+R4 get:R4:locked! output", Some(Cause::NewError)),
        ("get:all:R3+R4 get:R3:none! output", None),
        ("get:all:R3+R4 get:R5:none! output", None),
    ] {
        let mut run = notes(after);
        run.volatile.insert(String::new(), vec![VolatileRule::Pattern(r"R\d".into())]);
        assert_eq!(server_cause(&before, &run), cause, "{after}");
    }
}

#[test]
fn a_volatile_field_may_be_passed_on_under_another_name() {
    let paged = |next: &str, page: &str| {
        let mut run = notes(&format!("get:first:x get:{next}:{page}"));
        first_call(&mut run).result.text = json!({ "next": next }).to_string();
        run.volatile.insert(String::new(), vec![VolatileRule::field("next")]);
        run
    };
    assert_eq!(changed(&paged("page_a", "Rome"), &paged("page_b", "null")), ["get ×1: - Rome + null"]);
}

#[test]
fn a_count_that_equals_a_volatile_id_is_still_compared() {
    let with_id = |id: &str| {
        let mut run = notes("get:1:x");
        first_call(&mut run).result.text = format!("id={id} left={id}");
        run.evals[0].trials[0].transcripts.load_mut()[0].varying.insert("volatile.1".into(), id.into());
        run.volatile.insert(String::new(), vec![VolatileRule::field("id")]);
        run
    };
    assert_eq!(changed(&with_id("7"), &with_id("8")).len(), 1);
}

#[test]
fn a_turn_is_not_held_to_calls_that_the_model_made_in_another() {
    let with_second_prompt_at = |index: usize, words: &str| {
        let mut run = notes(words);
        let trial = &mut run.evals[0].trials[0];
        trial.checks[0].scope = Scope::Turn;
        trial.transcripts.load_mut()[0].entries.insert(index, Entry::Prompt { text: String::new() });
        run
    };
    let before = with_second_prompt_at(1, "get:1:a get:2:b");
    assert_eq!(server_cause(&before, &with_second_prompt_at(2, "get:1:a get:2:b tool_output")), None);
    assert!(server_cause(&before, &with_second_prompt_at(1, "get:1:a get:2:c tool_output")).is_some());
}

#[test]
fn a_tool_that_now_only_errs_is_named_whatever_its_arguments() {
    let only_errors = |after: &str| compare(&notes("get:1:a; add:1:ok"), &notes(after)).results.only_errors.len();
    assert_eq!(only_errors("get:2:broken!; add:1:ok"), 1);
    assert_eq!(only_errors("get:2:none!; get:3:a"), 0);
}

#[test]
fn a_new_error_is_named_unless_the_arguments_explain_it() {
    for (after, named) in [("add:2:locked!+ add:3:ok", 1), ("add:2:locked! add:3:ok", 1), ("add:2:bad!- add:3:ok", 0)] {
        assert_eq!(compare(&notes("add:1:ok"), &notes(after)).results.new_errors.len(), named, "{after}");
    }
}

#[test]
fn a_reworded_call_is_named_although_another_of_its_tool_was_compared() {
    let (before, mut after) = (notes("add:1:ok; add:a:ok"), notes("add:1:ok; add:b:ok"));
    assert_eq!(compare(&before, &after).results.uncompared.len(), 1);
    assert_eq!(compare(&notes("get:db:ok add:1:ok"), &notes("add:1:no_db!-")).results.uncompared.len(), 1);
    after.volatile.insert(String::new(), vec![VolatileRule::tool("add")]);
    assert_eq!(compare(&before, &after).results.uncompared.len(), 0);
}

#[test]
fn a_chain_never_learns_an_error_that_counted() {
    let (fails, recovers) = ("get:1:locked! output", "get:1:locked! get:1:a");
    let mut baseline = notes("get:1:a");
    for words in [fails, fails, recovers, recovers, fails, "output", fails, fails] {
        let mut now = notes(words);
        assert_eq!(server_cause(&baseline, &now), (words == fails).then_some(Cause::NewError));
        carry_history(&mut now, &baseline);
        baseline = serde_json::from_value(json!(now)).unwrap();
    }
}

#[test]
fn missing_transcripts_blame_no_one() {
    for (before, missing) in [("get:1:a, get:1:locked! output", 1), ("get:1:a", 0)] {
        let mut before = notes(before);
        before.evals[0].trials[missing].transcripts.load_mut().clear();
        assert_eq!(server_cause(&before, &notes("get:1:locked! tool_output")), None);
    }
}

#[test]
fn lists_each_changed_result_once() {
    for (before, after, expected) in [
        ("get:1:a, get:1:a; get:1:a", "get:1:b, get:1:b; get:2:c get:1:b", &["get ×2: - a + b"][..]),
        ("get:1:a", "get:1:locked! get:1:a", &["get ×1: - a + error: locked!"]),
        ("get:db:ok get:1:a", "get:1:no_db! get:db:ok get:1:a", &[]),
        ("add:1:no_such!", "get:2:b add:1:ok", &["add ×1: - error: no_such! + ok"]),
        ("get:1:none!", "get:1:a", &["get ×1: - error: none! + a"]),
        ("add:1:ok get?:1:a", "add:1:ok get?:1:b", &["get ×1: - a + b"]),
        ("add:1:ok get:1:a", "add:1:ok add:1:ok get:1:b", &[]),
        ("add:1:ok get:1:a", "add:x:bad! add:1:ok get:1:b", &["get ×1: - a + b"]),
        ("add:1:ok; get:1:a", "add:1:ok; get:1:b", &["get ×1: - a + b"]),
        ("get:1:a, get:1:b", "get:1:c, get:1:c", &[]),
        ("get:1:a, get:1:a", "get:1:a, get:1:c", &["get ×1: - a + c"]),
        ("get:1:a, get:1:busy!", "get:1:a, get:1:full!", &["get ×1: - error: busy! + error: full!"]),
    ] {
        assert_eq!(changed(&notes(before), &notes(after)), expected, "{before} -> {after}");
        assert_eq!(changed(&notes(before), &notes(before)), [""; 0], "{before}");
    }
    let varying = compare(&notes("get:1:a, get:1:b"), &notes("get:1:c"));
    assert_eq!(varying.results.varying["get"], "volatile: [{ tool: get }]");
    assert_eq!(varying.verdict, Conclusion::NoEvidenceOfChange);
}

#[test]
fn what_an_earlier_eval_wrote_is_not_put_down_to_the_server() {
    let (before, mut after) = (notes("add:1:ok; get:1:a"), notes("add:2:ok; get:1:b"));
    let results = compare(&before, &after).results;
    assert_eq!(results.changed.count, 0);
    assert_eq!(results.after_other_writes.listed[0].other_writes_in.as_deref(), Some("e0"));
    after.evals[0].cleans_up = true;
    assert_eq!(changed(&before, &after).len(), 1);
    after.evals.remove(0);
    assert_eq!(compare(&before, &after).results.after_other_writes.count, 1);
}

#[test]
fn structured_content_and_images_are_results_too() {
    let with = |structured: Value, base64: &str| {
        let mut run = notes("get:1:a");
        first_call(&mut run).result.structured = Some(structured);
        first_call(&mut run).result.images = vec![Image { mime_type: "image/png".into(), base64: base64.into() }];
        run
    };
    let before = with(json!({ "a": 1, "b": 2 }), "AA");
    assert_eq!(changed(&before, &with(json!({ "b": 2, "a": 1 }), "AA")).len(), 0);
    assert!(changed(&before, &with(json!({ "a": 1, "b": 3 }), "AA"))[0].contains(r#"-   "b": 2 +   "b": 3"#));
    assert!(changed(&before, &with(json!({ "a": 1, "b": 2 }), "AB"))[0].contains("+ image: image/png"));
}

#[test]
fn saved_values_and_a_new_volatile_line_mask_the_baseline_too() {
    let with_id = |id: &str, rest: &str| {
        let mut run = notes(&format!("get:{id}:order_{id}_has_1_{rest}"));
        run.evals[0].trials[0].transcripts.load_mut()[0].varying.insert("order.id".into(), id.into());
        run
    };
    assert_eq!(changed(&with_id("1", "mug"), &with_id("2", "mug")).len(), 0);
    let mut after = with_id("2", "cup");
    assert_eq!(changed(&with_id("1", "mug"), &after).len(), 1);
    after.volatile.insert(String::new(), vec![VolatileRule::Pattern("mug|cup".into())]);
    assert_eq!(changed(&with_id("1", "mug"), &after).len(), 0);
}

#[test]
fn a_tool_with_many_changes_hides_no_other() {
    let all = |text: &str| {
        let evals: Vec<_> = (0..300).map(|id| format!("get:{id}:{text}")).collect();
        notes(&format!("{}; add:1:{text}", evals.join("; ")))
    };
    let list = compare(&all("a"), &all("b")).results.changed;
    assert_eq!((list.count, list.listed.len(), list.listed[1].tool.as_str()), (301, 21, "add"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_diff_is_short_and_shows_a_difference(lead in "(é\n){0,30}x{0,500}", old in "[ab\n]{0,80}", new in "[ab\n]{0,80}") {
        let lines = diff(&format!("{lead}{old}"), &format!("{lead}{new}"));
        let side = |mark| Vec::from_iter(lines.iter().filter_map(|line| line.strip_prefix(mark)));
        prop_assert!(lines.len() <= 17 && lines.iter().all(|line| line.chars().count() <= 204));
        prop_assert_eq!(old == new, side("- ").is_empty() && side("+ ").is_empty());
    }
}
