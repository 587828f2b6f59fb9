//! Writes records of optional values as Parquet, a row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

/// A row group holds about this many values, which bounds the memory.
const GROUP_VALUES: usize = 2 << 20;
/// Kernels' names are long. Past this limit each record would spell its name out.
const DICTIONARY_BYTES: usize = 256 << 20;

/// Text that is cheap to repeat.
pub(super) type Text = ByteArray;

/// A column's type, and its values in the current row group.
#[derive(Clone)]
pub(super) enum Values {
    Texts(Vec<Text>),
    Integers(Vec<i64>),
    Reals(Vec<f64>),
    Flags(Vec<bool>),
}

pub(super) const TEXT: Values = Values::Texts(Vec::new());
pub(super) const INTEGER: Values = Values::Integers(Vec::new());
pub(super) const REAL: Values = Values::Reals(Vec::new());
pub(super) const FLAG: Values = Values::Flags(Vec::new());

pub(super) enum Field {
    Null,
    Text(Text),
    Integer(i64),
    Real(f64),
    Flag(bool),
}

impl Field {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn integer(number: Option<impl TryInto<i64>>) -> Self {
        number.and_then(|number| number.try_into().ok()).map_or(Self::Null, Self::Integer)
    }

    pub fn real(number: Option<f64>) -> Self {
        number.map_or(Self::Null, Self::Real)
    }
}

pub(super) struct Sheet<W: Write + Send> {
    writer: SerializedFileWriter<W>,
    /// Each column's values, and for each record 1 if it has one there.
    columns: Vec<(Values, Vec<i16>)>,
    records: usize,
}

impl<W: Write + Send> Sheet<W> {
    pub fn create(out: W, columns: Vec<(String, Values)>) -> io::Result<Self> {
        let fields = columns.iter().map(|(name, values)| field_type(name, values));
        let fields = fields.collect::<io::Result<_>>()?;
        let schema = Type::group_type_builder("gputally").with_fields(fields).build()?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .build();
        Ok(Self {
            writer: SerializedFileWriter::new(out, schema.into(), properties.into())?,
            columns: columns.into_iter().map(|(_, values)| (values, Vec::new())).collect(),
            records: 0,
        })
    }

    /// Adds a record, which has a field for each column.
    pub fn push(&mut self, record: impl IntoIterator<Item = Field>) -> io::Result<()> {
        for ((values, present), field) in self.columns.iter_mut().zip(record) {
            present.push(i16::from(!matches!(field, Field::Null)));
            match (values, field) {
                (_, Field::Null) => {}
                (Values::Texts(values), Field::Text(text)) => values.push(text),
                (Values::Integers(values), Field::Integer(number)) => values.push(number),
                (Values::Reals(values), Field::Real(number)) => values.push(number),
                (Values::Flags(values), Field::Flag(flag)) => values.push(flag),
                _ => unreachable!("a record's fields follow its sheet's columns"),
            }
        }
        self.records += 1;
        if self.records * self.columns.len() >= GROUP_VALUES { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.records > 0 {
            self.flush()?;
        }
        Ok(self.writer.close().map(drop)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        use std::mem::take;
        let mut group = self.writer.next_row_group()?;
        for (values, present) in &mut self.columns {
            let mut column = group.next_column()?.expect("the schema has each column");
            let present = Some(&take(present)[..]);
            match values {
                Values::Texts(it) => {
                    column.typed::<ByteArrayType>().write_batch(&take(it), present, None)
                }
                Values::Integers(it) => {
                    column.typed::<Int64Type>().write_batch(&take(it), present, None)
                }
                Values::Reals(it) => {
                    column.typed::<DoubleType>().write_batch(&take(it), present, None)
                }
                Values::Flags(it) => {
                    column.typed::<BoolType>().write_batch(&take(it), present, None)
                }
            }?;
            column.close()?;
        }
        self.records = 0;
        Ok(group.close().map(drop)?)
    }
}

fn field_type(name: &str, values: &Values) -> io::Result<Arc<Type>> {
    let (physical, logical) = match values {
        Values::Texts(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Values::Integers(_) => (Physical::INT64, None),
        Values::Reals(_) => (Physical::DOUBLE, None),
        Values::Flags(_) => (Physical::BOOLEAN, None),
    };
    let builder = Type::primitive_type_builder(name, physical).with_logical_type(logical);
    Ok(builder.with_repetition(Repetition::OPTIONAL).build()?.into())
}
