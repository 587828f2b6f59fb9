//! A draft's connection. Filling its tables is half the work of making a profile, so a second thread
//! may do that.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Result};

/// So many statements may wait for the thread.
const MOST_WAITING: usize = 32;

pub(super) type Field = ValueRef<'static>;
type Statement = (Arc<str>, Vec<Field>);

pub(super) struct Database {
    /// Before the connection, so that the thread has left it when it is closed.
    writer: Option<Writer>,
    connection: Arc<Mutex<Connection>>,
    /// Whether a thread runs the statements. It ends whenever the connection itself is wanted.
    pub is_hurried: bool,
    /// The values that the present thread has been given.
    pub sent_fields: u64,
}

struct Writer(Option<(SyncSender<Statement>, JoinHandle<Result<()>>)>);

impl Database {
    pub fn new(connection: Connection) -> Self {
        let connection = Arc::new(Mutex::new(connection));
        Self { writer: None, connection, is_hurried: false, sent_fields: 0 }
    }

    fn start_writer(&mut self) {
        let (sender, statements) = mpsc::sync_channel::<Statement>(MOST_WAITING);
        let connection = self.connection.clone();
        let thread = thread::Builder::new().spawn(move || {
            let connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
            statements.into_iter().try_for_each(|(sql, fields)| execute(&connection, &sql, &fields))
        });
        self.writer = thread.ok().map(|thread| Writer(Some((sender, thread))));
    }

    /// Runs a statement, now or soon. Its error may come from a later call.
    pub fn run(&mut self, sql: Arc<str>, fields: Vec<Field>) -> Result<()> {
        if self.is_hurried && self.writer.is_none() {
            self.start_writer();
        }
        match &self.writer {
            Some(Writer(Some((sender, _)))) => {
                self.sent_fields += fields.len() as u64;
                sender.send((sql, fields)).or_else(|_| self.connection().map(drop))
            }
            _ => execute(self.connection()?, &sql, &fields),
        }
    }

    /// Once all the statements have run.
    pub fn connection(&mut self) -> Result<&Connection> {
        self.sent_fields = 0;
        self.writer.take().map_or(Ok(()), |mut writer| writer.finish())?;
        let connection = Arc::get_mut(&mut self.connection).expect("its thread has ended");
        Ok(connection.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn close(mut self) -> Result<()> {
        self.connection()?;
        let connection = Arc::into_inner(self.connection).expect("its thread has ended");
        connection.into_inner().unwrap_or_else(PoisonError::into_inner).close().map_err(|it| it.1)
    }
}

impl Writer {
    fn finish(&mut self) -> Result<()> {
        let Some((sender, thread)) = self.0.take() else { return Ok(()) };
        drop(sender);
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

fn execute(database: &Connection, sql: &str, fields: &[Field]) -> Result<()> {
    let mut statement = database.prepare_cached(sql)?;
    for (index, &field) in fields.iter().enumerate() {
        // Parameters start out as NULL.
        if field != Field::Null {
            statement.raw_bind_parameter(index + 1, ToSqlOutput::Borrowed(field))?;
        }
    }
    statement.raw_execute().map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_thread_loses_neither_a_record_nor_an_error() {
        let mut database = Database::new(Connection::open_in_memory().unwrap());
        database.run("CREATE TABLE t (n NOT NULL)".into(), vec![]).unwrap();
        let insert = |it: &mut Database, n| it.run("INSERT INTO t VALUES (?)".into(), vec![n]);
        database.is_hurried = true;
        (1..=100).for_each(|n| insert(&mut database, Field::Integer(n)).unwrap());
        let sum =
            database.connection().unwrap().query_row("SELECT sum(n) FROM t", [], |it| it.get(0));
        assert_eq!(sum, Ok(5050));

        insert(&mut database, Field::Null).unwrap();
        assert!((0..100).any(|n| insert(&mut database, Field::Integer(n)).is_err()));
        insert(&mut database, Field::Null).unwrap();
        assert!(database.close().is_err());
    }
}
