//! ctl's side: starts a keeper, and hears what it relays.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::ChildStdin;
use tokio::sync::mpsc::Receiver;

use super::{FLAG, Job, Order, Report, line};
use crate::engine::{Context, Level};
use crate::sdk::console::Input;
use crate::sdk::environment::own_program;
use crate::sdk::{Error, Result, process};

/// Hears of a command as it runs.
pub trait Listener: Send {
    /// The level is `Stdout` or `Stderr`.
    fn output(&mut self, level: Level, bytes: &[u8]);

    /// Terraform has been told to stop.
    fn interrupted(&mut self) {}
}

/// Gives Terraform's exit status, or `None` if a signal ended it. Dropping this stops nothing.
pub async fn run(
    context: &Context,
    job: Job,
    mut input: Option<Receiver<Input>>,
    listener: &mut dyn Listener,
) -> Result<Option<i32>> {
    let unstartable = |error| Error::fatal("cannot start the keeper of Terraform's state").because(error);
    let mut command = process::command(own_program().map_err(unstartable)?);
    command.arg(FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut keeper = command.spawn().map_err(unstartable)?;
    let died = || {
        Error::fatal("the keeper of Terraform's state has died").advise("the next run lists what the state may lack")
    };
    let (mut orders, reports) = keeper.stdin.take().zip(keeper.stdout.take()).ok_or_else(died)?;
    let (attachments, mut reports) = (context.attachments(), BufReader::new(reports).lines());
    send(&mut orders, Order::Take((attachments.ticket()?, job).into())).await;
    let (mut has_begun, mut is_stopping) = (false, false);
    loop {
        tokio::select! {
            biased;
            // The keeper outlasts a lost store, which is no reason to cut a request short.
            () = attachments.failure() => return Err(Error::interrupted()),
            () = context.cancelled().cancelled(), if !is_stopping => {
                if !has_begun {
                    return Err(Error::interrupted());
                }
                is_stopping = true;
                send(&mut orders, Order::Interrupt).await;
                listener.interrupted();
            }
            report = reports.next_line() => {
                match report.ok().flatten().and_then(|line| serde_json::from_str(&line).ok()).ok_or_else(died)? {
                    Report::Ready => {
                        has_begun = true;
                        send(&mut orders, Order::Go).await;
                        if input.is_none() {
                            send(&mut orders, Order::EndOfInput).await;
                        }
                    }
                    Report::Stdout(bytes) => listener.output(Level::Stdout, &bytes),
                    Report::Stderr(bytes) => listener.output(Level::Stderr, &bytes),
                    Report::Ended(status) => return Ok(status),
                    Report::Failed(message) => return Err(Error::fatal(message)),
                }
            }
            typed = async { input.as_mut()?.recv().await }, if has_begun && input.is_some() => match typed {
                Some(Input::Bytes(bytes)) => send(&mut orders, Order::Input(bytes)).await,
                Some(Input::Resize(_)) => {}
                None => {
                    input = None;
                    send(&mut orders, Order::EndOfInput).await;
                }
            },
        }
    }
}

/// A keeper that no longer reads is noticed by the end of its reports.
async fn send(orders: &mut ChildStdin, order: Order) {
    orders.write_all(&line(&order)).await.ok();
}
