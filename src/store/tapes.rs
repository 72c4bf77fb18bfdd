//! Tapes, in chunks. Each attempt's chunks are kept under its lease, so attempts cannot mix.

use doorman_api::Lease;
use serde::de::IgnoredAny;

use super::{Micros, Requester, Store, variant};
use crate::error::Result;

impl Store {
    pub async fn hash_state(&self, lease: &Lease, position: u32) -> Result<Option<String>> {
        self.chunk_column("hash_state", lease, position).await
    }

    pub async fn chunk(&self, lease: &Lease, position: u32) -> Result<Option<String>> {
        self.chunk_column("body", lease, position).await
    }

    /// In one query, so that two tapes fit in a request.
    pub async fn whole_tape(&self, lease: &Lease, last: u32) -> Result<String> {
        let sql =
            "SELECT body FROM tape_chunks WHERE audit_id = ?1 AND lease = ?2 AND position <= ?3 ORDER BY position";
        let chunks =
            self.statement(sql, &[(&lease.audit_id).into(), (&lease.lease).into(), last.into()])?.raw().await?;
        Ok(chunks.into_iter().flatten().collect::<Vec<String>>().concat())
    }

    /// False when the lease is lost or the position holds another chunk. Storing the same chunk again is harmless.
    pub async fn put_chunk(&self, lease: &Lease, position: u32, hash_state: &str, body: &str) -> Result<bool> {
        let sql = "INSERT INTO tape_chunks (audit_id, lease, position, hash_state, body)
                   SELECT id, lease, ?3, ?4, ?5 FROM audits WHERE id = ?1 AND lease = ?2 AND status = 'running'
                   ON CONFLICT DO UPDATE SET hash_state = hash_state WHERE hash_state = excluded.hash_state
                   RETURNING position";
        let values = [(&lease.audit_id).into(), (&lease.lease).into(), position.into(), hash_state.into(), body.into()];
        Ok(self.row::<IgnoredAny>(sql, &values).await?.is_some())
    }

    pub async fn bytes_stored_today(&self, requester: Requester, now: Micros) -> Result<u64> {
        let sql = "SELECT bytes FROM stored_bytes WHERE day = ?1 AND requester = ?2";
        Ok(self.statement(sql, &[now.day().into(), variant(requester)])?.first(Some("bytes")).await?.unwrap_or(0))
    }

    async fn chunk_column(&self, column: &str, lease: &Lease, position: u32) -> Result<Option<String>> {
        let sql = format!("SELECT {column} FROM tape_chunks WHERE audit_id = ?1 AND lease = ?2 AND position = ?3");
        let values = [(&lease.audit_id).into(), (&lease.lease).into(), position.into()];
        Ok(self.statement(&sql, &values)?.first(Some(column)).await?)
    }
}
