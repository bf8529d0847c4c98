//! Agreeing on a protocol version, and reading what a server says about itself.
//!
//! `initialize` goes first, since some older servers exit on `server/discover` and others never answer it.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ErrorCode, ErrorData, ProtocolVersion, ServerResult};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt};
use serde_json::{Value, json};

use super::answers::Client;
use super::connection::{Connection, Failure, timed_out};
use super::findings::{RUST_SDK, TYPESCRIPT_SDK};
use super::link::Link;
use super::renewal::Renewal;
use super::retry::Retries;
use super::target::Target;
use crate::record::{Catalog, Finding, Result};
use crate::support::environment::Environment;

const REQUEST: &str = "the handshake";

pub async fn connect(target: &Target, environment: &Environment, timeout: Duration) -> Result<Connection> {
    let mut link = Link::open(target, environment)?;
    let first = target.protocol.as_deref().and_then(known_version).unwrap_or(ProtocolVersion::LATEST_WITH_INITIALIZE);
    let mut outcome = greet(&link, first, timeout).await;
    if let Err(Failure::Refused(error)) = &outcome
        && let Some(second) = second_choice(error).filter(|_| target.protocol.is_none())
    {
        outcome = greet(&link, second.clone(), timeout).await;
        // A server may exit once it has refused a client.
        if let Err(Failure::Ended) = outcome {
            link.close().await;
            link = Link::open(target, environment)?;
            outcome = greet(&link, second, timeout).await;
        }
    }
    let fault = match outcome {
        Ok(connection) => return Ok(connection),
        Err(Failure::TimedOut(limit)) => {
            link.fault(&format!("did not answer {REQUEST}: timed out after {limit:?}. {}", target.silence_advice()))
        }
        Err(failure) => failure.into_fault(&link, REQUEST).await,
    };
    link.close().await;
    Err(fault)
}

pub fn known_version(name: &str) -> Option<ProtocolVersion> {
    ProtocolVersion::KNOWN_VERSIONS.iter().find(|version| version.as_str() == name).cloned()
}

async fn greet(link: &Arc<Link>, version: ProtocolVersion, timeout: Duration) -> Result<Connection, Failure> {
    let mut retries = Retries::new(true);
    loop {
        let outcome = greet_once(link, version.clone(), timeout).await;
        let Err(Failure::Setback(setback)) = &outcome else { return outcome };
        if !retries.wait(setback).await {
            return outcome;
        }
    }
}

async fn greet_once(link: &Arc<Link>, version: ProtocolVersion, timeout: Duration) -> Result<Connection, Failure> {
    let lifecycle = match version.has_initialize() {
        true => ClientLifecycleMode::Initialize,
        false => ClientLifecycleMode::Discover { preferred_versions: vec![version.clone()] },
    };
    let greeting = Client::new(version.clone()).serve_with_lifecycle(link.transport(), lifecycle);
    match tokio::time::timeout(timeout, greeting).await.map_err(|_| timed_out(link, timeout))? {
        Ok(service) => Ok(Connection { link: link.clone(), service, renewal: Renewal::default() }),
        Err(ClientInitializeError::JsonRpcError(error)) => Err(error.into()),
        Err(ClientInitializeError::ConnectionClosed(_)) => Err(Failure::Ended),
        Err(ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. }) => {
            let offered = json!(server_supported);
            Err(Failure::broken(link.fault(&format!("does not speak protocol {version}. It offers {offered}."))))
        }
        Err(error) => Err(Failure::broken(link.fault(&format!("failed {REQUEST}: {error}.")))),
    }
}

/// The version to try after `initialize` was refused, if the refusal points to one.
fn second_choice(error: &ErrorData) -> Option<ProtocolVersion> {
    let offered = error.data.as_ref().and_then(|data| data["supported"].as_array()).into_iter().flatten();
    let newest = offered.filter_map(Value::as_str).filter(|name| known_version(name).is_some()).max();
    let is_stateless =
        [ErrorCode::UNSUPPORTED_PROTOCOL_VERSION, ErrorCode::METHOD_NOT_FOUND, ErrorCode::HEADER_MISMATCH];
    newest.and_then(known_version).or(is_stateless.contains(&error.code).then_some(ProtocolVersion::NO_INITIALIZE))
}

