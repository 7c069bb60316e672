//! Requests and replies in each of AWS's protocols.

use bytes::Bytes;
use http::Method;
use serde_json::Value;

use super::{Node, Operation, service::Protocol};
use crate::call::{Failure, Reply};

const EC2_VERSION: &str = "2016-11-15";

/// A request, short of its host and signature.
#[derive(Clone)]
pub struct Rest {
    method: Method,
    path: String,
    headers: Vec<(&'static str, String)>,
    body: Bytes,
}

impl Rest {
    /// Each of `segments` is escaped, so it may be a user's text.
    pub fn new<'a>(method: Method, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let segments: Vec<_> = segments.into_iter().map(escape).collect();
        let path = format!("/{}", segments.join("/"));
        Self { method, path, headers: Vec::new(), body: Bytes::new() }
    }

    pub fn query(mut self, name: &str, value: &str) -> Self {
        let joint = if self.path.contains('?') { '&' } else { '?' };
        self.path = format!("{}{joint}{}={}", self.path, escape(name), escape(value));
        self
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn body(self, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self.header("content-type", content_type) }
    }

    pub(super) fn to(&self, base: &str) -> Result<http::Request<Bytes>, Failure> {
        let mut request =
            http::Request::builder().method(&self.method).uri(format!("{base}{}", self.path));
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let request = request.body(self.body.clone());
        request.map_err(|error| Failure::rejected(format!("cannot make the request: {error}")))
    }
}

/// As signatures want it, which differs from a form in three characters.
fn escape(text: &str) -> String {
    let form: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
    form.replace('+', "%20").replace('*', "%2A").replace("%7E", "~")
}

/// Escapes text for the body of a REST-XML request.
pub fn xml_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub(super) fn encode(operation: &Operation, mut input: Value) -> Rest {
    drop_nulls(&mut input);
    let post = |segments: &[&str]| Rest::new(Method::POST, segments.iter().copied());
    let form = |version, list_infix| {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("Action", operation.name).append_pair("Version", version);
        flatten("", &input, list_infix, &mut |name, value| {
            form.append_pair(name, value);
        });
        post(&[]).body("application/x-www-form-urlencoded; charset=utf-8", form.finish())
    };
    match operation.service.protocol {
        Protocol::Ec2 => form(EC2_VERSION, ""),
        Protocol::Query { version } => form(version, ".member"),
        Protocol::Json { version, target } => post(&[])
            .header("x-amz-target", format!("{target}.{}", operation.name))
            .body(&format!("application/x-amz-json-{version}"), input.to_string()),
        Protocol::RestJson | Protocol::RestXml => {
            post(&[operation.name]).body("application/json", input.to_string())
        }
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

/// A list whose items are not called `member` is written with their name: `{"Tags.Tag": [..]}`.
fn flatten(name: &str, value: &Value, list_infix: &str, emit: &mut impl FnMut(&str, &str)) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                let name = if name.is_empty() { key.clone() } else { format!("{name}.{key}") };
                match field {
                    Value::Array(items) => {
                        let infix = if key.contains('.') { "" } else { list_infix };
                        for (item, number) in items.iter().zip(1..) {
                            flatten(&format!("{name}{infix}.{number}"), item, list_infix, emit);
                        }
                    }
                    _ => flatten(&name, field, list_infix, emit),
                }
            }
        }
        Value::String(text) => emit(name, text),
        _ => emit(name, &value.to_string()),
    }
}

/// The result within a successful reply.
pub(super) fn decode(operation: &Operation, reply: &Reply) -> Option<Node> {
    let result = match operation.service.protocol {
        Protocol::RestJson | Protocol::RestXml if reply.body.is_empty() => Node::default(),
        Protocol::Json { .. } if reply.body.is_empty() && operation.paging.is_none() => {
            Node::default()
        }
        Protocol::Json { .. } | Protocol::RestJson => Node::from_json(&reply.body)?,
        Protocol::RestXml => Node::from_xml(&reply.body)?,
        protocol @ (Protocol::Ec2 | Protocol::Query { .. }) => {
            let root = Node::from_xml(&reply.body)?;
            if root.name().strip_suffix("Response") != Some(operation.name) {
                return None;
            }
            match protocol {
                Protocol::Ec2 => root,
                _ => root.into_child(&format!("{}Result", operation.name)).unwrap_or_default(),
            }
        }
    };
    Some(result.of(operation))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::aws::client::service::{EC2, RDS, SQS};

    #[test]
    fn each_protocol_spells_lists_its_own_way() {
        let body = |operation, input| encode(&operation, input).body;
        let input = json!({"A": [{"B": ["x&y", null, 2], "C": null}], "D": [], "E": true});
        assert_eq!(
            body(EC2.read("Op"), input.clone()),
            "Action=Op&Version=2016-11-15&A.1.B.1=x%26y&A.1.B.2=2&E=true"
        );
        assert_eq!(body(SQS.read("Op"), input), r#"{"A":[{"B":["x&y",2]}],"D":[],"E":true}"#);
        assert_eq!(
            body(RDS.read("Op"), json!({"A": [1], "Tags.Tag": [{"B": [2]}]})),
            "Action=Op&Version=2014-10-31&A.member.1=1&Tags.Tag.1.B.member.1=2"
        );
    }

    #[test]
    fn a_path_keeps_text_as_text() {
        let request = Rest::new(Method::GET, ["a/b", "c d?*~"]).query("e", "f&g").query("h", "");
        assert_eq!(request.path, "/a%2Fb/c%20d%3F%2A~?e=f%26g&h=");
    }

    #[test]
    fn a_page_from_somebody_else_is_not_an_empty_result() {
        for body in ["", "<html></html>", "<OpResponse><a>", "[]", "ok"] {
            let reply =
                Reply { status: http::StatusCode::OK, headers: <_>::default(), body: body.into() };
            for operation in [EC2.read("Op"), RDS.read("Op"), SQS.read("Op").paged("a", "b")] {
                assert!(decode(&operation, &reply).is_none(), "{body}");
            }
        }
    }
}
