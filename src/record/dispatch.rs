//! A call through a dispatcher, and the call of the inner tool that it stands for.

use serde_json::{Value, json};

use super::catalog::{Catalog, Dispatch, Tool, name_beside};
use super::transcript::OuterCall;

/// As a dispatcher's `args`: the inner tool's arguments stand beside its name.
pub const OTHER_ARGUMENTS: &str = "*";

impl Catalog {
    /// The inner tool and its arguments. None unless this is a dispatcher's call that names a tool.
    pub fn inner_call(&self, tool: &str, arguments: &Value) -> Option<(String, Value)> {
        let dispatcher = self.tool(tool)?;
        let Some(Dispatch::Dispatcher { name, args, .. }) = &dispatcher.dispatch else { return None };
        let own_name = arguments[name].as_str()?;
        let inner = dispatcher.other_server.as_ref().map_or(own_name.into(), |key| name_beside(key, own_name));
        let given = match &arguments[args] {
            _ if args == OTHER_ARGUMENTS => {
                let others = arguments.as_object()?.iter().filter(|(key, _)| *key != name);
                others.map(|(key, value)| (key.clone(), value.clone())).collect()
            }
            Value::Null => json!({}),
            Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()),
            other => other.clone(),
        };
        // A dispatcher may call itself.
        Some(self.inner_call(&inner, &given).unwrap_or((inner, given)))
    }

    /// Whether `inner` says that it writes, and the server has another dispatcher for that than `outer`, which only reads.
    pub fn is_wrong_dispatcher(&self, outer: &Tool, inner: &Tool) -> bool {
        let writes = inner
            .annotations
            .as_ref()
            .is_some_and(|hints| hints["readOnlyHint"] == false || hints["destructiveHint"] == true);
        writes && outer.is_read_only() && self.dispatchers_of(inner).any(|each| !each.is_read_only())
    }

    fn dispatchers_of(&self, inner: &Tool) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.is_dispatcher() && tool.other_server == inner.other_server)
    }

    /// How a hidden tool is reached. None for any other.
    pub fn outer_call(&self, tool: &str, arguments: &Value) -> Option<OuterCall> {
        let inner = self.tool(tool).filter(|tool| tool.is_hidden())?;
        let dispatcher = self.dispatchers_of(inner).min_by_key(|each| each.is_read_only() != inner.is_read_only())?;
        let Some(Dispatch::Dispatcher { name, args, .. }) = &dispatcher.dispatch else { return None };
        let mut outer = match args.as_str() {
            OTHER_ARGUMENTS => arguments.clone(),
            _ if dispatcher.input_schema["properties"][args]["type"] == "string" => {
                json!({ args: arguments.to_string() })
            }
            _ => json!({ args: arguments }),
        };
        outer.as_object_mut()?.insert(name.clone(), inner.own_name().into());
        Some(OuterCall { tool: dispatcher.name.clone(), arguments: outer })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_wrapped_call_is_unwrapped_to_itself(
            fields in prop::collection::btree_map("[a-c]|args", "\\PC{0,4}", 0..4),
            args in "args|\\*",
            kind in "object|string",
        ) {
            let dispatcher = Tool {
                name: "run".into(),
                input_schema: json!({ "properties": { "args": { "type": kind } } }),
                dispatch: Some(Dispatch::Dispatcher { name: "tool".into(), args, searches: false }),
                ..Tool::default()
            };
            let hidden = Tool { name: "inner".into(), dispatch: Some(Dispatch::Hidden), ..Tool::default() };
            let catalog = Catalog::new(String::new(), vec![dispatcher, hidden]);
            let outer = catalog.outer_call("inner", &json!(fields)).unwrap();
            prop_assert_eq!(catalog.inner_call(&outer.tool, &outer.arguments), Some(("inner".into(), json!(fields))));
        }
    }
}
