//! What the store promises on either engine.

use super::{Engine, Gate, Place, deployments, shop, world};
use crate::support::{Running, Sandbox, eventually};

on_both_engines! {
    a_colleague_without_the_files_updates_and_uninstalls,
    of_eight_runs_on_one_deployment_one_acts_and_the_rest_name_it,
    eight_runs_that_wait_for_the_lock_take_turns,
    eight_runs_on_different_deployments_make_one_store_and_all_succeed,
    readers_do_not_wait_for_a_run,
    the_lock_dies_with_the_process,
    a_wrong_key_is_an_error_but_listing_and_forgetting_need_none,
    values_are_sealed,
    a_newer_format_is_refused,
    a_damaged_record_is_named_and_can_be_forgotten,
    history_is_pruned,
    a_large_deployment_is_stored_whole_and_leaves_nothing,
}

const NO_OPERATIONS: &str = "node_templates: {node: {type: cloudify.nodes.Root}}";

fn a_colleague_without_the_files_updates_and_uninstalls(engine: Engine) {
    let place = Place::new(engine);
    let (author, mut colleague) = (place.shared_with(shop()), place.shared_with(Sandbox::new()));
    colleague.set("WORLD", author.outside("world"));
    author.ctl("install").success().says("Keeping state in");
    std::fs::remove_dir_all(author.path("")).unwrap();

    assert_eq!(colleague.plan("-d app"), [""; 0]);
    colleague.ctl("install -d app -i size=large").success().says("2 replaced").never_says("Keeping state in");
    assert_eq!(world(&author), ["large", "large"]);
    colleague.ctl("uninstall -d app").success();
    assert_eq!(world(&author), [""; 0]);
    assert_eq!(colleague.files_in("home"), Vec::<std::path::PathBuf>::new());
}

fn of_eight_runs_on_one_deployment_one_acts_and_the_rest_name_it(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(shop());
    let gate = Gate::close(&dev);
    let runs = std::thread::scope(|scope| {
        let threads = [(); 8].map(|()| scope.spawn(|| dev.ctl("install")));
        eventually("seven have ended", || threads.iter().filter(|thread| thread.is_finished()).count() >= 7);
        drop(gate);
        threads.map(|thread| thread.join().unwrap())
    });
    let (done, refused): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.status == Some(0));
    assert_eq!(done.len(), 1, "{refused:#?}");
    let refused: Vec<_> = refused.into_iter().map(|run| run.status(1).says("`app` is in use by")).collect();
    assert!(refused.iter().any(|run| run.stderr.contains("`ctl install` (process ")), "{refused:#?}");
    assert_eq!(dev.trace(), ["create first small-size", "create second small-size"]);
}

fn eight_runs_that_wait_for_the_lock_take_turns(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(shop());
    let runs = [0, 1, 2, 3, 4, 5, 6, 7].map(|size| dev.spawn(&format!("install --wait-lock 300 -i size=s{size}")));
    runs.into_iter().for_each(|run| _ = run.wait().success());
    let trace = dev.trace();
    assert_eq!(trace.len(), 16);
    assert!(trace.chunks(2).all(|pair| pair[0].replace("first", "second") == pair[1]), "{trace:#?}");
    assert_eq!(world(&dev).len(), 2);
}

fn eight_runs_on_different_deployments_make_one_store_and_all_succeed(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(shop());
    let at_once = |command: &str| {
        let runs: Vec<_> = (0..8).map(|number| dev.spawn(&format!("{command} -d shop{number}"))).collect();
        runs.into_iter().map(|run| Running::wait(run).success().stderr).collect::<String>()
    };
    assert_eq!(at_once("install").matches("Keeping state in").count(), 1);
    assert_eq!(deployments(&dev), (0..8).map(|number| format!("shop{number} installed")).collect::<Vec<_>>());
    assert_eq!(world(&dev).len(), 16);
    at_once("uninstall");
    assert_eq!(world(&dev), [""; 0]);
}

fn readers_do_not_wait_for_a_run(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(shop());
    let (gate, run) = Gate::stop_an_install(&dev);
    assert_eq!(deployments(&dev), ["app installing"]);
    assert!(dev.runtime_properties("first")["file"].is_string());
    for reader in ["status", "outputs", "logs", "plan", "secrets list", "state export ../backup.json"] {
        dev.ctl(reader).success();
    }
    dev.ctl("uninstall --wait-lock 0.1").status(1).says("is in use by `ctl install`");
    dev.ctl("uninstall --forget").status(1).says("is in use by `ctl install`");
    drop(gate);
    run.wait().success();
}

fn the_lock_dies_with_the_process(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(shop());
    let (gate, run) = Gate::stop_an_install(&dev);
    run.kill();
    eventually("the lock is free", || deployments(&dev) == ["app interrupted"]);
    drop(gate);
    dev.ctl("install").success().says("repeating create");
    assert_eq!(world(&dev).len(), 2);
}

