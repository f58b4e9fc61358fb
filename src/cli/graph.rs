//! `ctl graph`

use clap::{Args, ValueEnum};

use super::{App, validate};
use crate::run::{Error, Result, User};
use crate::ui::graph::Graph;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    source: validate::Arguments,
    #[arg(short, long, value_enum, default_value_t = Format::Tree)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For the terminal: each node under one that it comes after
    Tree,
    /// For Graphviz
    Dot,
    /// For Markdown viewers
    Mermaid,
    /// A picture, for small graphs
    Svg,
}

pub async fn run(app: &App, arguments: Arguments) -> Result<()> {
    let (loaded, instances) = arguments.source.load(app, false).await?;
    app.printer.warn(&loaded.report);
    let graph = Graph::of(&loaded.topology, &instances);
    app.printer.unmasked(&match arguments.format {
        _ if app.printer.is_json => format!("{:#}", graph.json()),
        Format::Tree => graph.tree(),
        Format::Dot => graph.dot(),
        Format::Mermaid => graph.mermaid(),
        Format::Svg => graph.svg().map_err(Error::refused)?,
    });
    Ok(())
}
