//! Finds the mistakes in a release's flags, values and chart before anything runs.

use super::apply::Wanted;
use super::state::ReleaseState;
use super::{Config, Release, holders};
use crate::backend::helm::chart::{Chart, Index, Pin};
use crate::backend::helm::flags::{self, Flags};
use crate::backend::helm::program::{Program, is_fatal};
use crate::backend::helm::transfer::NOT_FOUND;
use crate::backend::helm::values::Values;
use crate::backend::helm::{binary, files};
use crate::blueprint::nearest;
use crate::engine::{Context, Survey};
use crate::sdk::{Error, Result};

/// What helm says of a chart or of values that no cluster would take.
const WRONG: [&str; 9] = [
    "parse error",
    "failed to parse",
    "don't meet the specifications",
    "invalid argument",
    "unknown flag",
    "missing in charts/ directory",
    "Chart.yaml",
    "validation: chart",
    "invalid release name",
];
/// What it says of a template that cannot be filled in, which may be for want of something in the cluster.
const UNFILLED: [&str; 3] = ["execution error at", "error calling", "executing \""];
/// What it says of a kind that the cluster lacks.
const UNSERVED: [&str; 2] = ["no matches for kind", "resource mapping not found"];

pub(super) async fn survey(context: &Context, config: &Config) -> Result<Survey> {
    if config.is_external {
        return Ok(Survey::default());
    }
    let helm = binary::program(context).await?;
    let mistakes = unknown_flags(&helm, &config.flags).await?;
    if !mistakes.is_empty() {
        return Ok(Survey { mistakes, ..Survey::default() });
    }
    let chart = Chart::find(&helm, &config.chart, &config.flags).await?;
    let mut survey = Survey { may_add_kinds: true, ..Survey::default() };
    let rendered = match config.connect(context).await {
        Ok(cluster) => {
            survey.intents = holders::intents(context, config).await.unwrap_or_default();
            let place = config.place(&cluster);
            render(&Release::open(context, config, cluster, place).await?, config).await
        }
        Err(_) => render_without_cluster(&helm, config, &chart, None).await.map(drop),
    };
    let Some(error) = rendered.err().filter(is_fatal) else { return Ok(survey) };
    let says = |signs: &[&str]| signs.iter().any(|sign| error.to_string().contains(sign));
    if says(&[NOT_FOUND]) {
        survey.may_add_kinds = false;
        survey.doubts.push(error.at_word("chart"));
    } else if says(&UNSERVED) || says(&UNFILLED) && chart.may_ask_the_cluster() {
        survey.may_add_kinds = false;
        // Helm's dry run installs no hooks, and one of those may bring the kind.
        survey.doubts.extend((!chart.mentions("CustomResourceDefinition")).then(|| error.at_word("chart")));
    } else if says(&WRONG) || says(&UNFILLED) {
        survey.mistakes.push(error.at_word("chart"));
    }
    Ok(survey)
}

async fn render(release: &Release, config: &Config) -> Result<()> {
    let mut wanted = Wanted::read(release, config).await?;
    let state = ReleaseState::of(release.context())?.filter(|state| state.place == release.place);
    if let Some(state) = &state
        && wanted.is_applied(release, state).await?
    {
        return Ok(());
    }
    match release.status().await? {
        Some(status) if status.phase.is_locked() => Ok(()),
        status => release.render(&mut wanted, status.as_ref()).await.map(drop),
    }
}

/// Gives the manifests.
pub(super) async fn render_without_cluster(
    helm: &Program,
    config: &Config,
    chart: &Chart,
    pin: Option<&Pin>,
) -> Result<String> {
    let values = Values::read(&helm.context, config).await?;
    let folder = files::temporary(&helm.context).await?;
    let (path, _) = chart.fetch(helm, folder.path(), pin, Index::Newest).await?;
    let flags = config.flags.only(&[&["namespace", "dependency-update", "skip-schema-validation"]]);
    let flags = if config.flags.is_on("skip-crds") { flags } else { flags.or("include-crds", "") };
    let command = helm.command("template").arg(&config.name).arg(&path).flags(&flags);
    values.hand_to(chart.name_in(command, &path, &config.chart), folder.path())?.run().await
}

/// A flag that ctl does not know is looked for in helm's own help, so that one of a newer helm works.
async fn unknown_flags(helm: &Program, given: &Flags) -> Result<Vec<Error>> {
    let strange = given.clone().without(&flags::KNOWN);
    if strange.iter().next().is_none() {
        return Ok(Vec::new());
    }
    let help = helm.command("upgrade").arg("--help").run().await?;
    let listed =
        help.lines().filter_map(|line| line.split_whitespace().take(2).find_map(|word| word.strip_prefix("--")));
    let listed: Vec<_> = listed.collect();
    let version = helm.version_text().await?;
    let refuse = |name: &str| {
        let error = Error::fatal(format!("unknown flag: --{name}, which Helm {version} does not have")).at_word(name);
        match nearest(name, listed.iter().copied()) {
            Some(near) => error.advise(format!("did you mean `{near}`?")),
            None => error,
        }
    };
    Ok(strange.iter().filter(|flag| !listed.contains(&flag.name.as_str())).map(|flag| refuse(&flag.name)).collect())
}
