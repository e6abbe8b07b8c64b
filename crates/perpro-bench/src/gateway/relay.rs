//! The least that a gateway with a ledger can add: it copies bytes both ways, and syncs a page before each reply.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
};

use anyhow::Result;

use crate::bench::Bench;

/// Serves one connection at a time, until the benchmark ends.
pub fn serve(bench: &Bench, upstream: SocketAddr) -> Result<SocketAddr> {
    let (listener, ledger) = (TcpListener::bind("127.0.0.1:0")?, File::create(bench.folder()?.join("ledger"))?);
    let address = listener.local_addr()?;
    thread::spawn(move || listener.incoming().try_for_each(|client| relay(client?, upstream, &ledger)));
    Ok(address)
}

/// On loopback, a small message arrives in one piece.
fn relay(mut client: TcpStream, upstream: SocketAddr, mut ledger: &File) -> io::Result<()> {
    let (mut upstream, mut page) = (TcpStream::connect(upstream)?, [0; 4096]);
    while let length @ 1.. = client.read(&mut page)? {
        upstream.write_all(page.split_at(length).0)?;
        let length = upstream.read(&mut page)?;
        ledger.rewind()?;
        ledger.write_all(&page)?;
        ledger.sync_all()?;
        client.write_all(page.split_at(length).0)?;
    }
    Ok(())
}
