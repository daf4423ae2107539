//! Finds the column of each of a layout's fields in a table's header row.

use recordmill_core::{Code, Faults, Span, did_you_mean, quoted, same_name};
use recordmill_definitions::layout::{ColumnBinding, Layout, LayoutNode};

/// Raises a fault and returns `None` if a field has no column. `row` is the header's place.
pub(super) fn bind_columns(
    layout: &Layout,
    header: &[String],
    row: &Span,
    faults: &mut Faults,
) -> Option<ColumnBinding> {
    let mut columns = Vec::new();
    let mut is_used = vec![false; header.len()];
    for node in &layout.nodes {
        let mut node_columns = vec![0; node.fields.len()];
        if node.active {
            for (index, field) in node.fields.iter().enumerate() {
                let Some(column) = find_column(header, &field.name) else {
                    faults.raise(Code::CsvMissingColumn, row, || {
                        describe_missing(header, node, &field.name)
                    });
                    return None;
                };
                is_used[column] = true;
                node_columns[index] = column;
            }
        }
        columns.push(node_columns);
    }
    for (name, is_used) in header.iter().zip(is_used) {
        if !is_used && !name.is_empty() {
            faults.raise(Code::LayoutExtraText, row, || {
                format!("the column {} is in no node of the layout, and is left out", quoted(name))
            });
        }
    }
    Some(ColumnBinding { width: header.len(), columns })
}

/// A column of exactly this name wins over one that is only written alike.
fn find_column(header: &[String], name: &str) -> Option<usize> {
    let exact = header.iter().position(|column| column == name);
    exact.or_else(|| header.iter().position(|column| same_name(column, name)))
}

fn describe_missing(header: &[String], node: &LayoutNode, name: &str) -> String {
    let is_free = |column: &&str| !node.fields.iter().any(|field| same_name(column, &field.name));
    let hint = did_you_mean(name, header.iter().map(String::as_str).filter(is_free));
    format!("the header has no column `{name}`{hint}")
}
