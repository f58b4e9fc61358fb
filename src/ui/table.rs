//! Columns of text.

use comfy_table::{Table, presets};

/// With no `header`, just the rows.
pub fn render(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    if !header.is_empty() {
        table.set_header(header);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// Text as it is, and anything else as JSON.
pub fn bare(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| crate::topology::python::json(value), String::from)
}
