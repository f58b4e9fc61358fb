//! The intrinsic functions: their names, and the arguments that each takes.

use crate::yaml::Node;

macro_rules! functions {
    ($($variant:ident $name:literal $usage:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function {
            $($variant,)*
        }

        impl Function {
            pub const NAMES: &[&str] = &[$($name,)*];

            pub fn named(name: &str) -> Option<Function> {
                match name {
                    $($name => Some(Function::$variant),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Function::$variant => $name,)*
                }
            }

            pub fn usage(self) -> &'static str {
                match self {
                    $(Function::$variant => $usage,)*
                }
            }
        }
    };
}

functions! {
    GetInput "get_input" "NAME or [NAME, KEY...]",
    GetProperty "get_property" "[NODE, PROPERTY, KEY...]",
    GetAttribute "get_attribute" "[NODE, ATTRIBUTE, KEY...]",
    GetAttributesList "get_attributes_list" "[NODE, ATTRIBUTE, KEY...]",
    GetAttributesDict "get_attributes_dict" "[NODE, ATTRIBUTE or [ATTRIBUTE, KEY...], ...], each path once",
    GetSecret "get_secret" "NAME or [NAME, KEY, KEY...]",
    Concat "concat" "a list",
    Merge "merge" "a list of mappings",
    StringFind "string_find" "[TEXT, PART]",
    StringReplace "string_replace" "[TEXT, OLD, NEW] or [TEXT, OLD, NEW, COUNT]",
    StringSplit "string_split" "[TEXT, SEPARATOR] or [TEXT, SEPARATOR, INDEX]",
    StringLower "string_lower" "text",
    StringUpper "string_upper" "text",
    GetCapability "get_capability" "[DEPLOYMENT, CAPABILITY, KEY...]",
    GetEnvironmentCapability "get_environment_capability" "CAPABILITY or [CAPABILITY, KEY, KEY...]",
    GetGroupCapability "get_group_capability" "[GROUP, CAPABILITY or a list of them, KEY...]",
    GetLabel "get_label" "KEY or [KEY, INDEX]",
    GetSys "get_sys" "[tenant, name] or [deployment, id|name|blueprint|owner]",
    GetConsumers "get_consumers" "`ids`, `names` or `count`",
}

/// A mapping is a call when its only key, `type` apart, names a function.
fn call_key<'a>(mut keys: impl ExactSizeIterator<Item = &'a str>) -> Option<Function> {
    if keys.len() > 2 {
        return None;
    }
    match (keys.next()?, keys.next()) {
        (name, None | Some("type")) | ("type", Some(name)) => Function::named(name),
        _ => None,
    }
}

impl Function {
    /// The function that `node` calls, with its arguments.
    pub fn called_by(node: &Node) -> Option<(Function, &Node)> {
        let function = call_key(node.as_map()?.keys().map(|key| key.as_str()))?;
        Some((function, node.at(function.name())))
    }

    /// The same, for a value that has left the blueprint.
    pub fn called_by_value(value: &serde_json::Value) -> Option<(Function, &serde_json::Value)> {
        let function = call_key(value.as_object()?.keys().map(String::as_str))?;
        Some((function, &value[function.name()]))
    }

    /// Whether its first argument is a node.
    pub fn names_node(self) -> bool {
        self == Function::GetProperty || self.reads_attributes()
    }

    pub fn reads_attributes(self) -> bool {
        matches!(self, Function::GetAttribute | Function::GetAttributesList | Function::GetAttributesDict)
    }

    /// Whether it needs more than the blueprint and its inputs.
    pub fn is_run_time(self) -> bool {
        use Function::*;
        !matches!(
            self,
            GetInput
                | GetProperty
                | Concat
                | Merge
                | StringFind
                | StringReplace
                | StringSplit
                | StringLower
                | StringUpper
        )
    }

    pub(super) fn since(self) -> u8 {
        match self {
            Function::Concat => 1,
            Function::Merge => 3,
            _ => 0,
        }
    }

    /// Whether `arguments` fit `usage`. A nested call fits wherever one value does.
    pub fn accepts(self, arguments: &Node) -> bool {
        use Function::*;
        let is_call = |node: &Node| Function::called_by(node).is_some();
        let text = |node: &Node| node.as_str().is_some() || is_call(node);
        let integer = |node: &Node| node.as_i64().is_some() || is_call(node);
        let key = |node: &Node| text(node) || integer(node) || node.as_bool().is_some();
        let items = arguments.items();
        let path = |least: usize| items.len() >= least && items.iter().all(key);
        let texts_then_integer = |texts: usize| {
            (texts..=texts + 1).contains(&items.len())
                && items[..texts].iter().all(text)
                && items[texts..].iter().all(integer)
        };
        match self {
            GetInput => text(arguments) || path(1),
            GetProperty | GetAttribute | GetAttributesList | GetCapability => path(2),
            GetAttributesDict => {
                let fits = |path: &Node| key(path) || !path.items().is_empty() && path.items().iter().all(key);
                let names: std::collections::HashSet<_> =
                    items.iter().skip(1).map(|path| dotted(&path.to_value())).collect();
                items.first().is_some_and(text) && items.iter().all(fits) && names.len() == items.len() - 1
            }
            GetSecret => text(arguments) || items.len() >= 2,
            Concat => arguments.as_list().is_some(),
            Merge => arguments.as_list().is_some_and(|items| items.iter().all(|item| item.as_map().is_some())),
            StringFind => items.len() == 2 && items.iter().all(text),
            StringReplace => texts_then_integer(3),
            StringSplit => texts_then_integer(2),
            StringLower | StringUpper => text(arguments),
            GetEnvironmentCapability => arguments.as_str().is_some() || path(2),
            GetGroupCapability => {
                items.len() >= 2
                    && items.iter().enumerate().all(|(at, item)| key(item) || at == 1 && item.as_list().is_some())
            }
            GetLabel => {
                let index =
                    |node: &Node| integer(node) || node.as_str().is_some_and(|text| text.parse::<u32>().is_ok());
                text(arguments) || matches!(items, [name, at] if text(name) && index(at))
            }
            GetSys => {
                let [entity, field, ..] = items else { return false };
                let fields: &[&str] = match entity.as_str() {
                    Some("tenant") => &["name"],
                    Some("deployment") => &["id", "name", "blueprint", "owner"],
                    _ => return is_call(entity),
                };
                is_call(field) || field.as_str().is_some_and(|field| fields.contains(&field))
            }
            GetConsumers => matches!(arguments.as_str(), Some("ids" | "names" | "count")),
        }
    }
}

/// A path as `get_attributes_dict` names it in its result.
pub fn dotted(path: &serde_json::Value) -> String {
    match path {
        serde_json::Value::Array(steps) => steps.iter().map(dotted).collect::<Vec<_>>().join("."),
        serde_json::Value::String(key) => key.clone(),
        other => other.to_string(),
    }
}
