// Package model keeps a named model's posteriors by key: it decides which rows
// count, learns them on every core, and answers questions. It knows nothing of NATS.
//
// A [Spec] describes the model, and [New] starts its [Set]. The caller then:
//
//  1. gives it rows, as JSON or as numbers, with [Set.Ingest] or [Set.Offer];
//  2. asks with [Ask] or [Set.Answer], and hands the Set to package monitor for metrics;
//  3. calls [Set.Flush] if an answer must cover every row, since otherwise it may be a moment late;
//  4. to survive a restart, starts it in package folder, or else stores what [Set.Cut] yields and resumes [WithStorage];
//  5. calls [Set.Close].
//
// A key's result depends only on the spec and on that key's rows in order: never on
// batching, timing, reads, restarts, the memory budget or the number of cores.
package model
