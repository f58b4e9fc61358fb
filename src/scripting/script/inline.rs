//! Tells whether an inline script is Python.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use super::PYTHON;
use crate::engine::{Session, lock};
use crate::sdk::process::Process;

const JUDGE: &str = "import ast, sys; kinds = (ast.Call, ast.Import, ast.ImportFrom, ast.Raise); \
    sys.exit(not any(isinstance(node, kinds) for node in ast.walk(ast.parse(sys.stdin.buffer.read()))))";

/// Asking Python costs more than most scripts do, so each text is asked about once.
#[derive(Default)]
struct Verdicts(Mutex<HashMap<String, Arc<OnceCell<bool>>>>);

/// It is if it says so, or if it parses as Python and calls or imports something. That keeps `ls -l` a shell command.
pub(super) async fn is_python(session: &Session, text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    if let Some(line) = text.strip_prefix("#!").and_then(|rest| rest.lines().next()) {
        return line.contains("python");
    }
    // Python has `$(` only inside its strings, so that bracket is no sign of it.
    if !["(", "import ", "raise "].iter().any(|sign| text.replace("$(", "").contains(sign)) {
        return false;
    }
    let verdict = lock(&session.cache::<Verdicts>().0).entry(text.to_string()).or_default().clone();
    *verdict.get_or_init(|| ask(&text)).await
}

/// Without Python, nothing is Python.
async fn ask(text: &str) -> bool {
    let answer = Process::new(PYTHON).args(["-I", "-S", "-c", JUDGE]).input(text).output().await;
    answer.is_ok_and(|output| output.status.success())
}
