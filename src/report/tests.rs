//! Properties that hold for any text. Whole reports are tested through the command line, in __test__/.

use proptest::prelude::*;

use super::document::{Block, Item, Line, Tone, figures, words};
use super::*;
use crate::compare::analyse;
use crate::record::{Check, CheckKind, EvalOutcome, Event, Fault, Run, Status, Trial};
use crate::support::environment::Environment;

fn hostile() -> impl Strategy<Value = String> {
    let pieces = "::|:|error|#|##\\[|##vso\\[|\\[| |  |\n|\r|\t|\x1b\\[2J|\0|\u{9b}|\u{202e}|\u{200d}|\u{301}|語|\"|\\\\|[a-z]{1,30}";
    proptest::string::string_regex(&format!("({pieces}){{0,24}}")).unwrap()
}

fn style(vars: &[(&str, &str)], is_terminal: bool, columns: usize) -> Style {
    let vars = vars.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Style::new(&Environment { vars, ..Environment::default() }, is_terminal, Some(columns))
}

fn failing(name: &str, text: &str) -> EvalOutcome {
    let check = Check::failed(CheckKind::Output, "output", text, text);
    let fault = Some(Fault::server(text));
    let trial = Trial { status: Status::Failed, checks: vec![check], fault, ..Trial::default() };
    EvalOutcome { name: name.into(), status: Status::Failed, trials: vec![trial], ..EvalOutcome::default() }
}

fn is_inert(text: &str) -> bool {
    let seen = text.replace(['\u{200d}', '\u{301}'], "");
    let commands = |line: &str| line.trim_start().starts_with("::") || line.contains("##[") || line.contains("##vso[");
    !seen.contains(['\r', '\x1b', '\0', '\u{9b}', '\u{202e}']) && !seen.lines().any(commands)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_message_is_inert_and_keeps_its_lines(text in hostile()) {
        let shown = plain(&text);
        prop_assert!(is_inert(&shown), "{shown:?}");
        prop_assert_eq!(shown.matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(plain(&shown), shown);
    }

    #[test]
    fn every_block_fits_the_window_and_is_inert_once_wrapped(a in hostile(), b in hostile(), columns in 21usize..90) {
        let line = || Tone::Bad.say(&a) + Tone::Muted.say(&b);
        let blocks = vec![
            Block::Text(line()),
            Block::facts([(a.as_str(), line())]),
            Block::Names("in".into(), vec![a.clone(), b.clone()]),
            Block::table([words("eval"), figures(&b)], [vec![line(), line()]]),
        ];
        let blocks = [vec![Block::Items(vec![Item { title: line(), body: blocks.clone() }])], blocks].concat();
        let lines = layout::lay_out(&blocks, columns - 1);
        prop_assert!(lines.iter().all(|line| layout::width_of(line) < columns), "{lines:?}");
        let shown = style(&[], false, 0).print(lines.clone());
        prop_assert!(is_inert(&shown), "{shown:?}");
        let coloured = style(&[("FORCE_COLOR", "1")], false, 0).print(lines);
        prop_assert_eq!(["31", "2", "0"].iter().fold(coloured, |text, code| text.replace(&format!("\x1b[{code}m"), "")), shown);
    }

    #[test]
    fn wrapping_loses_no_letter(text in "[a-z語 \n]{0,200}", width in 2usize..40) {
        let wrapped: String = layout::lay_out(&[Block::Text(text.as_str().into())], width).iter().map(Line::text).collect();
        prop_assert_eq!(wrapped.replace(' ', ""), text.replace([' ', '\n'], ""));
    }

    #[test]
    fn the_results_block_is_inert_and_parses_to_the_same_value(name in hostile(), text in hostile()) {
        let run = Run { evals: vec![failing(&name, &text)], ..Run::default() };
        let block = results_block(&run, &style(&[("GITHUB_ACTIONS", "true")], false, 0));
        prop_assert!(is_inert(&block), "{block:?}");
        let json = block.splitn(5, '\n').last().unwrap();
        prop_assert_eq!(serde_json::from_str::<serde_json::Value>(json).unwrap(), run.evals[0].result());
    }

    #[test]
    fn markdown_never_passes_its_limit(texts in prop::collection::vec(hostile(), 0..12), limit in 0usize..3000) {
        let run = Run { evals: texts.iter().map(|text| failing(text, text)).collect(), ..Run::default() };
        let text = markdown(&run, &analyse(&run, None), limit);
        prop_assert!(text.len() <= limit && (limit < 100 || text.starts_with("## ")));
    }
}

#[test]
fn short_markdown_still_names_every_failure() {
    let passing = |at| EvalOutcome { name: format!("good {at}"), status: Status::Passed, ..EvalOutcome::default() };
    let failures = (0..2000).map(|at| failing(&format!("bad-{at}-"), &"long ".repeat(50)));
    let run = Run { evals: (0..2000).map(passing).chain(failures).collect(), ..Run::default() };
    let text = markdown(&run, &analyse(&run, None), 65_000);
    assert!(text.len() <= 65_000 && text.contains("Shortened to fit") && text.contains("expected  long"));
    assert!((0..2000).all(|at| text.contains(&format!("bad-{at}-"))));
}

#[test]
fn colour_follows_the_terminal_and_the_usual_variables() {
    let has_colour = |vars, is_terminal| style(vars, is_terminal, 80).has_colour;
    assert!(has_colour(&[], true));
    assert!(has_colour(&[("FORCE_COLOR", "1")], false));
    assert!(has_colour(&[("NO_COLOR", "")], true));
    assert!(!has_colour(&[], false));
    assert!(!has_colour(&[("NO_COLOR", "1")], true));
    assert!(!has_colour(&[("TERM", "dumb")], true));
    assert!(!has_colour(&[("FORCE_COLOR", "0")], true));
}

#[test]
fn only_a_terminal_gets_the_live_line_and_it_is_erased_before_other_text() {
    let outputs = |is_terminal| {
        let mut progress = Progress::new(style(&[("NO_COLOR", "1")], is_terminal, 80));
        progress.on(Event::RunStarted { outcomes: 2, compares_models: false });
        progress.on(Event::EvalStarted { name: "first" });
        [
            progress.tick(),
            progress.on(Event::EvalFinished(&failing("first", "x"))),
            progress.finish(),
            progress.finish(),
        ]
    };
    let line = "✗ first  output, server error\n";
    assert_eq!(outputs(false), ["", line, "", ""]);
    let [tick, finished, last, again] = outputs(true);
    assert!(tick.starts_with("⠙ 0/2 · ") && tick.ends_with(" · first"), "{tick}");
    assert!(finished.starts_with(&format!("\r\x1b[2K{line}⠙ 1/2 · 1 failed · ")) && !finished.ends_with("first"));
    assert_eq!([last, again], ["\r\x1b[2K", ""]);
}
