//! Runs statements. They are written for Postgres, and every value in them is a bound argument.
//!
//! A list travels as one JSON argument, so a statement is prepared once however many rows it carries. It is
//! matched with `= ANY(ARRAY(…))`, never joined: on stale statistics Postgres would make a join quadratic.

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::pool::PoolConnection;
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe, Row as _, Transaction, ValueRef};

use super::Result;
use crate::history::names::storable_text;

const SQLITE_WORDS: [(&str, &str); 5] = [
    ("= ANY(ARRAY(", "IN (SELECT * FROM ("),
    ("jsonb_array_elements_text", "json_each"),
    ("jsonb_array_elements", "json_each"),
    ("::jsonb", ""),
    ("strpos", "instr"),
];

/// Keeps the memory of one statement small, here and in the database.
pub const ROWS_PER_STATEMENT: usize = 500;

macro_rules! args {
    ($($value:expr),* $(,)?) => { vec![$(serde_json::json!($value)),*] };
}
pub(super) use args;

pub struct Table {
    pub name: &'static str,
    /// The names and SQL types, in the order of the fields of its row type.
    pub columns: &'static [(&'static str, &'static str)],
    pub key: &'static str,
}

impl Table {
    pub fn select(&self) -> String {
        format!("SELECT {} FROM {} t", self.columns.iter().map(|(name, _)| format!("t.{name}")).join(", "), self.name)
    }

    /// The clause under which a new row replaces the one with its key.
    pub fn replacing(&self) -> String {
        let others = self.columns.iter().filter(|(name, _)| !self.key.split(", ").contains(name));
        let assignments = others.map(|(name, _)| format!("{name} = excluded.{name}")).join(", ");
        format!("ON CONFLICT ({}) DO UPDATE SET {assignments}", self.key)
    }
}

pub trait Row: Serialize + DeserializeOwned + Send + Sync {
    const TABLE: Table;
}

/// The conditions of a statement that depends on a filter.
#[derive(Default)]
pub struct Conditions {
    clauses: Vec<String>,
    pub args: Vec<Value>,
}

impl Conditions {
    /// Adds a clause in which `?` stands for the value, if there is one.
    pub fn and(&mut self, clause: &str, value: Option<impl Serialize>) -> &mut Self {
        if let Some(value) = value {
            self.args.push(serde_json::json!(value));
            self.clauses.push(clause.replace('?', &format!("${}", self.args.len())));
        }
        self
    }

    pub fn clause(&self) -> String {
        if self.clauses.is_empty() { String::new() } else { format!("WHERE {}", self.clauses.join(" AND ")) }
    }
}

enum Link {
    Plain(PoolConnection<Any>),
    Transaction(Transaction<'static, Any>),
}

/// A connection, or a transaction that is rolled back unless it is committed.
pub struct Session {
    link: Link,
    postgres: bool,
}

impl Session {
    pub(super) fn plain(connection: PoolConnection<Any>, postgres: bool) -> Self {
        Self { link: Link::Plain(connection), postgres }
    }

    pub(super) fn transaction(transaction: Transaction<'static, Any>, postgres: bool) -> Self {
        Self { link: Link::Transaction(transaction), postgres }
    }

    pub(super) async fn commit(self) -> Result<()> {
        match self.link {
            Link::Plain(_) => Ok(()),
            Link::Transaction(transaction) => Ok(transaction.commit().await?),
        }
    }

    pub(super) async fn run(&mut self, sql: &str, args: Vec<Value>) -> Result<u64> {
        Ok(self.query(sql, args).execute(self.connection()).await?.rows_affected())
    }

    /// Reads each row, by position, into a tuple or a struct.
    pub(super) async fn fetch<T: DeserializeOwned>(&mut self, sql: &str, args: Vec<Value>) -> Result<Vec<T>> {
        let rows = self.query(sql, args).fetch_all(self.connection()).await?;
        rows.into_iter().map(|row| Ok(serde_json::from_value(cells(&row)?)?)).collect()
    }

    /// `rest` follows `SELECT … FROM table t`.
    pub(super) async fn select<R: Row>(&mut self, rest: &str, args: Vec<Value>) -> Result<Vec<R>> {
        self.fetch(&format!("{} {rest}", R::TABLE.select()), args).await
    }

    pub(super) async fn insert<R: Row>(&mut self, rows: &[R]) -> Result<()> {
        self.write(&R::TABLE, rows, "").await
    }

    pub(super) async fn insert_missing<R: Row>(&mut self, rows: &[R]) -> Result<()> {
        self.write(&R::TABLE, rows, "ON CONFLICT DO NOTHING").await
    }

    pub(super) async fn upsert<R: Row>(&mut self, rows: &[R]) -> Result<()> {
        self.write(&R::TABLE, rows, &R::TABLE.replacing()).await
    }

    pub(super) async fn write(&mut self, table: &Table, rows: &[impl Serialize], on_conflict: &str) -> Result<()> {
        for rows in rows.chunks(ROWS_PER_STATEMENT) {
            let sql = format!(
                "INSERT INTO {} ({}) SELECT {} FROM jsonb_array_elements($1::jsonb) WHERE true {on_conflict}",
                table.name,
                table.columns.iter().map(|(name, _)| name).join(", "),
                table.columns.iter().map(|(name, kind)| format!("CAST(value ->> '{name}' AS {kind})")).join(", "),
            );
            self.run(&sql, vec![serde_json::to_string(rows)?.into()]).await?;
        }
        Ok(())
    }

    fn query(&self, sql: &str, args: Vec<Value>) -> Query<'static, Any, AnyArguments> {
        let words = SQLITE_WORDS.iter().filter(|_| !self.postgres);
        let sql = words.fold(sql.to_owned(), |sql, (postgres, sqlite)| sql.replace(postgres, sqlite));
        args.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, arg| match arg {
            Value::Number(number) => query.bind(number.as_i64()),
            Value::String(text) if text.contains('\0') => query.bind(storable_text(&text)),
            Value::String(text) => query.bind(text),
            list => query.bind(list.to_string()),
        })
    }

    fn connection(&mut self) -> &mut AnyConnection {
        match &mut self.link {
            Link::Plain(connection) => connection,
            Link::Transaction(transaction) => transaction,
        }
    }
}

fn cells(row: &AnyRow) -> sqlx::Result<Value> {
    let cell = |index| {
        let raw = row.try_get_raw(index)?;
        if raw.is_null() {
            Ok(Value::Null)
        } else if raw.type_info().kind().is_integer() {
            row.try_get_unchecked::<i64, _>(index).map(Value::from)
        } else {
            row.try_get::<String, _>(index).map(Value::from)
        }
    };
    (0..row.len()).map(cell).collect()
}
