//! Who is calling: the way into the library tells which releases a client can be of.

use crate::release;
use crate::stamp::Release;

/// A way into the library. It is a number only so that it can be a const parameter.
pub type Door = u8;

/// The doors.
pub mod door {
    use super::Door;

    /// The table of release 3.0.
    pub const TABLE_3_0: Door = 0;
    /// The table of releases 3.1 to 3.9, which later ones kept as their legacy table.
    pub const TABLE_3_1: Door = 1;
    /// The table of releases 3.10 to 3.17.
    pub const TABLE_3_10: Door = 2;
    /// A table of the 4.x family.
    pub const TABLE_4: Door = 3;
    /// An exported `GPA_*` symbol.
    pub const LEGACY_SYMBOL: Door = 4;
    /// An exported `Gpa*` symbol, which both families have.
    pub const SYMBOL: Door = 5;
}

/// The caller of one entry.
#[derive(Clone, Copy)]
pub struct Client(Door);

impl Client {
    /// Whoever comes through this door.
    pub fn at(door: Door) -> Self {
        Self(door)
    }

    /// The release to answer as: the named one if it can use this door, or else the likeliest.
    pub fn release(self) -> Release {
        let (possible, likeliest) = match self.0 {
            door::TABLE_3_0 => (Release(3, 0)..=Release(3, 0), Release(3, 0)),
            door::TABLE_3_1 => (Release(3, 1)..=Release::LAST_OF_3, Release(3, 9)),
            door::TABLE_3_10 => (Release(3, 10)..=Release::LAST_OF_3, Release::LAST_OF_3),
            door::TABLE_4 => (Release(4, 0)..=Release::NEWEST, Release::NEWEST),
            door::LEGACY_SYMBOL => (Release(3, 0)..=Release::LAST_OF_3, Release(3, 7)),
            _ => (Release(3, 8)..=Release::NEWEST, Release::NEWEST),
        };
        release::named().filter(|named| possible.contains(named)).unwrap_or(likeliest)
    }

    /// Whether only the kind of id that it passes can tell which family the client is of.
    pub fn may_be_of_either_family(self) -> bool {
        self.0 == door::SYMBOL && release::named() != Some(self.release())
    }
}
