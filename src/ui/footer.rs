//! The footer of `ctl dev`: each instance's readiness and URLs, fitted to the window.

use console::{measure_text_width, style};

#[derive(Clone)]
pub(crate) struct FooterRow {
    pub name: String,
    pub is_ready: bool,
    pub state: String,
    pub urls: Vec<String>,
}

impl FooterRow {
    /// A URL that does not fit beside the state gets a line of its own, since a cut one is of no use.
    fn lines(&self, name_width: usize, columns: usize) -> Vec<String> {
        let mark = if self.is_ready { style("●").green() } else { style("○").yellow() };
        let mut lines = vec![format!("  {} {:<name_width$}  {}", mark.for_stderr(), self.name, self.state)];
        for url in &self.urls {
            let shown = style(url).for_stderr().cyan();
            match lines.last_mut().filter(|line| measure_text_width(line) + 2 + url.len() <= columns) {
                Some(line) => *line += &format!("  {shown}"),
                None => lines.push(format!("{}{shown}", " ".repeat(columns.saturating_sub(url.len()).min(4)))),
            }
        }
        lines
    }
}

/// Where not all rows fit, those in trouble come first, and then those with a URL.
pub(super) fn lines(rows: &[FooterRow], most_lines: usize, columns: usize) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    let name_width = rows.iter().map(|row| measure_text_width(&row.name)).max().unwrap_or(0).min(columns / 3);
    let mut blocks: Vec<_> = rows.iter().map(|row| (row, row.lines(name_width, columns))).collect();
    let mut lines = vec![style("─".repeat(columns)).for_stderr().dim().to_string()];
    if blocks.iter().map(|(_, block)| block.len()).sum::<usize>() < most_lines {
        lines.extend(blocks.into_iter().flat_map(|(_, block)| block));
        return lines;
    }
    blocks.sort_by_key(|(row, _)| (row.is_ready, row.urls.is_empty()));
    let mut left_out = Vec::new();
    for (row, block) in blocks {
        if left_out.is_empty() && lines.len() + block.len() < most_lines {
            lines.extend(block);
        } else {
            left_out.push(row);
        }
    }
    let ready = left_out.iter().filter(|row| row.is_ready).count();
    lines.push(format!("    … {} more, {ready} of them ready", left_out.len()));
    lines
}
