// Package monitor says how concentrated a Gibbs posterior provably is.
package monitor
