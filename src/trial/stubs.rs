//! An eval's `stubs`: the server as its agent meets it. Steps go on reaching the real one.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::spec::TrialSpec;
use crate::checks::{Fit, Wanted, bad_arguments, impossibility};
use crate::mcp::{Request, Response, ToolBackend};
use crate::record::{Catalog, Fault, Halt, Origin, OuterCall, Result, Tool, ToolResult};
use crate::suite::{Function, Mistyped, Stub, StubAnswer, Variables};
use crate::support::schema::violation;
use crate::support::text;

pub struct Stubs<'a> {
    spec: TrialSpec<'a>,
    workspace: Option<String>,
    catalog: Arc<Catalog>,
    by_tool: HashMap<&'a str, ToolStub>,
}

struct ToolStub {
    /// None for a stub of the suite's, where the eval's own server lacks the tool.
    tool: Option<Tool>,
    source: Source,
}

enum Source {
    Answers(Vec<Sequence>),
    Function { id: u64, calls: usize },
}

/// The answers that have one `when`.
struct Sequence {
    when: Wanted,
    results: Vec<ToolResult>,
    calls: usize,
}

impl<'a> Stubs<'a> {
    pub fn new(spec: TrialSpec<'a>, catalog: &Arc<Catalog>, variables: &Variables) -> Result<Self> {
        let mut by_tool = HashMap::new();
        for (name, stub) in &spec.eval.stubs {
            let tool = catalog.tool(name);
            let source = match stub {
                Stub::Function(Function::Loaded { function }) => Source::Function { id: function.id, calls: 0 },
                Stub::Function(Function::Named(_)) => return Err(Fault::suite("A stub was never loaded.")),
                _ => Source::Answers(sequences(stub.answers(), tool, variables).map_err(in_stub_of(name))?),
            };
            by_tool.insert(name.as_str(), ToolStub { tool: tool.cloned(), source });
        }
        Ok(Self { spec, workspace: variables.leaves().remove("workspace"), catalog: catalog.clone(), by_tool })
    }

    pub fn around<'s>(&'s mut self, server: &'s mut dyn ToolBackend) -> Stubbed<'s, 'a> {
        Stubbed { stubs: self, server }
    }

    /// None for a tool that has no stub.
    async fn answer(&mut self, name: &str, arguments: &Value, via: Option<&OuterCall>) -> Option<Response> {
        let (spec, ToolStub { tool, source }) = (self.spec, self.by_tool.get_mut(name)?);
        if let Some(violation) = bad_arguments(&self.catalog, name, arguments, via) {
            return Some(rejection(format!("Invalid arguments for {name}: {violation}.")));
        }
        let result = match source {
            Source::Answers(sequences) => next_result(sequences, arguments).transpose(),
            Source::Function { id, calls } => {
                *calls += 1;
                let row = spec.eval.row.clone().unwrap_or_default();
                let call = json!({
                    "tool": name, "args": arguments, "count": calls,
                    "name": spec.eval.name, "row": row, "workspace": self.workspace,
                });
                Some(call_function(spec, *id, call, tool.as_ref()).await)
            }
        };
        Some(match result {
            Some(Ok(result)) => Response::of(Ok(ToolResult { origin: Some(Origin::Stub), ..result })),
            Some(Err(fault)) => Response { rejected: true, ..Response::of(Err(in_stub_of(name)(fault).into())) },
            // Never the real tool, since a stub is often there to keep the agent from it.
            None => rejection(format!("The stub of {name} has no answer for these arguments.")),
        })
    }

    /// A host refuses a result with no structured content from a tool that has an `outputSchema`.
    fn offered(&self, mut catalog: Arc<Catalog>) -> Arc<Catalog> {
        let must_lose_schema = |tool: &Tool| {
            let may_get_text = self.by_tool.get(tool.name.as_str()).is_some_and(ToolStub::may_give_only_text)
                || (tool.is_dispatcher() && !self.by_tool.is_empty());
            tool.output_schema.is_some() && may_get_text
        };
        if catalog.tools.iter().any(must_lose_schema) {
            for tool in Arc::make_mut(&mut catalog).tools.iter_mut().filter(|tool| must_lose_schema(tool)) {
                tool.output_schema = None;
            }
        }
        catalog
    }
}

impl ToolStub {
    fn may_give_only_text(&self) -> bool {
        let Source::Answers(sequences) = &self.source else { return true };
        sequences.iter().flat_map(|each| &each.results).any(|result| !result.is_error && result.structured.is_none())
    }
}

fn in_stub_of(tool: &str) -> impl Fn(Fault) -> Fault {
    move |fault| Fault::suite(format!("The stub of {tool} cannot be used. {fault}"))
}

fn rejection(reason: String) -> Response {
    Response { rejected: true, ..Response::of(Ok(ToolResult::error(reason))) }
}

