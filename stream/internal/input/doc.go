// Package input finds the stream that holds a model's rows, reads each of its messages once and in
// order from a position, and purges what nobody needs. It knows nothing of leases or checkpoints.
package input
