use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn with_variable(name: &str, value: &str) -> Secrets {
    let secrets = Secrets::default();
    secrets.add_variable(name, value);
    secrets
}

fn declared(name: &str, value: &str) -> Secrets {
    let secrets = Secrets::default();
    secrets.declare(&[name.into()], &[], &[(name.into(), value.into())].into());
    secrets
}

#[test]
fn a_value_named_like_a_secret_is_hidden() {
    let names = "OPENAI_API_KEY apiKey db-password API_KEYS TOKEN2 PGPASSWORD GITHUB_PAT MYSQL_PWD AUTHORIZATION \
                 REDISCLI_AUTH NGROK_AUTHTOKEN SSHPASS SECRET_KEY_BASE";
    for name in names.split(' ') {
        for value in ["correct-horse-battery", "supersecret", "hunter2", "/K7MDENG+bPxRfiCYzQ8wJalrXUtnFEMI", "/a!b9xy"]
        {
            assert_eq!(with_variable(name, value).redact(value), format!("[redacted:{name}]"), "{value}");
        }
    }
}

#[test]
fn ordinary_values_stay() {
    for (name, value) in [
        ("KEYBOARD", "a8f3k2m9x7q1"),
        ("MONKEY", "a8f3k2m9x7q1"),
        ("PWD", "/home/r&d/shop"),
        ("OLDPWD", "/home/r&d/shop"),
        ("MAX_TOKENS", "5000000000000000"),
        ("SSH_KEY", "/etc/ssl/private/site"),
        ("PRIVATE_KEY", "C:\\keys\\site.pem"),
        ("PARTITION_KEY", "customer_number"),
        ("SORT_KEY", "createdAtTimestamp"),
        ("CACHE_KEY", "orders-2024-v2"),
        ("TOKEN_TYPE", "access_token"),
        ("TOKEN_URL", "https://login.example.com/oauth2/token"),
        ("DB_PASSWORD", "postgres"),
        ("DB_PASSWORD", "development"),
        ("USE_AUTH", "true"),
        ("REGISTRY", "http://localhost:4873/@acme/shop"),
        ("IMAGE", "node:20@sha256:1234abcd"),
        ("MESSAGE", "Fix auth: handle Basic authentication and Bearer authentication too"),
    ] {
        assert_eq!(with_variable(name, value).redact(value), value, "{name}");
    }
}

#[test]
fn credentials_are_found_inside_any_value() {
    for template in [
        "postgres://app:{}@db/shop?user=a@b",
        "redis://:{}@cache:6379",
        "app:{}@tcp(db:3306)/shop",
        "app:{}@proxy.example:8080",
        "jdbc:oracle:thin:app/{}@db:1521/shop",
        "jdbc:sqlserver://db:1433;user=a@b;password={};encrypt=true",
        "Server=db;User Id=app;Password={};",
        "Driver=x;PWD={{}};UID=app",
        "host=db password={} user=app",
        "host=db password='{}' user=app",
        "cache:6380,password={},ssl=True",
        "https://shop.example/mcp?a=1&access_token={}&b=2",
        "Authorization: Bearer {}",
        "--verbose --password {}",
        r#"{"user":"app","password":"{}"}"#,
    ] {
        for password in ["a8f3k2m9x7q1", "postgres", "pw", "1234"] {
            let value = template.replace("{}", password);
            assert_eq!(with_variable("X", &value).redact(&value), template.replace("{}", "[redacted:X]"));
        }
    }
}

