//! One record: a header of types, and then the values.

use rusqlite::Result;
use rusqlite::types::{FromSql, FromSqlError, ValueRef};

use crate::store::read::{Fields, broken};

/// So many bytes follow a record, so that any number can be loaded as eight.
pub(super) const SLACK: usize = 8;

const REAL: u32 = 7;
const FIRST_BLOB: u32 = 12;
/// For each type below that: the size of its value, and the number that it stands for without one.
const NUMBERS: [(u8, i64); 10] =
    [(0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (6, 0), (8, 0), (8, 0), (0, 0), (0, 1)];

#[derive(Clone, Copy, Default)]
pub(super) struct Field {
    /// Its serial type: 0 for NULL, and from [`FIRST_BLOB`] on, blobs and texts by their size.
    sort: u32,
    /// A number's bits, or else where in the record it lies.
    bits: i64,
}

/// Its first column is its `rowid`. Those that were added after it was written are NULL.
pub(crate) struct Record<'a> {
    bytes: &'a [u8],
    fields: &'a [Field],
}

impl<'a> Record<'a> {
    /// `bytes` end with the [`SLACK`].
    #[inline(always)]
    pub(super) fn parse(rowid: i64, bytes: &'a [u8], fields: &'a mut Vec<Field>) -> Option<Self> {
        let width = parse_into(fields, bytes)?;
        fields[0] = Field { sort: 6, bits: rowid };
        Some(Self { bytes, fields: &fields[..width] })
    }

    /// How many columns it was written with.
    pub fn width(&self) -> usize {
        self.fields.len()
    }

    #[inline(always)]
    fn value(&self, column: usize) -> ValueRef<'a> {
        let Field { sort, bits } = self.fields.get(column).copied().unwrap_or_default();
        let bytes = || &self.bytes[bits as usize..][..(sort - FIRST_BLOB) as usize / 2];
        match sort {
            0 => ValueRef::Null,
            REAL => match f64::from_bits(bits.cast_unsigned()) {
                number if number.is_nan() => ValueRef::Null,
                number => ValueRef::Real(number),
            },
            1..FIRST_BLOB => ValueRef::Integer(bits),
            _ if sort % 2 == 0 => ValueRef::Blob(bytes()),
            _ => ValueRef::Text(bytes()),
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

/// Fills the fields from the second on, and returns how many there then are.
fn parse_into(fields: &mut Vec<Field>, bytes: &[u8]) -> Option<usize> {
    let (length, mut at) = (bytes.len() - SLACK, 0);
    let mut value_at = varint(bytes, &mut at)? as usize;
    let mut header = bytes.get(at..value_at)?;
    if fields.len() <= header.len() {
        fields.resize(header.len() + 1, Field::default());
    }
    let mut width = 1;
    for field in &mut fields[1..] {
        let Some((&sort, rest)) = header.split_first() else { break };
        if let Some(&(size, constant)) = NUMBERS.get(usize::from(sort)) {
            let eight = i64::from_be_bytes(*bytes.get(value_at..)?.first_chunk()?);
            let bits = eight.checked_shr(64 - 8 * u32::from(size)).unwrap_or(constant);
            (*field, header) = (Field { sort: sort.into(), bits }, rest);
            value_at += usize::from(size);
        } else {
            let mut used = 0;
            let sort = u32::try_from(varint(header, &mut used)?).ok()?;
            (*field, header) = (Field { sort, bits: value_at as i64 }, &header[used..]);
            value_at += sort.checked_sub(FIRST_BLOB)? as usize / 2;
        }
        width += 1;
    }
    (value_at <= length).then_some(width)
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
