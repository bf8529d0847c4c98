//! Whole trials against a fake server and scripted models, with no process and no network.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Participants, TrialResult, TrialSpec, judge, run};
use crate::agent::BuiltinAgent;
use crate::judge::ModelJudge;
use crate::mcp::{self, Response, ToolBackend};
use crate::model::{ModelClient, Reply, Request, RequestedCall};
use crate::record::{Blame, Catalog, Fault, Halt, Result, Scores, Status, Tool, ToolResult};
use crate::suite::{self, Variables};
use crate::support::environment::Environment;
use crate::support::secrets::Secrets;
use crate::support::sync::locked;

/// What the fakes were asked to do, in order.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn add(&self, event: impl Into<String>) {
        locked(&self.0).push(event.into());
    }

    fn events(&self) -> Vec<String> {
        locked(&self.0).clone()
    }
}

/// A shop with one count of mugs. Its tool `explode` crashes it.
struct FakeShop {
    mugs: i64,
    is_running: bool,
    log: Log,
}

#[async_trait]
impl ToolBackend for FakeShop {
    async fn start(&mut self, _variables: &Variables) -> Result<Arc<Catalog>> {
        if !self.is_running {
            self.is_running = true;
            self.log.add("server starts");
        }
        Ok(catalog())
    }

    async fn tools(&mut self) -> Result<Arc<Catalog>, Halt> {
        Ok(catalog())
    }

    async fn request(&mut self, request: mcp::Request) -> Response {
        let mcp::Request::Tool { name, arguments, .. } = request else { panic!("only tools are called here") };
        self.log.add(format!("server gets {name}"));
        match name.as_str() {
            "stock" => self.mugs = arguments["mugs"].as_i64().unwrap(),
            "sell" => self.mugs -= 1,
            "explode" => {
                return Response::of(Err(Halt::Crash(Fault::server("It exited."))));
            }
            _ => {}
        }
        let result = ToolResult { text: format!("{} mugs", self.mugs), ..ToolResult::default() };
        Response::of(Ok(result))
    }

    async fn stop(&mut self) -> Option<Fault> {
        if self.is_running {
            self.is_running = false;
            self.log.add("server stops");
        }
        None
    }
}

impl Drop for FakeShop {
    fn drop(&mut self) {
        self.log.add("backend is dropped");
    }
}

fn catalog() -> Arc<Catalog> {
    let tool = |name: &str| Tool { name: name.into(), input_schema: json!({ "type": "object" }), ..Tool::default() };
    Arc::new(Catalog::new(String::new(), ["stock", "sell", "count", "explode"].map(tool).into()))
}

struct ScriptedModel {
    role: &'static str,
    replies: VecDeque<Reply>,
    log: Log,
}

#[async_trait]
impl ModelClient for ScriptedModel {
    async fn generate(&mut self, _request: &Request<'_>) -> Result<Reply, Halt> {
        self.log.add(format!("{} is asked", self.role));
        self.replies.pop_front().ok_or_else(|| Fault::provider("The provider is down.").into())
    }
}