fn sequences(answers: &[StubAnswer], tool: Option<&Tool>, variables: &Variables) -> Result<Vec<Sequence>> {
    let input_schema = tool.map_or(&Value::Null, |tool| &tool.input_schema);
    let no_arguments = Map::new();
    let (mut conditions, mut sequences) = (Vec::new(), Vec::new());
    for answer in answers {
        let condition @ (fields, is_exact) =
            (answer.when.as_ref().unwrap_or(&no_arguments), answer.exact == Some(true));
        let place = conditions.iter().position(|earlier| *earlier == condition).unwrap_or(conditions.len());
        if place == conditions.len() {
            let when = Wanted::of_arguments(fields, is_exact, input_schema, variables, Mistyped::Refuse)?;
            if let Some(reason) = impossibility(&when, input_schema) {
                return Err(Fault::suite(format!("No call could fit its `when`: {reason}. Correct that.")));
            }
            conditions.push(condition);
            sequences.push(Sequence { when, results: Vec::new(), calls: 0 });
        }
        sequences[place].results.push(result_of(filled(answer, tool, variables)?, tool)?);
    }
    Ok(sequences)
}

fn next_result(sequences: &mut [Sequence], arguments: &Value) -> Result<Option<ToolResult>> {
    for sequence in sequences {
        if sequence.when.fits(arguments, Fit::Strict)? {
            sequence.calls += 1;
            return Ok(sequence.results.get(sequence.calls - 1).or(sequence.results.last()).cloned());
        }
    }
    Ok(None)
}

async fn call_function(spec: TrialSpec<'_>, id: u64, call: Value, tool: Option<&Tool>) -> Result<ToolResult> {
    let timeout = spec.timeout;
    let late = |_| Fault::suite(format!("It did not end within {timeout:?}. If it needs longer, raise --timeout."));
    let returned = tokio::time::timeout(timeout, spec.functions.stub(id, call)).await.map_err(late)?;
    let returned = returned.map_err(|fault| Fault::suite(format!("It threw: {fault}")))?;
    let answer = match &returned {
        Value::String(_) => Some(StubAnswer { result: Some(returned.clone()), ..StubAnswer::default() }),
        Value::Object(_) => serde_json::from_value::<StubAnswer>(returned.clone()).ok(),
        _ => None,
    };
    match answer.filter(|answer| answer.has_one_form() && answer.is_for_any_call()) {
        Some(answer) => result_of(answer, tool),
        None => Err(Fault::suite(format!(
            "It returned {}. Return text, or an object that {}.",
            text::excerpt(&spec.environment.secrets.redact(&returned.to_string()), 80),
            StubAnswer::FORMS
        ))),
    }
}

fn filled(answer: &StubAnswer, tool: Option<&Tool>, variables: &Variables) -> Result<StubAnswer> {
    let schema = tool.and_then(|tool| tool.output_schema.as_ref()).unwrap_or(&Value::Null);
    let json = |template: &Option<Value>| {
        template.as_ref().map(|template| variables.json_for(template, schema, Mistyped::Send)).transpose()
    };
    let text = |template: &Option<String>| template.as_deref().map(|template| variables.text(template)).transpose();
    Ok(StubAnswer {
        result: json(&answer.result)?,
        error: text(&answer.error)?,
        text: text(&answer.text)?,
        structured: json(&answer.structured)?,
        ..StubAnswer::default()
    })
}

fn result_of(answer: StubAnswer, tool: Option<&Tool>) -> Result<ToolResult> {
    let StubAnswer { result, error, text, structured, .. } = answer;
    if let Some(error) = error {
        return Ok(ToolResult::error(error));
    }
    let value = result.as_ref().or(structured.as_ref());
    let text = text.or_else(|| value.map(|value| text::of_json(value).into_owned())).unwrap_or_default();
    let (Some(value), Some(schema)) = (value, tool.and_then(|tool| tool.output_schema.as_ref())) else {
        return Ok(ToolResult { text, structured, ..ToolResult::default() });
    };
    // Python's SDK wraps a plain value as `result`.
    let forms = [value.clone(), json!({ "result": value })];
    let structured = forms.into_iter().find(|form| violation(schema, form).is_none());
    if structured.is_none() && !result.as_ref().is_some_and(Value::is_string) {
        let violation = violation(schema, value).unwrap_or_default();
        return Err(Fault::suite(format!(
            "Its answer breaks the tool's outputSchema: {violation}. Correct it, or give it as `text`."
        )));
    }
    Ok(ToolResult { text, structured, ..ToolResult::default() })
}

pub struct Stubbed<'s, 'a> {
    stubs: &'s mut Stubs<'a>,
    server: &'s mut dyn ToolBackend,
}

#[async_trait]
impl ToolBackend for Stubbed<'_, '_> {
    async fn start(&mut self, variables: &Variables) -> Result<Arc<Catalog>> {
        Ok(self.stubs.offered(self.server.start(variables).await?))
    }

    async fn tools(&mut self) -> Result<Arc<Catalog>, Halt> {
        Ok(self.stubs.offered(self.server.tools().await?))
    }

    async fn request(&mut self, request: Request) -> Response {
        if let Request::Tool { name, arguments, via } = &request
            && let Some(response) = self.stubs.answer(name, arguments, via.as_ref()).await
        {
            return response;
        }
        self.server.request(request).await
    }

    async fn stop(&mut self) -> Option<Fault> {
        self.server.stop().await
    }
}
