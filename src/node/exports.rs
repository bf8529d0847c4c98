//! The functions that `src/js/addon.js` describes.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use futures::FutureExt;
use napi::Env;
use napi::bindgen_prelude::PromiseRaw;
use napi_derive::napi;
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::bridge::{Callback, JavaScript};
use super::{api, signals};
use crate::cli::{self, Context, Terminal};
use crate::mcp;
use crate::runner::ProcessState;
use crate::support::environment::Environment;
use crate::support::files::{self, MEGABYTE};
use crate::support::secrets::Secrets;

/// Shared by the threads of a process too, since they reach the same servers.
static PROCESS: LazyLock<ProcessState> = LazyLock::new(ProcessState::default);

#[derive(Deserialize)]
struct Invocation {
    args: Vec<String>,
    environment: Environment,
    terminal: Terminal,
}

#[napi(js_name = "main", catch_unwind)]
pub fn run_cli<'env>(env: &'env Env, bridge: Callback, request: String) -> napi::Result<PromiseRaw<'env, String>> {
    let Invocation { args, environment, terminal } = serde_json::from_str(&request).map_err(refusal)?;
    let bridge = JavaScript::new(bridge);
    let interrupt = CancellationToken::new();
    let context = Context {
        args,
        environment: environment.guarded_by(Secrets::default()),
        terminal,
        console: Arc::new(bridge.clone()),
        interrupt: interrupt.clone(),
        process: PROCESS.clone(),
    };
    promise(env, async {
        tokio::spawn(signals::follow(interrupt.clone()));
        let command = mcp::finishing_refreshes(interrupt.clone(), Box::pin(cli::main(context)));
        let ending = bridge.clone().following_aborts(interrupt, command).await;
        // Here, unlike in the exit hook, a second Ctrl-C is still heard.
        crate::process::end_all().await;
        bridge.flush().await;
        json!(ending)
    })
}

#[napi(catch_unwind)]
pub fn call<'env>(env: &'env Env, bridge: Callback, request: String) -> napi::Result<PromiseRaw<'env, String>> {
    let begun = api::begin(JavaScript::new(bridge), &PROCESS, &request);
    promise(env, async {
        let outcome = async { begun?.await }.await;
        mcp::finish_refreshes().await;
        match outcome {
            Ok(value) => json!({ "value": value }),
            Err(fault) => json!({ "error": fault }),
        }
    })
}

#[napi(catch_unwind)]
pub fn kill_servers() {
    crate::process::kill_all();
}

#[napi(catch_unwind)]
pub fn read_text(path: String) -> napi::Result<String> {
    files::read_text(Path::new(&path), 4 * MEGABYTE).map_err(refusal)
}

fn promise(
    env: &Env,
    work: impl Future<Output = serde_json::Value> + Send + 'static,
) -> napi::Result<PromiseRaw<'_, String>> {
    let broken = |_| refusal("mcp-evals hit a bug of its own. Please report it.");
    env.spawn_future(
        AssertUnwindSafe(Box::pin(work))
            .catch_unwind()
            .map(move |ended| ended.map(|json| json.to_string()).map_err(broken)),
    )
}

fn refusal(reason: impl ToString) -> napi::Error {
    napi::Error::from_reason(reason.to_string())
}
