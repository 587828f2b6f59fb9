//! Pipelines, their shaders, and the code that was kept.

use rusqlite::{Connection, Result, params};

use super::Schema;
use crate::store::read::{all, broken};
use crate::store::write::inserter;
use crate::{Pipeline, Pipelines, Shader};

pub(super) const PIPELINES: Schema = Schema {
    name: "pipelines",
    columns: "
  key INTEGER PRIMARY KEY,      -- a hash of its name and shaders
  name TEXT NOT NULL
",
};

pub(super) const SHADERS: Schema = Schema {
    name: "shaders",
    columns: "
  pipeline INTEGER NOT NULL REFERENCES pipelines,
  stage TEXT NOT NULL,          -- vert, frag, comp and so on
  entry TEXT NOT NULL,
  hash INTEGER NOT NULL
",
};

pub(super) const CODE: Schema = Schema {
    name: "shader_code",
    columns: "
  hash INTEGER PRIMARY KEY,
  code BLOB NOT NULL            -- SPIR-V or source text, only under --keep-shaders
",
};

pub(in crate::store) fn write(database: &Connection, pipelines: &Pipelines) -> Result<()> {
    let mut insert = inserter(database, PIPELINES.name, 2)?;
    let mut insert_shader = inserter(database, SHADERS.name, 4)?;
    for Pipeline { key, name, shaders } in pipelines.by_key.values() {
        insert.execute(params![key.cast_signed(), name])?;
        for Shader { stage, entry, hash } in shaders {
            insert_shader.execute(params![key.cast_signed(), stage, entry, hash.cast_signed()])?;
        }
    }
    let mut insert = inserter(database, CODE.name, 2)?;
    for (hash, code) in &pipelines.code {
        insert.execute(params![hash.cast_signed(), &code[..]])?;
    }
    Ok(())
}

pub(in crate::store) fn read(database: &Connection) -> Result<Pipelines> {
    let hash = |record: &rusqlite::Row, column: usize| record.get(column).map(i64::cast_unsigned);
    let mut found = Pipelines::default();
    all(database, "SELECT * FROM pipelines", |record| {
        let (key, name) = (hash(record, 0)?, record.get(1)?);
        Ok(found.by_key.insert(key, Pipeline { key, name, shaders: Vec::new() }))
    })?;
    all(database, "SELECT * FROM shaders", |record| {
        let shader =
            Shader { stage: record.get(1)?, entry: record.get(2)?, hash: hash(record, 3)? };
        let pipeline = found.by_key.get_mut(&hash(record, 0)?);
        pipeline.ok_or_else(|| broken(0, "a reference leads nowhere"))?.shaders.push(shader);
        Ok(())
    })?;
    all(database, "SELECT * FROM shader_code", |record| {
        Ok(found.code.insert(hash(record, 0)?, record.get::<_, Vec<u8>>(1)?.into()))
    })?;
    Ok(found)
}
