//! What the fuzz targets check. The workspace's tests run the same code on mutations of the seeds.

pub mod config;
pub mod message;
pub mod parsers;
pub mod statement;
