//! The scoped connections, on each database.

/// Runs each `async fn(Shop)` with both libraries, on each database.
macro_rules! with_both {
    ($($test:ident),* $(,)?) => {
        mod both {
            $(async fn $test(db: perpro::db::testing::TestDatabase) {
                for library in [crate::shop::Library::Sqlx, crate::shop::Library::SeaOrm] {
                    println!("With {library:?}");
                    super::$test(crate::shop::Shop::new(&db, library).await).await;
                }
            })*
            perpro_db::suite!($($test),*);
        }
    };
}

mod endings;
mod entities;
mod own;
mod queries;
mod savepoints;
mod statements;
