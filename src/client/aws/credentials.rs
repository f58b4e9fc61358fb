//! The user's own credentials and region, for a node that gives none.

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;

use super::Config;
use crate::engine::{Level, Session, explain};
use crate::sdk::environment::variable;
use crate::sdk::{Error, Result};

fn profile_name(config: &Config) -> String {
    config.profile.clone().or_else(|| variable("AWS_PROFILE")).unwrap_or_else(|| "default".into())
}

pub(super) async fn region(config: &Config) -> Result<String> {
    let named = config.region.clone().or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION"));
    let region = match named {
        Some(region) => Some(region),
        None => {
            let profile = ProfileFileRegionProvider::builder().profile_name(profile_name(config)).build();
            ProvideRegion::region(&profile).await.map(|region| region.to_string())
        }
    };
    match region.or_else(|| config.default_region.map(String::from)) {
        // It becomes part of a host name.
        Some(region) if region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => Ok(region),
        Some(region) => Err(Error::fatal(format!("`{region}` is not the name of an AWS region, such as us-east-1"))),
        None => Err(Error::fatal("there is no AWS region").advise("set `client_config.region_name` or AWS_REGION")),
    }
}

/// The SDK's chain, except that the instance metadata service is asked only on request.
pub(super) async fn users_own(session: &Session, config: &Config, region: &str) -> Result<Credentials> {
    let shared = ProviderConfig::without_region()
        .with_region(Some(Region::new(region.to_owned())))
        .with_behavior_version(Some(BehaviorVersion::latest()));
    let profile = profile_name(config);
    let mut sources: Vec<(String, Box<dyn ProvideCredentials>)> = Vec::new();
    if config.profile.is_none() {
        sources.push(("the environment".into(), Box::new(EnvironmentVariableCredentialsProvider::new())));
    }
    let files = ProfileFileCredentialsProvider::builder().configure(&shared).profile_name(&profile).build();
    sources.push((format!("the profile `{profile}`"), Box::new(files)));
    let web_identity = WebIdentityTokenCredentialsProvider::builder().configure(&shared).build();
    sources.push(("the web identity token".into(), Box::new(web_identity)));
    sources
        .push(("the container's role".into(), Box::new(EcsCredentialsProvider::builder().configure(&shared).build())));
    if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("false")) {
        let metadata = ImdsCredentialsProvider::builder().configure(&shared).build();
        sources.push(("this machine's instance profile".into(), Box::new(metadata)));
    }

    for (name, source) in &sources {
        match source.provide_credentials().await {
            Ok(credentials) => {
                session.say_once(Level::Info, format!("using your own AWS credentials, from {name}"));
                return Ok(credentials);
            }
            Err(CredentialsError::CredentialsNotLoaded(_)) => {}
            Err(error) => {
                return Err(Error::fatal(format!("cannot use the AWS credentials of {name}")).because(explain(&error)));
            }
        }
    }
    Err(Error::fatal("there are no AWS credentials").advise(
        "give the node `aws_access_key_id` and `aws_secret_access_key`, set \
         AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, or on EC2 set AWS_EC2_METADATA_DISABLED=false",
    ))
}
