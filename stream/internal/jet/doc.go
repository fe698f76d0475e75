// Package jet holds what the input, the checkpoints and the events need of JetStream: calls that are retried,
// errors told apart, lookups that only a stream's leader may answer, and the pacing of bulk data.
package jet
