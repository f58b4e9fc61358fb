//! `PasswordSecret`.

use super::output;
use crate::support::Sandbox;

fn sandbox(properties: &str) -> Sandbox {
    Sandbox::with_blueprint(&format!(
        "
        node_templates:
          pass:
            type: cloudify.nodes.PasswordSecret
            properties: {{ {properties} }}
        outputs:
          made: {{ value: {{ get_attribute: [pass, password] }} }}
        "
    ))
}

#[test]
fn a_password_follows_its_rules_and_changes_only_when_replaced() {
    let dev = sandbox("length: 12, uppercase: -1, lowercase: 7, digits: 2, symbols: 3");
    let ran = dev.ctl("install").success();
    let password = output(&dev, "made");
    let count = |class: fn(&char) -> bool| password.chars().filter(class).count();
    assert_eq!([char::is_ascii_lowercase, char::is_ascii_digit, char::is_ascii_punctuation].map(count), [7, 2, 3]);
    ran.never_says(&password);
    dev.assert_not_stored(&password);
    dev.ctl("secrets list").success().says("ps_app_pass_");

    dev.edit("blueprint.yaml", "length: 12", "length: 20, secret_name: moved");
    dev.ctl("install").success().says("`--replace pass` makes another");
    assert_eq!(dev.ctl("secrets get moved").stdout.trim(), password);
    dev.ctl("secrets list").success().never_says("ps_app_pass_");
    dev.ctl("install --replace pass").status(2).says("destroys secret moved");
    dev.ctl("install --replace pass --yes").success();
    assert_eq!(output(&dev, "made").len(), 20);
    dev.ctl("uninstall").success();
    dev.ctl("secrets list").success().never_says("moved");
}

#[test]
fn the_users_own_secret_is_neither_overwritten_nor_deleted() {
    let dev = sandbox("secret_name: mine");
    dev.ctl("secrets set mine my-own-value").success();
    dev.ctl("install").status(1).says("the secret `mine` exists already");
    dev.edit("blueprint.yaml", "mine", "mine, use_secret_if_exists: true");
    dev.ctl("install").success();
    assert_eq!(output(&dev, "made"), "my-own-value");
    dev.ctl("uninstall").success();
    dev.ctl("secrets get mine").success().says("my-own-value");
}

#[test]
fn rules_that_no_password_meets_are_refused() {
    sandbox("length: 5").ctl("install").status(2).says("`length` must be from 6");
    sandbox("digits: 5, symbols: 4").ctl("install").status(2).says("needs 9 characters");
    sandbox("uppercase: -1, lowercase: -1, digits: -1, symbols: -1").ctl("install").status(2).says("forbidden");
}
