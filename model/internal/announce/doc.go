// Package announce keeps a ledger of what has been said about each key of a model, and delivers
// events to a log. It knows nothing of posteriors or of NATS.
//
// There are two sorts of event. A watch, a flag and a verdict have a state, which is announced when it
// differs from the ledger's. If a storm holds such an event back, the ledger still differs at the
// next review, so the latest state is never lost. A change and a surprise are occurrences, each found at one row.
//
// A checkpoint saves the ledger, the events not yet delivered, and a bookmark in the log. After a crash, the
// log beyond the bookmark says what was announced since. The input is then replayed, so keys pass
// through older states again. Each is silent until it has reached the row of its last event.
package announce
