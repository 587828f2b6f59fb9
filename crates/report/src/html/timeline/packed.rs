//! Lists of whole numbers as text, in half the room that JSON's take.

use serde::Serialize;

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/// A number is doubled, and made odd if it is negative. Each digit then holds five of its bits,
/// the lowest first, and 32 if more follow.
#[derive(Default, Serialize)]
pub(super) struct Packed(String);

impl Packed {
    pub fn push(&mut self, numbers: impl IntoIterator<Item = i64>) {
        for number in numbers {
            let mut rest = number.unsigned_abs() << 1 | u64::from(number < 0);
            while rest >= 32 {
                self.0.push(DIGITS[32 + rest as usize % 32].into());
                rest /= 32;
            }
            self.0.push(DIGITS[rest as usize].into());
        }
    }
}
