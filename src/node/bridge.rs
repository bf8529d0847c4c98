//! Calls back into JavaScript, for what only it can do.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::FutureExt;
use futures::future::BoxFuture;
use napi::Status;
use napi::bindgen_prelude::Promise;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::cli::Console;
use crate::model::ObjectCaller;
use crate::record::{Blame, Fault, Result};
use crate::runner::Bridge;
use crate::trial::FunctionCaller;

/// Weak, so that it never keeps a script alive: the pending call does that for as long as it is needed.
pub type Callback = ThreadsafeFunction<String, Promise<String>, String, Status, false, true>;

#[derive(Clone)]
pub struct JavaScript {
    callback: Arc<Callback>,
    /// How many model calls have been made through it.
    model_calls: Arc<AtomicU64>,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    value: Value,
    error: Option<Thrown>,
}

#[derive(Deserialize)]
struct Thrown {
    message: String,
    blame: Option<Blame>,
}

impl JavaScript {
    pub fn new(callback: Callback) -> Self {
        Self { callback: Arc::new(callback), model_calls: Arc::default() }
    }

    fn tell(&self, message: &Value) {
        self.callback.call(message.to_string(), ThreadsafeFunctionCallMode::NonBlocking);
    }

    /// Ends once all that was told has arrived. A promise's result travels another way, and could overtake it.
    pub async fn flush(self) {
        self.ask(json!({ "op": "write", "text": "" }).to_string()).await;
    }

    /// Cancels `token` if the caller aborts. The work goes on after that, since it has its cleaning up to do.
    pub async fn following_aborts<T>(self, token: CancellationToken, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            ended = &mut work => return ended,
            () = self.aborted() => token.cancel(),
        }
        work.await
    }

    async fn aborted(self) {
        if !self.value_of(&json!({ "op": "aborted" })).await.is_ok_and(|answer| answer == true) {
            std::future::pending::<()>().await;
        }
    }

    async fn ask(self, message: String) -> String {
        // `call_async` would bring Node down if the callback threw.
        let answer = async { self.callback.call_async_catch(message).await?.await }.await;
        // The callback never rejects, so this is a promise that was collected unsettled.
        let abandoned =
            "The eval's code awaits a promise that can never settle. Look for a callback that is never called.";
        answer.unwrap_or_else(|_| json!({ "error": { "message": abandoned } }).to_string())
    }

    fn value_of(&self, message: &Value) -> BoxFuture<'static, Result<Value>> {
        let read = |text: String| match serde_json::from_str(&text) {
            Ok(Answer { value, error: None }) => Ok(value),
            Ok(Answer { error: Some(Thrown { message, blame }), .. }) => {
                Err(Fault::new(blame.unwrap_or(Blame::Suite), message))
            }
            Err(error) => {
                Err(Fault::suite(format!("A value from the eval file cannot be read: {error}. Simplify it.")))
            }
        };
        self.clone().ask(message.to_string()).map(read).boxed()
    }
}

/// Aborts a model call whose answer is no longer wanted.
struct Abort {
    bridge: Option<JavaScript>,
    call: u64,
}

impl Drop for Abort {
    fn drop(&mut self) {
        if let Some(bridge) = &self.bridge {
            bridge.tell(&json!({ "op": "abort", "call": self.call }));
        }
    }
}

impl ObjectCaller for JavaScript {
    fn generate(&self, id: u64, options_json: String) -> BoxFuture<'static, String> {
        let bridge = self.clone();
        let call = self.model_calls.fetch_add(1, Ordering::Relaxed);
        Box::pin(async move {
            let mut abort = Abort { bridge: Some(bridge.clone()), call };
            let answer =
                bridge.ask(format!(r#"{{"op":"generate","id":{id},"call":{call},"options":{options_json}}}"#)).await;
            abort.bridge = None;
            answer
        })
    }
}

impl Bridge for JavaScript {
    fn run(&self, function: u64, context_id: u64) -> BoxFuture<'static, Result<Value>> {
        self.value_of(&json!({ "op": "run", "id": function, "contextId": context_id }))
    }

    fn load_function(&self, path: &Path, export: &str) -> BoxFuture<'static, Result<Value>> {
        self.value_of(&json!({ "op": "loadFunction", "path": path.to_string_lossy(), "name": export }))
    }

    fn enter(&self, folder: &Path) -> BoxFuture<'static, Result<Value>> {
        self.value_of(&json!({ "op": "enter", "folder": folder.to_string_lossy() }))
    }
}

impl FunctionCaller for JavaScript {
    fn check(&self, function: u64, facts: Value) -> BoxFuture<'static, Result<Value>> {
        self.value_of(&json!({ "op": "check", "id": function, "facts": facts }))
    }

    fn stub(&self, function: u64, call: Value) -> BoxFuture<'static, Result<Value>> {
        self.value_of(&json!({ "op": "stub", "id": function, "call": call }))
    }
}

impl Console for JavaScript {
    fn write(&self, text: String) {
        self.tell(&json!({ "op": "write", "text": text }));
    }

    fn stray_error(&self) -> BoxFuture<'static, Option<String>> {
        let asking = self.value_of(&json!({ "op": "strayError" }));
        async { Some(asking.await.ok()?.as_str()?.to_owned()) }.boxed()
    }

    fn load(&self, path: &Path, context_id: u64) -> BoxFuture<'static, Result<Value>> {
        self.value_of(&json!({ "op": "load", "path": path.to_string_lossy(), "contextId": context_id }))
    }
}
