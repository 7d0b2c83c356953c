//! Tables of numbers as Parquet and as Excel's workbooks.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::Compression;
use parquet::data_type::DoubleType;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use zip::write::{SimpleFileOptions, ZipWriter};

/// Rewrites a CSV file in the format that its name has, if that is one of these.
pub fn convert(path: &Path) -> Result<()> {
    let write = match path.extension().and_then(|extension| extension.to_str()) {
        Some("parquet") => parquet,
        Some("xlsx") => workbook,
        _ => return Ok(()),
    };
    let text = std::fs::read_to_string(path)?;
    let rows: Vec<Vec<&str>> = text.trim_end().lines().map(|line| line.split(',').collect()).collect();
    write(File::create(path)?, &rows[0], &rows[1..])
}

fn parquet(file: File, headings: &[&str], rows: &[Vec<&str>]) -> Result<()> {
    let fields: String = headings.iter().map(|heading| format!("required double {heading};")).collect();
    let schema = Arc::new(parse_message_type(&format!("message table {{ {fields} }}"))?);
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(file, schema, Arc::new(properties))?;
    let mut group = writer.next_row_group()?;
    for position in 0..headings.len() {
        let values = rows.iter().map(|row| row[position].parse()).collect::<Result<Vec<f64>, _>>()?;
        let mut column = group.next_column()?.context("each heading has a column")?;
        column.typed::<DoubleType>().write_batch(&values, None, None)?;
        column.close()?;
    }
    group.close()?;
    Ok(writer.close().map(drop)?)
}

/// The least that a reader needs of a workbook.
fn workbook(file: File, headings: &[&str], rows: &[Vec<&str>]) -> Result<()> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind, target| {
        format!(r#"<Relationships><Relationship Id="a" Type="{KINDS}/{kind}" Target="{target}"/></Relationships>"#)
    };
    let mut zip = ZipWriter::new(BufWriter::new(file));
    for (name, text) in [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/workbook.xml",
            format!(
                r#"<workbook xmlns:r="{KINDS}"><sheets><sheet name="Jobs" sheetId="1" r:id="a"/></sheets></workbook>"#
            ),
        ),
    ] {
        zip.start_file(name, SimpleFileOptions::default())?;
        zip.write_all(text.as_bytes())?;
    }
    zip.start_file("xl/worksheets/sheet1.xml", SimpleFileOptions::default())?;
    let mut sheet = BufWriter::new(&mut zip);
    write!(sheet, "<worksheet><sheetData><row>")?;
    headings.iter().try_for_each(|heading| write!(sheet, r#"<c t="inlineStr"><is><t>{heading}</t></is></c>"#))?;
    for (row, number) in rows.iter().zip(2..) {
        write!(sheet, r#"</row><row r="{number}">"#)?;
        row.iter()
            .zip('A'..)
            .try_for_each(|(value, letter)| write!(sheet, r#"<c r="{letter}{number}"><v>{value}</v></c>"#))?;
    }
    write!(sheet, "</row></sheetData></worksheet>")?;
    sheet.flush()?;
    drop(sheet);
    Ok(zip.finish()?.flush()?)
}
