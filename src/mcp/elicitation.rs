//! The answer to a form that the server wants its user to fill in.

use serde_json::{Map, Value, json};

use crate::record::{Fault, Result};
use crate::suite::{Elicitation, ElicitationAction, Mistyped, Variables};
use crate::support::schema::Validator;

/// What a suite says to the forms of a call.
#[derive(Clone)]
pub struct FormAnswer {
    pub elicitation: Elicitation,
    /// Filled in only once the form is known, since a value takes the type of its field.
    pub variables: Variables,
}

impl FormAnswer {
    /// The result of `elicitation/create`.
    pub(super) fn to(&self, params: &Value) -> Result<Value> {
        match &self.elicitation {
            Elicitation::Action(ElicitationAction::Accept) => self.accept(&Map::new(), params),
            Elicitation::Action(action) => Ok(json!({ "action": action })),
            Elicitation::Filled { accept } => self.accept(accept, params),
        }
    }

    fn accept(&self, values: &Map<String, Value>, params: &Value) -> Result<Value> {
        if params["mode"] == "url" {
            return Err(Fault::suite(
                "The server asks its user to open a page, and `elicitation` can accept only a form. Use `decline` or \
                 `cancel`, or give the eval `skip`.",
            ));
        }
        let schema = &params["requestedSchema"];
        let fields = schema["properties"].as_object().cloned().unwrap_or_default();
        // One answer may serve several forms.
        let mut values = values.clone();
        values.retain(|name, _| fields.contains_key(name));
        let given = self.variables.arguments(&values, schema, Mistyped::Refuse)?;
        let mut of_given = schema.as_object().cloned().unwrap_or_default();
        of_given.remove("required");
        if let Some(violation) = Validator::with_formats(&of_given.into()).ok().and_then(|form| form.violation(&given))
        {
            return Err(Fault::suite(format!(
                "The answer in `elicitation` does not fit the server's form: {violation}. Correct it under `accept`."
            )));
        }
        let mut content = Map::new();
        for (name, field) in &fields {
            let value = given.get(name).or(field.get("default").filter(|default| !default.is_null()));
            content.extend(value.map(|value| (name.clone(), value.clone())));
        }
        let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(name) = required.find(|name| !content.contains_key(*name)) {
            return Err(Fault::suite(format!(
                "The server's form requires `{name}`, which has no default. Give it a value, as in \
                 `elicitation: {{ accept: {{ {name}: … }} }}`."
            )));
        }
        Ok(json!({ "action": "accept", "content": content }))
    }
}

/// The result where the suite says nothing, if the server filled in its whole form. A form with no fields is a bare
/// "are you sure?".
pub(super) fn accepted_as_it_is(params: &Value) -> Option<Value> {
    let fields = params["requestedSchema"]["properties"].as_object().filter(|fields| !fields.is_empty())?;
    let mut content = Map::new();
    for (name, field) in fields {
        content.insert(name.clone(), field.get("default")?.clone());
    }
    Some(json!({ "action": "accept", "content": content }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_held_to_the_form() {
        let properties = json!({
            "count": { "type": "integer", "maximum": 9 },
            "colour": { "enum": ["red", "blue"], "default": "blue" },
            "note": { "type": ["string", "null"], "default": null },
        });
        let form = json!({ "requestedSchema": { "type": "object", "properties": properties, "required": ["count"] } });
        let accepted = |content| Ok(json!({ "action": "accept", "content": content }));
        let table = [
            (json!("decline"), Ok(json!({ "action": "decline" }))),
            (json!("cancel"), Ok(json!({ "action": "cancel" }))),
            (json!({ "accept": { "count": "{{n}}", "other": 1 } }), accepted(json!({ "count": 7, "colour": "blue" }))),
            (json!({ "accept": { "count": 1, "colour": "red" } }), accepted(json!({ "count": 1, "colour": "red" }))),
            (json!("accept"), Err("requires `count`")),
            (json!({ "accept": { "count": 10 } }), Err("`count` is greater than")),
            (json!({ "accept": { "count": 1, "colour": "green" } }), Err("`colour` is not one of")),
        ];
        let mut variables = Variables::default();
        variables.set("n", "7");
        for (written, expected) in table {
            let elicitation = serde_json::from_value(written).unwrap();
            match (FormAnswer { elicitation, variables: variables.clone() }.to(&form), expected) {
                (Err(fault), Err(words)) => assert!(fault.message.contains(words), "{fault}"),
                (answer, expected) => assert_eq!(answer.unwrap(), expected.unwrap()),
            }
        }
    }
}
