//! FDR's XML: the JSON document, with an element for each key and item.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use serde_json::Value;

use crate::markup::printable;

pub fn document(value: &Value) -> io::Result<String> {
    let mut writer = Writer::new(Vec::new());
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.get_mut().push(b'\n');
    element(&mut writer, "file", value)?;
    writer.get_mut().push(b'\n');
    String::from_utf8(writer.into_inner()).map_err(io::Error::other)
}

fn element(writer: &mut Writer<Vec<u8>>, name: &str, value: &Value) -> io::Result<()> {
    // The name of an element cannot start with a digit.
    let prefix = if name.starts_with(|first: char| first.is_ascii_digit()) { "i_" } else { "" };
    writer.create_element(format!("{prefix}{name}")).write_inner_content(|writer| match value {
        Value::Object(entries) => entries.iter().try_for_each(|(key, value)| element(writer, key, value)),
        Value::Array(items) => items.iter().try_for_each(|item| element(writer, "item", item)),
        Value::String(text) => writer.write_event(Event::Text(BytesText::new(&printable(text)))),
        other => writer.write_event(Event::Text(BytesText::new(&other.to_string()))),
    })?;
    Ok(())
}