fn says(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

fn calls(tool: &str) -> Reply {
    let call = RequestedCall { id: "1".into(), tool: tool.into(), arguments: "{}".into() };
    Reply { calls: vec![call], ..Reply::default() }
}

fn scores(score: f64) -> Reply {
    says(&Scores::from_values([score; 5]).eval_result("Scripted.").to_string())
}

fn sell_a_mug() -> Value {
    json!({
        "name": "sells a mug",
        "setup": [{ "tool": "stock", "args": { "mugs": 3 } }],
        "prompt": "Sell a mug.",
        "verify": [{ "tool": "count", "output": { "equals": "2 mugs" } }],
        "cleanup": [{ "tool": "stock", "args": { "mugs": 0 } }],
    })
}

async fn run_trial(eval: Value, agent_replies: Vec<Reply>, judge_replies: Vec<Reply>) -> (TrialResult, Log) {
    let suite = suite::from_object(json!({ "evals": [eval] }), "test", &[]).unwrap().suite;
    let log = Log::default();
    let model = |role, replies: Vec<Reply>| Box::new(ScriptedModel { role, replies: replies.into(), log: log.clone() });
    let participants = Participants {
        keep: None,
        server: Box::new(FakeShop { mugs: 0, is_running: false, log: log.clone() }),
        agent: Some(Box::new(BuiltinAgent::new(model("agent", agent_replies), Secrets::default(), 5))),
        is_judged: true,
    };
    let never = CancellationToken::new();
    let spec = TrialSpec {
        known_errors: None,
        suite_elicitation: None,
        may_repeat_writes: false,
        eval: &suite.evals[0],
        environment: &Environment::default(),
        timeout: Duration::from_secs(1),
        functions: &NoFunctions,
        volatile: &Default::default(),
        snapshots: &Default::default(),
        interrupt: &never,
        abort: &never,
    };
    let mut result = run(spec, participants, Variables::default()).await;
    let scripted = ModelJudge::new(model("judge", judge_replies), "scripted".into(), Secrets::default());
    judge(spec, &mut result, Box::new(scripted)).await;
    (result, log)
}

#[tokio::test]
async fn a_trial_sets_up_converses_verifies_cleans_up_and_is_then_judged() {
    let (result, log) = run_trial(sell_a_mug(), vec![calls("sell"), says("Sold.")], vec![scores(4.0)]).await;
    assert_eq!(result.trial.status, Status::Passed);
    assert_eq!(result.trial.verdict.unwrap().scores.lowest(), 4.0);
    assert_eq!(
        log.events(),
        [
            "server starts",
            "server gets stock",
            "agent is asked",
            "server gets sell",
            "agent is asked",
            "server gets count",
            "server gets stock",
            "server stops",
            "backend is dropped",
            "judge is asked",
        ]
    );
}

#[tokio::test]
async fn an_agent_that_only_claims_the_work_fails_whatever_the_judge_says() {
    let (result, _) = run_trial(sell_a_mug(), vec![says("Sold.")], vec![scores(5.0)]).await;
    assert_eq!(result.trial.status, Status::Failed);
    let failed = result.trial.checks.iter().find(|check| !check.passed).unwrap();
    assert_eq!(failed.name, "verify 1 (count): output.equals");
    assert_eq!(failed.actual, "3 mugs");
}

#[tokio::test]
async fn after_a_crash_cleanup_gets_a_new_server_and_nothing_is_judged() {
    let (result, log) = run_trial(sell_a_mug(), vec![calls("explode")], vec![scores(5.0)]).await;
    assert_eq!(result.trial.status, Status::Failed);
    assert_eq!(result.trial.fault.as_ref().unwrap().blame, Blame::Server);
    let after_the_crash = ["server stops", "server starts", "server gets stock", "server stops", "backend is dropped"];
    assert_eq!(log.events()[4..], after_the_crash);
}

#[tokio::test]
async fn a_judge_that_twice_gives_no_verdict_makes_an_error_and_no_score() {
    let agent = vec![calls("sell"), says("Sold.")];
    let (result, _) = run_trial(sell_a_mug(), agent, vec![says("Good."), says("Very good.")]).await;
    assert_eq!(result.trial.status, Status::Errored);
    assert_eq!(result.trial.fault.as_ref().unwrap().blame, Blame::Judge);
    assert_eq!(result.trial.verdict, None);
    assert!(result.trial.is_conversation_whole());
}

#[tokio::test]
async fn an_outage_of_the_provider_is_an_error_and_is_still_cleaned_up() {
    let (result, log) = run_trial(sell_a_mug(), vec![], vec![]).await;
    assert_eq!(result.trial.status, Status::Errored);
    assert_eq!(result.trial.fault.as_ref().unwrap().blame, Blame::Provider);
    assert!(!result.trial.is_conversation_whole());
    assert_eq!(log.events()[3..], ["server gets stock", "server stops", "backend is dropped"]);
}

struct NoFunctions;

impl super::FunctionCaller for NoFunctions {
    fn stub(
        &self,
        _function: u64,
        _call: serde_json::Value,
    ) -> futures::future::BoxFuture<'static, Result<serde_json::Value>> {
        unreachable!("these evals have no stub")
    }

    fn check(
        &self,
        _function: u64,
        _facts: serde_json::Value,
    ) -> futures::future::BoxFuture<'static, Result<serde_json::Value>> {
        unreachable!("these evals have no `check`")
    }
}
