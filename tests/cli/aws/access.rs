//! Credentials, accounts, regions and endpoints.

use serde_json::json;

use super::moto::Moto;
use super::signature::sha256;
use super::{blueprint, id, with_nodes};

fn role(config: &str) -> String {
    format!("  role: {{ type: cloudify.nodes.aws.iam.Role, properties: {{ client_config: {config} }} }}")
}

const ROLE: [&str; 1] = ["cfy_lambdarole"];

fn roles(account: &Moto) -> Vec<String> {
    super::moto::all(&account.iam("ListRoles"), "RoleName")
}

#[test]
fn another_account_is_refused_unless_the_node_is_to_be_replaced() {
    let (dev, aws) = with_nodes(&role("*aws"));
    dev.ctl("install").success();
    let other = Moto::new();
    aws.change_keys(&dev, &other);
    let refusal = format!(
        "installed in AWS account {}, but its credentials are now those of account {}",
        aws.moto.account, other.account
    );
    dev.ctl("uninstall").status(1).says(&refusal);
    assert_ne!(dev.ctl("install").says(&refusal).status, Some(0));
    dev.ctl("install --replace role").success().says("leaving IAM role cfy_lambdarole");
    assert_eq!([roles(&aws.moto), roles(&other)], [ROLE; 2]);
}

#[test]
fn the_users_own_credentials_are_used_only_if_the_node_gives_none() {
    let (mut dev, aws) = with_nodes(&role("{ aws_access_key_id: '', aws_secret_access_key: '' }"));
    let (key_id, secret) = aws.new_key(&aws.moto);
    dev.write(
        "../home/.aws/config",
        format!("[profile work]\nregion = us-east-1\naws_access_key_id = {key_id}\naws_secret_access_key = {secret}\n"),
    );
    dev.set("AWS_PROFILE", "work");
    dev.ctl("install").status(1).says("`aws_access_key_id` is missing or empty");
    dev.blueprint(&blueprint(&role("{ aws_access_key_id: AKIAWRONG, aws_secret_access_key: wrong-secret }")));
    dev.ctl("install").status(1).says("InvalidClientTokenId").never_says("wrong-secret");
    assert_eq!(roles(&aws.moto), [""; 0]);

    dev.blueprint(&blueprint(&role("{}")));
    dev.ctl("install").success().says("using your own AWS credentials, from the profile `work`");
    assert_eq!(roles(&aws.moto), ROLE);
    dev.unset("AWS_PROFILE");
    dev.ctl("uninstall").status(1).says("there are no AWS credentials");
    dev.set("AWS_ACCESS_KEY_ID", key_id);
    dev.set("AWS_SECRET_ACCESS_KEY", secret);
    dev.ctl("uninstall").success().says("from the environment");
    assert_eq!(roles(&aws.moto), [""; 0]);
}

#[test]
fn a_role_is_assumed_and_the_blueprints_endpoint_serves_without_the_variable() {
    let (mut dev, aws) = with_nodes("");
    let other = Moto::new();
    let config = format!(
        "{{ <<: *aws, endpoint_url: '{}', assume_role: 'arn:aws:iam::{}:role/deploy', external_id: ticket-7 }}",
        aws.url, other.account
    );
    dev.blueprint(&blueprint(&role(&config)));
    dev.unset("AWS_ENDPOINT_URL");
    let place = format!("in AWS account {}, region us-east-1", other.account);
    dev.ctl("plan").success().says(&place);
    dev.ctl("install").success().says(&place);
    assert_eq!((roles(&aws.moto).len(), roles(&other)), (0, ROLE.map(String::from).to_vec()));
    assert_eq!(dev.runtime_properties("role")["account_id"], other.account);
    let calls = aws.calls();
    assert!(calls.iter().all(|call| call.key_id.starts_with("ASIA") == (call.action != "AssumeRole")), "{calls:?}");
    assert!(calls.iter().all(|call| call.action != "AssumeRole" || call.parameters["ExternalId"] == "ticket-7"));
}

/// The AWS SDKs and Tools Reference Guide, "Login credentials provider", has the cache's place and form.
#[test]
fn a_profile_from_aws_login_serves() {
    let (mut dev, aws) = with_nodes(&role("{ region_name: us-east-1 }"));
    let (key_id, secret) = aws.new_key(&aws.moto);
    let session = format!("arn:aws:iam::{}:user/developer", aws.moto.account);
    let token = json!({
        "accessKeyId": key_id,
        "secretAccessKey": secret,
        "sessionToken": "session",
        "accountId": aws.moto.account,
        "expiresAt": "2100-01-01T00:00:00Z",
    });
    let cached =
        json!({"accessToken": token, "tokenType": "aws_sigv4", "refreshToken": "r", "clientId": "c", "dpopKey": "k"});
    dev.write("../home/.aws/config", format!("[profile work]\nlogin_session = {session}\nregion = us-east-1\n"));
    dev.write(format!("../home/.aws/login/cache/{}.json", sha256(&session)), cached.to_string());
    dev.set("AWS_PROFILE", "work");
    dev.ctl("install").success().says("from the profile `work`");
    assert_eq!(roles(&aws.moto), ROLE);
}

#[test]
fn a_region_that_changes_in_a_secret_moves_the_resource() {
    let config = "{ <<: *aws, region_name: { get_secret: region } }";
    let (dev, aws) = with_nodes(&format!("  key: {{ type: ec2.Keypair, properties: {{ client_config: {config} }} }}"));
    dev.ctl("secrets set region example.com/").success();
    dev.ctl("install").status(1).says("is not the name of an AWS region");
    dev.ctl("secrets set region us-east-1").success();
    dev.ctl("install").success();
    dev.ctl("secrets set region eu-west-1").success();
    dev.ctl("install --yes").success();
    let names = |moto: &Moto| super::moto::all(&moto.ec2("DescribeKeyPairs"), "keyName");
    assert_eq!(
        (names(&aws.moto), names(&Moto { region: "eu-west-1".into(), ..aws.moto.clone() })),
        (vec![], vec![id(&dev, "key")])
    );
}
