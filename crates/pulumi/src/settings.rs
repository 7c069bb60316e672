//! Which server to call, and with which token.
//!
//! A stack that ran at a vendor still has the vendor's address and key in its settings. That key
//! is sent nowhere, and that address is never called.

use std::collections::HashMap;

use http::Uri;
use lowtide_client::api::TOKEN_PREFIX;
use serde_json::Value;

const VENDOR_DOMAINS: [&str; 3] = ["harness.io", "spotinst.io", "spot.io"];

/// The settings that hold a token, in the order that they are tried.
const TOKEN_SETTINGS: [&str; 3] = ["token", "platformApiKey", "apiKey"];

/// The variables that the vendors' providers read in place of a setting.
const VARIABLES: [(&str, &str, &str); 5] = [
    ("spotinst", "account", "SPOTINST_ACCOUNT"),
    ("spotinst", "token", "SPOTINST_TOKEN"),
    ("harness", "endpoint", "HARNESS_ENDPOINT"),
    ("harness", "platformApiKey", "HARNESS_PLATFORM_API_KEY"),
    ("harness", "apiKey", "HARNESS_API_KEY"),
];

/// The plugin's environment variables.
pub type Environment = HashMap<String, String>;

/// What is missing here is left to the client, which knows of a server on this host.
#[derive(Default)]
pub struct Server {
    pub url: Option<String>,
    pub token: Option<String>,
    pub account: Option<String>,
    /// The settings that were passed over as the vendor's.
    pub ignored: Vec<String>,
}

impl Server {
    /// Prefers the provider's settings, then the stack's, then lowtide's variables, then the vendor's.
    pub fn choose(package: &str, settings: &Value, environment: &Environment) -> Self {
        let variable = |name: &str| environment.get(name).map(String::as_str).and_then(present);
        // An explicit provider of the vendor's SDK cannot pass a key that its schema lacks.
        let stack = variable("PULUMI_CONFIG").and_then(|text| serde_json::from_str(&text).ok());
        let stack: Value = stack.unwrap_or_default();
        let configured = Self::from_settings(package, |key| {
            [settings, &stack].into_iter().find_map(|source| present(source[key].as_str()?))
        });
        let inherited = Self::from_settings(package, |key| {
            variable(VARIABLES.iter().find(|row| (row.0, row.1) == (package, key))?.2)
        });
        Self {
            url: configured.url.or_else(|| variable("LOWTIDE_URL")).or(inherited.url),
            token: configured.token.or_else(|| variable("LOWTIDE_TOKEN")).or(inherited.token),
            account: configured.account.or(inherited.account),
            ignored: configured.ignored,
        }
    }

    fn from_settings(package: &str, setting: impl Fn(&str) -> Option<String>) -> Self {
        let mut server = Self { account: setting("account"), ..Self::default() };
        for key in TOKEN_SETTINGS {
            match setting(key) {
                Some(token) if token.starts_with(TOKEN_PREFIX) => {
                    _ = server.token.get_or_insert(token)
                }
                Some(_) => server.ignored.push(format!("{package}:{key}")),
                None => {}
            }
        }
        // Harness can be hosted anywhere, so only the key tells whose address this is.
        let beside_vendors_key =
            package == "harness" && server.token.is_none() && !server.ignored.is_empty();
        match setting("endpoint") {
            Some(url) if beside_vendors_key || is_vendors(&url) => {
                server.ignored.push(format!("{package}:endpoint"));
            }
            url => server.url = url,
        }
        server
    }
}

fn present(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn is_vendors(url: &str) -> bool {
    let url = url.to_ascii_lowercase();
    let url = if url.contains("://") { url.parse() } else { format!("http://{url}").parse() };
    url.is_ok_and(|url: Uri| {
        let host = format!(".{}", url.host().unwrap_or_default().trim_end_matches('.'));
        VENDOR_DOMAINS.iter().any(|domain| host.ends_with(&format!(".{domain}")))
            || url.path().split('/').any(|segment| segment == "gateway")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const OURS: [(&str, &str); 2] = [("LOWTIDE_URL", "localhost:1"), ("LOWTIDE_TOKEN", "lt_env")];

    fn chosen(package: &str, settings: Value, variables: &[(&str, &str)]) -> String {
        let environment = variables.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
        let Server { url, token, ignored, .. } = Server::choose(package, &settings, &environment);
        let shown = |value: Option<String>| value.unwrap_or("-".into());
        format!("{} {} {}", shown(url), shown(token), ignored.join(",")).trim().to_owned()
    }

    #[test]
    fn settings_come_before_the_environment() {
        let settings = json!({"endpoint": "localhost:2", "token": " lt_set\r\n"});
        assert_eq!(chosen("spotinst", settings, &OURS), "localhost:2 lt_set");
        assert_eq!(chosen("spotinst", json!({"token": ""}), &OURS), "localhost:1 lt_env");
    }

    #[test]
    fn the_account_is_a_setting_or_the_vendors_variable() {
        let environment = [("SPOTINST_ACCOUNT".to_owned(), "act-1".to_owned())].into();
        let account = |settings| Server::choose("spotinst", &settings, &environment).account;
        assert_eq!(account(json!({})).as_deref(), Some("act-1"));
        assert_eq!(account(json!({"account": "prod"})).as_deref(), Some("prod"));
    }

    #[test]
    fn an_explicit_provider_finds_the_stacks_endpoint() {
        let stack = [("PULUMI_CONFIG", r#"{"endpoint": "localhost:3", "token": "lt_stack"}"#)];
        assert_eq!(chosen("spotinst", json!({"token": "lt_own"}), &stack), "localhost:3 lt_own");
    }

    #[test]
    fn a_vendors_key_is_never_chosen() {
        assert_eq!(chosen("spotinst", json!({"token": "0a1b"}), &[]), "- - spotinst:token");
        assert_eq!(chosen("spotinst", json!({}), &[("SPOTINST_TOKEN", "0a1b")]), "- -");
        assert_eq!(chosen("spotinst", json!({}), &[("SPOTINST_TOKEN", "lt_a")]), "- lt_a");
    }

    #[test]
    fn a_vendors_address_is_never_chosen() {
        for url in ["https://app.harness.io", "APP.Harness.io.:443/x", "https://own.test/gateway/"]
        {
            let settings = json!({"endpoint": url, "platformApiKey": "lt_a"});
            assert_eq!(chosen("harness", settings, &OURS), "localhost:1 lt_a harness:endpoint");
            assert_eq!(chosen("harness", json!({}), &[("HARNESS_ENDPOINT", url)]), "- -");
        }
        assert_eq!(
            chosen("harness", json!({"endpoint": "own.test", "platformApiKey": "pat.a"}), &OURS),
            "localhost:1 lt_env harness:platformApiKey,harness:endpoint"
        );
        assert_eq!(chosen("harness", json!({"endpoint": "myharness.io"}), &[]), "myharness.io -");
    }
}