#[test]
fn a_password_is_found_apart_from_its_value() {
    for (value, quoted) in [
        ("postgres://app:p@ss-w0rd@db/shop", "p@ss-w0rd"),
        ("postgres://app:pa/ss?w0rd@db/shop", "pa/ss?w0rd"),
        ("postgres://app:p%40ss%2Fw0rd@db/shop", "p@ss/w0rd"),
        ("Server=db;Password=two w0rds&more;", "two+w0rds%26more"),
        ("https://a8f3k2m9x7q1b5@errors.example/7", "a8f3k2m9x7q1b5"),
        ("http://app:test@proxy.example", "YXBwOnRlc3Q="),
        ("Basic YXBwOmh1bnRlcjI=", "hunter2"),
        ("AccountName=shop;AccountKey=a8f3k2m9x7q1b5==;", "a8f3k2m9x7q1b5=="),
        ("ghp_a8f3k2m9x7q1b5a8f3k2m9x7q1b5", "ghp_a8f3k2m9x7q1b5a8f3k2m9x7q1b5"),
        (r#"{"private_key":"-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0\n"}"#, "MIIEvQIBADANBgkqhkiG9w0"),
    ] {
        assert_eq!(mark::without_names(&with_variable("X", value).redact(quoted)), mark::BARE, "{value}");
    }
}

#[test]
fn a_plain_password_leaves_ordinary_text_alone() {
    let secrets = with_variable("DB_URL", "postgres://postgres:postgres@db");
    secrets.add_variable("DB_PASSWORD", "test");
    let ordinary = "Test postgres: postgres with password: test, then mailto:test@example.com.";
    assert_eq!(secrets.redact(ordinary), ordinary);
    assert_eq!(secrets.redact("DB_PASSWORD=test"), "DB_PASSWORD=[redacted:DB_PASSWORD]");
    assert_eq!(secrets.redact("mysql://root:test@db"), "mysql://root:[redacted:DB_PASSWORD]@db");
}

#[test]
fn a_generated_part_of_a_variables_url_is_hidden_only_in_that_url() {
    let secrets = with_variable("PAGE", "https://docs.example/d/a8f3k2m9x7q1b5");
    assert_eq!(secrets.redact("a8f3k2m9x7q1b5"), "a8f3k2m9x7q1b5");
    assert_eq!(secrets.redact("docs.example/d/a8f3k2m9x7q1b5"), "docs.example/d/[redacted:PAGE]");
}

#[test]
fn two_secrets_of_one_name_get_two_marks() {
    let secrets = with_variable("SHOP_TOKEN", "first-token-1");
    secrets.add_variable("SHOP_TOKEN", "second-token-2");
    assert_eq!(secrets.redact("first-token-1 second-token-2"), "[redacted:SHOP_TOKEN] [redacted:SHOP_TOKEN.2]");
}

#[test]
fn a_secret_cannot_pass_as_the_name_in_a_mark() {
    assert_eq!(declared("X", "hunter2").redact("[redacted:hunter2]"), "[redacted:[redacted:X]]");
}

/// Escapes each character for which `choices` says so, as some writer of JSON or of URLs might.
fn escaped(text: &str, choices: &[bool], escape: fn(char) -> String) -> String {
    let write = |(letter, is_chosen): (char, &bool)| {
        if *is_chosen || "\"\\%".contains(letter) { escape(letter) } else { letter.into() }
    };
    text.chars().zip(choices.iter().cycle()).map(write).collect()
}

fn for_json(letter: char) -> String {
    match letter {
        '/' | '"' | '\\' => format!("\\{letter}"),
        _ => letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
    }
}

fn for_url(letter: char) -> String {
    letter.to_string().bytes().map(|byte| format!("%{byte:02x}")).collect()
}

const VALUE: &str = "Z[abn4\"\\\\/%&é😀 ]{8,14}Z";

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_secret_is_found_however_it_is_escaped(value in VALUE, choices in prop::collection::vec(any::<bool>(), 1..9)) {
        let secrets = declared("A\"B", &value);
        let in_json = escaped(&value, &choices, for_json);
        let in_url = escaped(&value, &choices, for_url);
        for form in [value.clone(), escaped(&in_url, &choices, for_json), in_json, in_url] {
            let text = format!("é\n{form}.");
            prop_assert_eq!(secrets.redact(&text), "é\n[redacted:AB].");
            let twice = Value::from(Value::from(text).to_string()).to_string();
            let once: String = serde_json::from_str(&secrets.redact(&twice)).unwrap();
            prop_assert_eq!(serde_json::from_str::<String>(&once).unwrap(), "é\n[redacted:AB].");
        }
    }

    #[test]
    fn a_secret_is_found_at_any_place_in_base64(value in VALUE, before in "[a-z]{0,5}", after in "[a-z]{0,5}") {
        let secrets = declared("X", &value);
        let text = format!("{before}{value}{after}");
        for encoded in [BASE64_STANDARD.encode(&text), BASE64_URL_SAFE_NO_PAD.encode(&text)] {
            let left = mark::without_names(&secrets.redact(&encoded)).replace(mark::BARE, "");
            prop_assert!(left.len() <= (before.len() + after.len()) * 4 / 3 + 5, "{left}");
        }
    }

    #[test]
    fn no_secret_survives_beside_another(values in prop::collection::vec("[ab\"\\\\é]{12,14}", 1..4), gap in "[ab ]{0,3}") {
        let secrets = Secrets::default();
        for value in &values {
            secrets.add(value);
        }
        let redacted = secrets.redact(&values.join(&gap)).into_owned();
        prop_assert!(values.iter().all(|value| !redacted.contains(value)));
    }

    #[test]
    fn redacting_twice_changes_nothing_more(value in "redacted|acte|WORD|[a-d]{4}", text in "([a-d ]|redacted|WORD){0,12}") {
        let secrets = declared("PASSWORD", &value);
        let once = secrets.redact(&text);
        prop_assert_eq!(secrets.redact(&once), &*once);
    }

    #[test]
    fn a_generated_key_is_never_taken_for_words(value in "[A-Za-z0-9]{24,40}|[a-f][0-9a-f]{31}") {
        prop_assert_eq!(with_variable("SHOP_KEY", &value).redact(&value), "[redacted:SHOP_KEY]");
    }

    #[test]
    fn any_value_can_be_searched(value in "(://|https://|password|Bearer |[=:@/;&?\"'{} é%\\\\a1]){0,14}") {
        let secrets = with_variable("X", &value);
        secrets.add_command_line(&["--token".into(), value.clone(), value.clone()], &BTreeMap::new());
        secrets.redact(&value);
        prop_assert!(spans_in_argument("", &value).into_iter().all(|span| value.get(span).is_some()));
    }

    #[test]
    fn only_what_was_taken_out_is_restored(value in VALUE) {
        let secrets = declared("X", &value);
        let mut arguments = json!({ "text": "a [redacted:X] b" });
        secrets.restore_arguments(&mut arguments, &["Send me [redacted:X]."]);
        prop_assert_eq!(&arguments, &json!({ "text": "a [redacted:X] b" }));
        secrets.restore_arguments(&mut arguments, &[&json!({ "key": value }).to_string()]);
        prop_assert_eq!(arguments, json!({ "text": format!("a {value} b") }));
    }
}