/// For the reply to a handshake, the least that rmcp needs to go on. We read the rest from the raw reply.
pub fn typed_result(method: &str, raw: &Value) -> Option<ServerResult> {
    match method {
        "initialize" => {
            let version = raw["protocolVersion"].as_str().and_then(known_version);
            let version = version.unwrap_or(ProtocolVersion::LATEST_WITH_INITIALIZE);
            let server = json!({ "name": "", "version": "" });
            let least = json!({ "protocolVersion": version, "capabilities": {}, "serverInfo": server });
            serde_json::from_value(least).ok().map(ServerResult::InitializeResult)
        }
        "server/discover" => {
            let versions = raw.get("supportedVersions").cloned().unwrap_or(json!([ProtocolVersion::NO_INITIALIZE]));
            let least = json!({
                "resultType": "complete", "supportedVersions": versions, "capabilities": {},
                "ttlMs": 0, "cacheScope": "private",
            });
            serde_json::from_value(least).ok().map(ServerResult::DiscoverResult)
        }
        _ => None,
    }
}

/// The server's name, version, protocol and instructions, with no tools yet.
pub fn identity(connection: &Connection) -> Catalog {
    let greeting = connection.greeting();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let server = greeting.get("serverInfo").unwrap_or(&greeting["_meta"]["io.modelcontextprotocol/serverInfo"]);
    let protocol = if connection.is_stateless() {
        ProtocolVersion::NO_INITIALIZE.to_string()
    } else {
        flaws(greeting).for_each(|finding| connection.link.inbox.findings.add(finding));
        text(&greeting["protocolVersion"])
    };
    let (name, version, instructions) =
        (text(&server["name"]), text(&server["version"]), text(&greeting["instructions"]));
    Catalog { name, version, protocol, instructions, ..Catalog::default() }
}

fn flaws(greeting: &Value) -> impl Iterator<Item = Finding> {
    let protocol = greeting["protocolVersion"].as_str();
    let is_absent_or = |pointer, is_sound: fn(&Value) -> bool| greeting.pointer(pointer).is_none_or(is_sound);
    let fields = [
        ("protocolVersion", "a string", protocol.is_some()),
        ("capabilities", "an object", greeting["capabilities"].is_object()),
        ("serverInfo.name", "a string", greeting["serverInfo"]["name"].is_string()),
        ("serverInfo.version", "a string", greeting["serverInfo"]["version"].is_string()),
        ("serverInfo.title", "a string", is_absent_or("/serverInfo/title", Value::is_string)),
        ("instructions", "a string", is_absent_or("/instructions", Value::is_string)),
        ("capabilities.tools", "an object", is_absent_or("/capabilities/tools", Value::is_object)),
        (
            "capabilities.tools.listChanged",
            "true or false",
            is_absent_or("/capabilities/tools/listChanged", Value::is_boolean),
        ),
    ];
    let missing = fields.into_iter().filter(|(_, _, sound)| !sound).map(|(field, kind, _)| {
        let (message, fix) = (format!("{field} is missing, or is not {kind}."), format!("Give {field} as {kind}."));
        Finding::advice("malformed-handshake", format!("initialize: {field}"), message, fix)
            .rejected_by(&[TYPESCRIPT_SDK, RUST_SDK])
    });
    let unknown = protocol.filter(|name| known_version(name).is_none()).map(|name| {
        let message = format!("The server answers with protocol version {name}, which is not a published one.");
        let fix = "Update the server's SDK, or answer with the version that the client asked for.";
        Finding::advice("unknown-protocol", "initialize: protocolVersion", message, fix).rejected_by(&[RUST_SDK])
    });
    missing.chain(unknown)
}
