//! The lines of a text, one at a time, with any line ending.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;

use super::Error;

/// Above the longest command line that Linux allows by default.
pub const LONGEST: usize = 4 << 20;

pub struct Lines<R> {
    text: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    /// The number of the last line given.
    number: u64,
    is_after_return: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(bytes: R) -> Self {
        let text = BufReader::new(DecodeReaderBytes::new(bytes));
        Self { text, number: 0, is_after_return: false }
    }

    /// An error in the last line given.
    pub fn error(&self, problem: impl ToString) -> Error {
        Error::Line { line: self.number, problem: problem.to_string() }
    }

    pub fn next_line(&mut self) -> Result<Option<String>, Error> {
        self.number += 1;
        let mut line = Vec::new();
        let has_ending = loop {
            let buffer = match self.text.fill_buf() {
                Ok([]) => break false,
                Ok(buffer) => buffer,
                Err(cause) => return Err(self.error(cause)),
            };
            let start =
                usize::from(std::mem::take(&mut self.is_after_return) && buffer[0] == b'\n');
            let rest = &buffer[start..];
            let length =
                rest.iter().position(|byte| b"\r\n\0".contains(byte)).unwrap_or(rest.len());
            let ending = rest.get(length).copied();
            line.extend(&rest[..length]);
            self.text.consume(start + length + usize::from(ending.is_some()));
            self.is_after_return = ending == Some(b'\r');
            match ending {
                Some(0) => {
                    return Err(
                        self.error("it has NUL bytes, so the file is not text, or is damaged")
                    );
                }
                _ if line.len() > LONGEST => return Err(self.error("it is longer than 4 MiB")),
                Some(_) => break true,
                None => {}
            }
        };
        let text = String::from_utf8_lossy(&line);
        let mark = if self.number == 1 { &['\u{feff}'][..] } else { &[] };
        Ok((has_ending || !text.is_empty()).then(|| text.trim_start_matches(mark).to_owned()))
    }
}