fn a_wrong_key_is_an_error_but_listing_and_forgetting_need_none(engine: Engine) {
    let place = Place::new(engine);
    let mut dev = place.shared_with(shop());
    dev.ctl("install").success();
    dev.trace();
    dev.set("CTL_KEY", "another key");
    for command in ["install", "install -d other", "plan", "uninstall", "outputs", "secrets set a b", "state export x"]
    {
        dev.ctl(command).status(1).says("the key in CTL_KEY is not the one that the state was sealed with");
    }
    dev.unset("CTL_KEY");
    dev.ctl("install").status(1).says("set CTL_KEY");
    assert_eq!((dev.trace(), dev.files_in("home")), (vec![], vec![]));

    assert_eq!(deployments(&dev), ["app installed"]);
    dev.ctl("uninstall --forget").success();
    assert_eq!((deployments(&dev).len(), world(&dev).len()), (0, 2));
}

fn values_are_sealed(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(shop());
    dev.ctl("secrets set name planted-secret").success();
    dev.ctl("install -i size=planted-input").success();
    let bytes = if engine == Engine::Sqlite { "hex(sealed)" } else { "upper(encode(sealed, 'hex'))" };
    let stored = place.sql(&format!("SELECT key || clear || {bytes} FROM ctl_records")).concat();
    assert!(stored.contains("started"));
    // An input and a runtime property, a secret, and a line of both a script and the log.
    for value in ["planted-input", "planted-secret", "at the gate"] {
        let in_hex: String = value.bytes().map(|byte| format!("{byte:02X}")).collect();
        assert!(!stored.contains(value) && !stored.contains(&in_hex), "{value}");
    }
}

fn a_newer_format_is_refused(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(Sandbox::with_blueprint(NO_OPERATIONS));
    dev.ctl("install").success();
    place.sql(if engine == Engine::Sqlite { "PRAGMA user_version = 99" } else { "UPDATE ctl_format SET version = 99" });
    for command in ["install", "deployments", "uninstall --forget", "secrets set a b"] {
        dev.ctl(command).status(1).says("has format 99").says("upgrade ctl");
    }
    assert_eq!(place.count("kind = 'instance'"), 1);
}

fn a_damaged_record_is_named_and_can_be_forgotten(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(Sandbox::with_blueprint(NO_OPERATIONS));
    dev.ctl("install").success();
    dev.ctl("install -d other").success();
    place.sql("UPDATE ctl_records SET sealed = substr(sealed, 2) WHERE kind = 'instance' AND scope = 'app'");
    for command in ["install -d app", "uninstall -d app", "state export backup.json"] {
        dev.ctl(command).status(1).says("damaged (instance/app/node_");
    }
    dev.ctl("status -d other").success();
    dev.ctl("uninstall -d app --forget").success();
    dev.ctl("state export backup.json").success();
}

fn history_is_pruned(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(Sandbox::with_blueprint(NO_OPERATIONS));
    dev.ctl("install").success();
    let [record] = &place.sql("SELECT clear FROM ctl_records WHERE kind = 'run'")[..] else { panic!("one run") };
    let mut record: serde_json::Value = serde_json::from_str(record).unwrap();
    let owners =
        (10..130).map(|number| ("app".into(), number)).chain((10..70).map(|number| (format!("gone{number}"), number)));
    let rows = owners.map(|(owner, number): (String, u32)| {
        record["id"] = format!("1{number:03}-old").into();
        record["facts"]["number"] = number.into();
        (record["deployment"], record["started"]) =
            (owner.as_str().into(), format!("1{number:03}-01-01T00:00:00Z").into());
        format!(
            "('run', '{owner}', '{}', '{record}', (SELECT sealed FROM ctl_records WHERE kind = 'meta'))",
            record["id"].as_str().unwrap()
        )
    });
    place.sql(&format!("INSERT INTO ctl_records VALUES {}", rows.collect::<Vec<_>>().join(", ")));

    dev.ctl("install").success();
    // The run that did nothing is kept beside the hundred of the history.
    assert_eq!((place.count("kind = 'run' AND scope = 'app'"), place.count("scope LIKE 'gone%'")), (101, 60));
    dev.ctl("uninstall").success();
    assert_eq!((place.count("scope LIKE 'gone%'"), place.count("scope = 'gone69'")), (49, 1));
    dev.ctl("logs -d app --last 1").success().says("deleted");
}

fn a_large_deployment_is_stored_whole_and_leaves_nothing(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(Sandbox::with_blueprint(
        "node_templates: {Ünï-node: {type: cloudify.nodes.Root, instances: {deploy: 1000}}}",
    ));
    dev.write("large.bin", vec![0; 3 << 20]);
    // One id is the start of the other, and neither is plain text to SQL.
    for id in ["it's%", "it's%_2"] {
        dev.ctl(&format!("install -q -d {id}")).success();
    }
    dev.ctl("uninstall -q -d it's%").success();
    assert_eq!(dev.ctl("instances --json").success().json().as_array().unwrap().len(), 1000);
    dev.ctl("uninstall -q").success();
    assert_eq!(place.count("kind NOT IN ('meta', 'run', 'log')"), 0);
}
