//! What a node says about how to reach AWS, in either generation's words.

use serde_json::Value;

use crate::engine::{Failure, NodeInstance};
use crate::sdk::environment::variable;
use crate::sdk::{Error, Result};
use crate::topology::Values;

const KEY_ID: &str = "aws_access_key_id";
const SECRET: &str = "aws_secret_access_key";
const SESSION_TOKEN: &str = "aws_session_token";
const EXTERNAL_ID: &str = "external_id";
/// Later ones win.
const SECTIONS: [&str; 2] = ["aws_config", "client_config"];

pub fn is_credential(path: &[&str]) -> bool {
    path.last().is_some_and(|name| [KEY_ID, SECRET, SESSION_TOKEN].contains(name))
}

/// An access key that the blueprint gives.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Keys {
    pub id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

/// Whom to call AWS as, and where.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Config {
    /// `None` stands for the user's own credentials.
    pub(super) keys: Option<Keys>,
    pub(super) profile: Option<String>,
    pub(super) role: Option<String>,
    /// What the role's trust policy asks its callers for.
    pub(super) external_id: Option<String>,
    pub(super) endpoint: Option<String>,
    pub region: Option<String>,
    /// For when neither the node nor the user's own settings name a region.
    pub default_region: Option<&'static str>,
}

impl Config {
    /// From the plugin's properties, then the node's, then its runtime properties.
    pub fn of(instance: &NodeInstance) -> Result<Config, Failure> {
        Ok(Config::read(instance)?)
    }

    /// As `of`, with an error's cause and advice kept apart.
    pub(crate) fn read(instance: &NodeInstance) -> Result<Config> {
        let (properties, stored) = (instance.properties()?, instance.runtime_properties());
        let plugin = instance.session().plugin_properties("aws")?;
        let sections = [&properties, &stored].into_iter().flat_map(|values| SECTIONS.map(|name| values.get(name)));
        let layers = [&plugin].into_iter().chain(sections.flatten()).filter_map(Value::as_object);
        let mut settings: Values = layers.flat_map(Clone::clone).collect();
        if settings.is_empty()
            && let Some(path) = variable("AWS_CONFIG_PATH")
        {
            settings = read_ini(&path)?;
        }
        Config::from_settings(&settings)
    }

    pub(super) fn from_settings(settings: &Values) -> Result<Config> {
        let text = |name: &str| Some(settings.get(name)?.as_str()?.trim().to_owned()).filter(|text| !text.is_empty());
        let key = |name| {
            let advice = "give both keys, or leave both out to use your own AWS credentials";
            text(name).ok_or_else(|| Error::fatal(format!("`{name}` is missing or empty")).advise(advice))
        };
        let keys = if settings.contains_key(KEY_ID) || settings.contains_key(SECRET) {
            Some(Keys { id: key(KEY_ID)?, secret: key(SECRET)?, session_token: text(SESSION_TOKEN) })
        } else {
            None
        };
        let endpoint = text("endpoint_url").or_else(|| text("ec2_region_endpoint"));
        let region = ["region_name", "ec2_region_name", "region"].into_iter().find_map(text);
        let in_endpoint = || Some(endpoint.as_ref()?.strip_prefix("ec2.")?.strip_suffix(".amazonaws.com")?.to_owned());
        let region = region.or_else(in_endpoint);
        let role = text("assume_role").or_else(|| variable("AWS_ASSUME_ROLE_ARN"));
        let external_id = text(EXTERNAL_ID).or_else(|| variable("AWS_ASSUME_ROLE_EXTERNAL_ID"));
        Ok(Config { keys, role, external_id, endpoint, region, ..Config::default() })
    }
}

/// The names are the same as in `aws_config`, so the sections that they stand in play no part.
fn read_ini(path: &str) -> Result<Values> {
    let unreadable =
        |why: String| Error::fatal(format!("cannot read {path}, which AWS_CONFIG_PATH names")).because(why);
    let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
    let text = crate::yaml::decode(&bytes).ok_or_else(|| unreadable("it is not text".into()))?;
    let pairs = text.lines().filter_map(|line| line.split_once(['=', ':']));
    Ok(pairs.map(|(name, value)| (name.trim().to_lowercase(), value.trim().into())).collect())
}
