//! Reads and writes rows of the ledger and its head.

use std::{array, ops::RangeInclusive, sync::LazyLock};

use perpro_db::{Database, Dialect, Field, Limit, Rows, Transaction, Value, Write};
use perpro_ledger::{Row, StoredHead};

use crate::Result;

pub(crate) const SELECT: &str = "SELECT seq, time, begun, header, personal, digest, mac FROM perpro_ledger";
pub(crate) const SELECT_RANGE: &str = "SELECT seq, time, begun, header, personal, digest, mac FROM perpro_ledger \
    WHERE seq BETWEEN $1 AND $2 ORDER BY seq";
pub(crate) const SELECT_HEAD: &str = "SELECT size, peaks, state, mac FROM perpro_head WHERE id = 1";

/// How many positions are read at a time.
const PAGE: u64 = 512;
const PAGE_BYTES: usize = 4 << 20;

/// Reads the rows in a range of positions, a page at a time.
pub(crate) struct Scan {
    next: u64,
    last: u64,
}

/// Where a read runs. What a transaction has changed can be read only in it.
pub(crate) trait Source: Send {
    fn read(&mut self, sql: &str, values: &[Value], limit: Limit) -> impl Future<Output = Result<Rows>> + Send;

    fn rows(&mut self, sql: &str, values: &[Value]) -> impl Future<Output = Result<Rows>> + Send {
        self.read(sql, values, Limit::NONE)
    }

    /// The one number that a statement gives, unless that is NULL.
    fn number(&mut self, sql: &str, values: &[Value]) -> impl Future<Output = Result<Option<u64>>> + Send {
        async { Ok(self.rows(sql, values).await?.first().and_then(|row| row.get(0).ok())) }
    }
}

impl Scan {
    pub fn new(range: RangeInclusive<u64>) -> Self {
        Self { next: *range.start(), last: (*range.end()).min(i64::MAX.unsigned_abs()) }
    }

    /// The next page, which [`rows`] reads.
    pub async fn page(&mut self, source: &mut impl Source) -> Result<Option<Rows>> {
        // SQLite answers without ever waiting, and a long scan must not keep its thread from other tasks.
        tokio::task::yield_now().await;
        while self.next <= self.last {
            let end = self.last.min(self.next + PAGE - 1);
            let range = [int(self.next), int(end)];
            let mut page = source.read(SELECT_RANGE, &range, Limit { bytes: PAGE_BYTES, ..Limit::NONE }).await?;
            if page.is_empty() && page.truncated {
                page = source.read(SELECT_RANGE, &range, Limit::rows(1)).await?;
            }
            let last = rows(&page).last().map(|row| row.seq.clamp(self.next, end));
            if let Some(last) = last {
                self.next = if page.truncated { last } else { end } + 1;
                return Ok(Some(page));
            }
            let after = source.number("SELECT min(seq) FROM perpro_ledger WHERE seq > $1", &[int(end)]).await?;
            self.next = after.unwrap_or(u64::MAX);
        }
        Ok(None)
    }
}

/// The rows that [`SELECT`] gave.
pub(crate) fn rows(page: &Rows) -> impl DoubleEndedIterator<Item = Row<&[u8]>> {
    page.iter()
        .map(|found| row(&array::from_fn::<_, 7, _>(|at| found.values().get(at).map_or(Field::Other, Field::from))))
}

/// One row that [`SELECT`] gave. A value of the wrong type is read as one that cannot verify.
pub(crate) fn row<'a>(fields: &[Field<'a>]) -> Row<&'a [u8]> {
    let &[seq, time, begun, header, personal, digest, mac] = fields else { return Row::default() };
    let position = |field: Field<'_>| field.as_i64().and_then(|number| number.try_into().ok()).unwrap_or(0);
    let bytes = |field: Field<'a>| field.as_bytes().unwrap_or_default();
    Row {
        seq: position(seq),
        time: time.as_i64().unwrap_or(i64::MIN),
        begun: (begun != Field::Null).then(|| position(begun)),
        header: bytes(header),
        personal: (personal != Field::Null).then(|| bytes(personal)),
        digest: bytes(digest),
        mac: bytes(mac),
    }
}

/// The head that [`SELECT_HEAD`] gave. Before the first entry it is the default.
pub(crate) fn head(found: &Rows) -> Option<StoredHead> {
    let row = found.first()?;
    let bytes = |column| row.get(column).unwrap_or_default();
    Some(StoredHead { size: row.get(0).unwrap_or(u64::MAX), peaks: bytes(1), state: bytes(2), mac: bytes(3) })
}

pub(crate) fn write_head(head: StoredHead) -> Write {
    let sql = "UPDATE perpro_head SET size = $1, peaks = $2, state = $3, mac = $4 WHERE id = 1";
    (sql, vec![vec![int(head.size), head.peaks.into(), head.state.into(), head.mac.into()]])
}

pub(crate) fn write_rows(dialect: Dialect, rows: Vec<Row>) -> impl Iterator<Item = Write> {
    /// A statement costs a server far more than a row does. A few sizes keep them all prepared.
    static INSERTS: LazyLock<[(usize, String); 4]> = LazyLock::new(|| {
        let row = |row: usize| format!("({})", parameters(row * 7 + 1..=row * 7 + 7));
        let values = |count| (0..count).map(row).collect::<Vec<_>>().join(", ");
        [64, 16, 4, 1].map(|count| (count, format!("INSERT INTO perpro_ledger VALUES {}", values(count))))
    });
    let most = if dialect == Dialect::Sqlite { 1 } else { usize::MAX };
    let mut rows = rows.into_iter().map(|Row { seq, time, begun, header, personal, digest, mac }| {
        [int(seq), time.into(), begun.map(int).into(), header.into(), personal.into(), digest.into(), mac.into()]
    });
    INSERTS.iter().filter(move |(count, _)| *count <= most).filter_map(move |(count, sql)| {
        let values: Vec<_> = (0..rows.len() / count).map(|_| rows.by_ref().take(*count).flatten().collect()).collect();
        (!values.is_empty()).then_some((sql.as_str(), values))
    })
}

/// `$1, $2` and so on.
pub(crate) fn parameters(numbers: RangeInclusive<usize>) -> String {
    numbers.map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

pub(crate) fn int(number: u64) -> Value {
    Value::Integer(number.try_into().unwrap_or(i64::MAX))
}

impl Source for &Database {
    async fn read(&mut self, sql: &str, values: &[Value], limit: Limit) -> Result<Rows> {
        Ok(self.query_up_to(sql, values, limit).await?)
    }
}

impl Source for Transaction {
    async fn read(&mut self, sql: &str, values: &[Value], limit: Limit) -> Result<Rows> {
        Ok(self.query_up_to(sql, values, limit).await?)
    }
}
