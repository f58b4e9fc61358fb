//! The `ctx` command, which is this binary under another name. It starts no runtime and opens no state.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::topology::python;

const USAGE: &str =
    "usage: ctx [-j|--json-output] [-t|--timeout SECONDS] [--socket-url URL] [--json-arg-prefix P] WORD...";

pub(super) struct Command {
    pub words: Vec<Value>,
    is_json: bool,
    timeout: Duration,
    url: Option<String>,
}

impl Command {
    pub fn parse(arguments: impl Iterator<Item = String>) -> Result<Command, String> {
        let mut command = Command { words: vec![], is_json: false, timeout: Duration::from_secs(30), url: None };
        let (mut arguments, mut prefix) = (arguments.peekable(), "@".to_string());
        // Options come first, so that a value such as `-t` is just a value. `-j` may also end a read.
        while let Some(option) = arguments.next_if(|word| word.starts_with('-')) {
            let (name, attached) = option.split_once('=').map_or((&*option, None), |(name, value)| (name, Some(value)));
            let mut value = || attached.map(String::from).or_else(|| arguments.next()).ok_or(USAGE);
            match name {
                "-j" | "--json-output" => command.is_json = true,
                "-t" | "--timeout" => {
                    let seconds = value()?.parse().map_err(|_| USAGE)?;
                    command.timeout = Duration::try_from_secs_f64(seconds).map_err(|_| USAGE)?;
                }
                "--socket-url" => command.url = Some(value()?),
                "--json-arg-prefix" => prefix = value()?,
                "--" => break,
                _ => return Err(USAGE.into()),
            }
        }
        while let Some(word) = arguments.next() {
            if arguments.peek().is_none() && matches!(word.as_str(), "-j" | "--json-output") {
                command.is_json = true;
            } else if let Some(json) = word.strip_prefix(&prefix) {
                let invalid = |why| format!("a word that starts with `{prefix}` must be JSON: {why}");
                command.words.push(serde_json::from_str(json).map_err(invalid)?);
            } else {
                command.words.push(word.into());
            }
        }
        Ok(command)
    }

    pub fn print(&self, result: &Value) -> String {
        match result {
            _ if self.is_json => python::json(result),
            _ if python::is_truthy(result) => python::display(result),
            _ => String::new(),
        }
    }
}

/// Gives what to print on stdout, or else on stderr.
pub fn run(arguments: impl Iterator<Item = String>) -> Result<String, String> {
    let mut arguments = arguments.peekable();
    if arguments.next_if(|word| word == "-h" || word == "--help").is_some() {
        return Ok(format!("{USAGE}\n"));
    }
    let mut command = Command::parse(arguments).map_err(|why| format!("ctx: {why}"))?;
    anchor_download(&mut command.words);
    let url = command.url.clone().or_else(|| std::env::var("CTX_SOCKET_URL").ok());
    let url = url.ok_or("ctx: CTX_SOCKET_URL is not set; this command works inside an operation's script")?;
    let reply = post(&url, &json!({"args": command.words}), command.timeout);
    let reply = reply.map_err(|why| format!("ctx: cannot reach ctl: {why}"))?;
    let payload = &reply["payload"];
    match reply["type"].as_str() {
        Some("result") => Ok(command.print(payload)),
        Some("stop_operation") => Err(python::display(&payload["message"])),
        _ => Err(format!("ctx: {}", python::display(&payload["message"]))),
    }
}

/// A relative target means the script's own working directory, which the server does not know.
fn anchor_download(words: &mut [Value]) {
    let [method, _, target, ..] = words else { return };
    if method.as_str().is_some_and(|method| method.starts_with("download")) {
        let target = if target.is_object() { target.get_mut("target_path") } else { Some(target) };
        if let Some((path, target)) =
            target.and_then(|target| Some((std::path::absolute(target.as_str()?).ok()?, target)))
        {
            *target = path.to_string_lossy().into();
        }
    }
}

/// HTTP/1.0, so that the reply is whatever comes before the connection closes.
fn post(url: &str, request: &Value, timeout: Duration) -> std::io::Result<Value> {
    let place = url.trim_start_matches("http://");
    let (address, path) = place.split_once('/').unwrap_or((place, ""));
    let body = request.to_string();
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(timeout).filter(|timeout| !timeout.is_zero()))?;
    stream.write_all(format!("POST /{path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    Ok(serde_json::from_str(reply.split_once("\r\n\r\n").map_or("", |(_, body)| body))?)
}
