//! The host's own connections, as sqlx and SeaORM give them.

mod lent;
pub(crate) mod literals;
mod participant;
mod session;
mod source;
mod statements;
mod worker;

use perpro_db::Value;
use perpro_sql::Query;

pub use lent::Lent;
pub(crate) use session::Executed;
pub(crate) use source::Source;
pub(crate) use statements::Statements;

/// An open transaction of one library's.
pub trait Transaction: Send + Sized {
    /// The values of a statement's own parameters.
    type Arguments: Send;
    type Row: Send;
    /// What a write reports.
    type Done: Send;
    type Error: Send;

    fn arguments(values: Vec<Value>) -> Self::Arguments;

    fn send(
        &mut self,
        query: &Query,
        arguments: &mut Self::Arguments,
        step: Step,
    ) -> impl Future<Output = Result<Sent<Self>, Self::Error>> + Send;

    /// The last fields of a row, up to `count`.
    fn values(row: &Self::Row, count: usize) -> Result<Vec<Value>, Self::Error>;

    /// How many rows a write matched, and the id that it generated.
    fn changes(done: &Self::Done) -> (u64, Option<u64>);

    /// Runs SQL that has no parameters and no result.
    fn script(&mut self, sql: String) -> impl Future<Output = Result<(), Self::Error>> + Send;

    fn commit(self) -> impl Future<Output = Result<(), Self::Error>> + Send;

    fn rollback(self) -> impl Future<Output = ()> + Send;

    /// The library's error as Perpro's.
    fn classify(error: &Self::Error) -> perpro_db::Error;

    /// Perpro's refusal as the library's error.
    fn refused(message: String) -> Self::Error;
}

type Sent<T> = (Vec<<T as Transaction>::Row>, <T as Transaction>::Done);

/// What is wanted of one query.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    FirstRow,
    AllRows,
    /// Its rows, and what it changed.
    Change,
}
