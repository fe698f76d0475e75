// Package checkpoint keeps what lasts of a partition: its head, which is both lease and commit
// record, and the blobs that its manifests name. Its caller decides when to claim and to commit.
// docs/storage.md gives the protocol and the format.
package checkpoint
