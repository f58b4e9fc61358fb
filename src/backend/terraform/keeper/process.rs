//! The keeper's own side: Terraform's parent, which reads its output to the end whether or not ctl lives.

use std::io::{BufRead, Write};
use std::process::{ExitCode, ExitStatus};
use std::sync::mpsc::Sender;

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::custody::Custody;
use super::{Job, Order, Report, line};
use crate::backend::terraform::invocation::ERRORED_FILE;
use crate::backend::terraform::messages::{Message, Reader};
use crate::backend::terraform::state::ATTACHMENT;
use crate::backend::terraform::state_server::StateServer;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};

pub fn main() -> ExitCode {
    // In ctl's session, closing the terminal or signalling ctl's group would end it too.
    rustix::process::setsid().ok();
    let Ok(runtime) = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build() else {
        return ExitCode::FAILURE;
    };
    let (orders, mut received) = unbounded_channel();
    std::thread::spawn(move || {
        let lines = std::io::stdin().lock().lines().map_while(Result::ok);
        lines.map_while(|line| serde_json::from_str(&line).ok()).try_for_each(|order| orders.send(order))
    });
    // A ctl that has stopped reading must not hold Terraform up.
    let (reports, queue) = std::sync::mpsc::channel();
    let reporter = std::thread::spawn(move || {
        queue.iter().for_each(|report| drop(std::io::stdout().write_all(&line(&report))));
    });
    if let Err(error) = runtime.block_on(keep(&mut received, &reports)) {
        reports.send(Report::Failed(error.to_string())).ok();
    }
    drop(reports);
    reporter.join().ok();
    runtime.shutdown_background();
    ExitCode::SUCCESS
}

async fn keep(orders: &mut UnboundedReceiver<Order>, reports: &Sender<Report>) -> Result<()> {
    // At a shutdown Terraform gets these too, and then posts its state.
    let _ignored = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()].map(signal);
    let Some(Order::Take(taken)) = orders.recv().await else { return Ok(()) };
    let (ticket, Job { invocation, folder, serves_state, journal }) = *taken;
    let custody = Custody::take(ticket, folder, journal).await?;
    reports.send(Report::Ready).ok();
    let Some(Order::Go) = orders.recv().await else { return Ok(()) };

    let ((posts, posted), (messages, heard)) = (unbounded_channel(), unbounded_channel());
    let server = StateServer::start(custody.attachments.get(ATTACHMENT)?.map(Into::into), Some(posts)).await?;
    let invocation = invocation.with_file(ERRORED_FILE, Vec::new());
    let (process, files) = invocation.prepare(Process::new, serves_state.then_some(&server.variables))?;
    custody.save_journal().await?;
    let following = tokio::spawn(custody.follow(posted, heard));
    let status = async { supervise(process.start().await?, orders, reports, &messages).await }.await;
    drop(messages);
    let mut custody = following.await.map_err(|error| Error::fatal(error.to_string()))?;

    let errored = files.read(ERRORED_FILE)?;
    if !errored.is_empty() {
        // If even the sealed file fails, it is still in memory for `close`.
        custody.save_state(errored.into()).await.ok();
    }
    let code = status.as_ref().ok().and_then(ExitStatus::code);
    // Any other status is that of a crash.
    if let Err(error) = custody.close(status.is_err() || matches!(code, Some(0 | 1))).await {
        let message =
            format!("the store would not take Terraform's state ({error}), which is kept sealed on this machine");
        reports.send(Report::Failed(message)).ok();
        custody.keep_trying().await;
        return Ok(());
    }
    custody.release().await;
    reports.send(Report::Ended(status?.code())).ok();
    Ok(())
}

async fn supervise(
    mut child: Child,
    orders: &mut UnboundedReceiver<Order>,
    reports: &Sender<Report>,
    messages: &UnboundedSender<Message>,
) -> Result<ExitStatus> {
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let mut reader = Reader::default();
    let on_stdout = |chunk: &[u8]| {
        reader.push(chunk).into_iter().for_each(|message| drop(messages.send(message)));
        reports.send(Report::Stdout(chunk.into())).ok();
    };
    let on_stderr = |chunk: &[u8]| drop(reports.send(Report::Stderr(chunk.into())));
    // Orders end with the process, whose id may then be another's.
    let end = async {
        tokio::select! {
            biased;
            status = child.wait() => status,
            never = obey(orders, stdin, id) => never,
        }
    };
    let (status, (), ()) = tokio::join!(end, relay(stdout, on_stdout), relay(stderr, on_stderr));
    status.map_err(|error| Error::fatal("cannot wait for Terraform").because(error))
}

async fn relay(pipe: Option<impl AsyncRead + Unpin>, mut pass: impl FnMut(&[u8])) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = vec![0; 32 << 10];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        pass(&buffer[..count]);
    }
}

/// Never ends.
async fn obey<T>(orders: &mut UnboundedReceiver<Order>, mut stdin: Option<ChildStdin>, mut id: Option<Pid>) -> T {
    while let Some(order) = orders.recv().await {
        match (order, &mut stdin) {
            (Order::Input(bytes), Some(stdin)) => drop(stdin.write_all(&bytes).await),
            (Order::EndOfInput, _) => stdin = None,
            // A second one would end Terraform before it has saved, and one to its group would kill the providers.
            (Order::Interrupt, _) => id.take().into_iter().for_each(|id| _ = kill_process(id, Signal::INT)),
            _ => {}
        }
    }
    drop(stdin);
    std::future::pending().await
}
