//! Pulumi's package schema, from which it checks YAML programs and generates SDKs.

use serde_json::{Map, Value, json};

use crate::schema::{Object, Property, Type};
use crate::{Function, Kind, Package, token};

impl Package {
    /// The package schema. It has the kinds that lowtide has, with all of the vendor's properties,
    /// so that a program with a refused one gets as far as being told why.
    pub fn pulumi_schema(&self) -> Value {
        let mut types = Map::new();
        let resources: Map<_, _> =
            self.kinds().map(|kind| (kind.token.into(), resource(kind, &mut types))).collect();
        let functions: Map<_, _> =
            self.functions().map(|each| (each.token.into(), function(each, &mut types))).collect();
        let settings = Scope::of(self.token, &mut types).properties(&self.settings().properties);
        json!({
            "name": self.name(),
            "version": self.version,
            "description": self.description,
            "license": env!("CARGO_PKG_LICENSE"),
            "meta": {"moduleFormat": "(.*)(?:/[^/]*)"},
            "language": {
                "nodejs": {"respectSchemaVersion": true},
                "python": {"respectSchemaVersion": true, "pyproject": {"enabled": true}},
            },
            "config": {"variables": settings},
            "provider": {"description": "Names a lowtide server.", "inputProperties": settings},
            "resources": resources,
            "functions": functions,
            "types": types,
        })
    }
}

fn resource(kind: &Kind, types: &mut Map<String, Value>) -> Value {
    let mut scope = Scope::of(kind.token, types);
    let inputs = scope.properties(&kind.inputs().properties);
    let mut outputs = inputs.clone();
    outputs.extend(scope.properties(kind.output_properties()));
    let mut always = kind.inputs().required_names();
    always.extend(kind.output_properties().iter().map(|output| &*output.name));
    always.extend(kind.is_auto_named().then_some("name"));
    json!({
        "description": kind.description(),
        "inputProperties": inputs,
        "requiredInputs": kind.inputs().required_names(),
        "properties": outputs,
        "required": always,
    })
}

fn function(function: &Function, types: &mut Map<String, Value>) -> Value {
    let mut scope = Scope::of(function.token, types);
    json!({
        "description": function.description(),
        "inputs": scope.object(function.inputs()),
        "outputs": scope.object(function.result()),
    })
}

/// Pulumi wants each nested object under a token of its own, which is made from its path.
struct Scope<'a> {
    module: String,
    name: String,
    types: &'a mut Map<String, Value>,
}

impl<'a> Scope<'a> {
    fn of(token: &str, types: &'a mut Map<String, Value>) -> Self {
        let module = format!("{}:{}", token::package(token), token::module(token));
        Self { module, name: token::name(token).to_owned(), types }
    }

    fn object(&mut self, object: &Object) -> Value {
        let properties = self.properties(&object.properties);
        json!({"type": "object", "properties": properties, "required": object.required_names()})
    }

    fn properties(&mut self, properties: &[Property]) -> Map<String, Value> {
        properties.iter().map(|each| (each.name.to_string(), self.property(each))).collect()
    }

    /// Defaults are only described: an SDK would send a declared one as if it had been written.
    fn property(&mut self, property: &Property) -> Value {
        let mut schema = self.of_type(&property.ty, &property.name);
        let mut description = property.description();
        if let Type::Choice(words) = property.ty {
            description += &format!(" One of {}.", crate::diagnostic::alternatives(words));
        }
        if let Some(default) = property.default.as_ref().and_then(crate::value::text) {
            description += &format!(" The default is `{default}`.");
        }
        schema["description"] = description.into();
        let flags = [("secret", property.is_secret()), ("willReplaceOnChanges", property.replaces)];
        for (flag, _) in flags.into_iter().filter(|(_, is_set)| *is_set) {
            schema[flag] = true.into();
        }
        schema
    }

    fn of_type(&mut self, ty: &Type, property: &str) -> Value {
        match ty {
            Type::String | Type::Choice(_) => json!({"type": "string"}),
            Type::Integer => json!({"type": "integer"}),
            Type::Number => json!({"type": "number"}),
            Type::Boolean => json!({"type": "boolean"}),
            Type::Map => json!({"type": "object", "additionalProperties": {"type": "string"}}),
            Type::List(element) => {
                json!({"type": "array", "items": self.of_type(element, &singular(property))})
            }
            Type::Object(object) => {
                let (first, rest) = property.split_at(1);
                let name = format!("{}{}{rest}", self.name, first.to_uppercase());
                let token = format!("{}/{name}:{name}", self.module);
                let schema =
                    Scope { module: self.module.clone(), name, types: self.types }.object(object);
                let reference = json!({"$ref": format!("#/types/{}", token.replace('/', "%2F"))});
                self.types.insert(token, schema);
                reference
            }
        }
    }
}

/// The vendors name the type of a list's elements in the singular.
fn singular(plural: &str) -> String {
    match plural.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => plural.strip_suffix('s').unwrap_or(plural).to_owned(),
    }
}
