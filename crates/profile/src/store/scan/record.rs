//! One record: a header of types, and then the values.

use rusqlite::Result;
use rusqlite::types::{FromSql, FromSqlError, ValueRef};

use crate::store::read::{Fields, broken};

/// So many bytes follow a record, so that any number can be loaded as eight.
pub(super) const SLACK: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Field {
    Null,
    Integer(i64),
    Real(f64),
    /// Where in the record it lies.
    Text(u32, u32),
    Blob(u32, u32),
}

/// Its first column is its `rowid`. Those that were added after it was written are NULL.
pub(crate) struct Record<'a> {
    bytes: &'a [u8],
    fields: &'a [Field],
}

impl<'a> Record<'a> {
    /// `bytes` end with the [`SLACK`].
    #[inline]
    pub(super) fn parse(rowid: i64, bytes: &'a [u8], fields: &'a mut Vec<Field>) -> Option<Self> {
        const INTEGER_BYTES: [u8; 7] = [0, 1, 2, 3, 4, 6, 8];
        let (length, mut at) = (u32::try_from(bytes.len() - SLACK).ok()? as usize, 0);
        let mut value_at = varint(bytes, &mut at)? as usize;
        let header = bytes.get(..value_at)?;
        fields.clear();
        fields.push(Field::Integer(rowid));
        while at < header.len() {
            let eight = i64::from_be_bytes(*bytes.get(value_at..)?.first_chunk()?);
            let (field, size) = match varint(header, &mut at)? as usize {
                0 => (Field::Null, 0),
                sort @ 1..=6 => {
                    let size = usize::from(INTEGER_BYTES[sort]);
                    (Field::Integer(eight >> (64 - 8 * size)), size)
                }
                7 => (Field::Real(f64::from_bits(eight.cast_unsigned())), 8),
                sort @ (8 | 9) => (Field::Integer(sort as i64 - 8), 0),
                sort => {
                    let size = sort.checked_sub(12).filter(|it| it / 2 <= length)? / 2;
                    let field = if sort % 2 == 0 { Field::Blob } else { Field::Text };
                    (field(value_at as u32, size as u32), size)
                }
            };
            fields.push(field);
            value_at += size;
        }
        (value_at <= length).then_some(Self { bytes, fields })
    }

    /// How many columns it was written with.
    pub fn width(&self) -> usize {
        self.fields.len()
    }

    #[inline(always)]
    fn value(&self, column: usize) -> ValueRef<'a> {
        let bytes = |at: u32, size: u32| &self.bytes[at as usize..][..size as usize];
        match self.fields.get(column) {
            Some(&Field::Integer(number)) => ValueRef::Integer(number),
            Some(&Field::Real(number)) if !number.is_nan() => ValueRef::Real(number),
            Some(&Field::Text(at, size)) => ValueRef::Text(bytes(at, size)),
            Some(&Field::Blob(at, size)) => ValueRef::Blob(bytes(at, size)),
            _ => ValueRef::Null,
        }
    }

    #[inline(always)]
    pub fn get<T: FromSql>(&self, column: usize) -> Result<T> {
        T::column_result(self.value(column)).map_err(|error| unfit(column, &error))
    }
}

impl Fields for Record<'_> {
    #[inline(always)]
    fn field<T: FromSql>(&self, column: usize) -> Result<T> {
        self.get(column)
    }

    fn word(&self, column: usize) -> Option<&str> {
        self.value(column).as_str().ok()
    }
}

#[cold]
fn unfit(column: usize, error: &FromSqlError) -> rusqlite::Error {
    broken(column, &format!("a value does not fit its column: {error}"))
}

/// Seven bits from each byte, up to one without its high bit; but all of a ninth.
#[inline(always)]
pub(super) fn varint(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let mut number = 0;
    for _ in 0..8 {
        let byte = *bytes.get(*at)?;
        (number, *at) = (number << 7 | u64::from(byte & 0x7f), *at + 1);
        if byte < 0x80 {
            return Some(number);
        }
    }
    *at += 1;
    Some(number << 8 | u64::from(*bytes.get(*at - 1)?))
}
