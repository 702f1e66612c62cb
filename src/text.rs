//! Keeps users' text inert where it is shown.

/// Escapes whatever a terminal would act on: control characters and changes of writing direction.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// CSV in which a spreadsheet finds no formula: a cell that would start one gets a leading apostrophe.
pub fn csv(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    let inert = |cell: String| {
        let formula = cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<i64>().is_err();
        format!("{}{}", if formula { "'" } else { "" }, printable(&cell))
    };
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    writer.write_record(header).expect("memory takes any record");
    for row in rows {
        writer.write_record(row.into_iter().map(inert)).expect("memory takes any record");
    }
    writer.into_inner().expect("memory takes any record")
}

/// At most `limit` bytes of `text`, ending in an ellipsis if it was cut.
pub fn shortened(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub('…'.len_utf8())));
        text.push('…');
    }
    text
}
