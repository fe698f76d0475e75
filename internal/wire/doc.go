// Package wire defines what is published about a posterior: its state, the
// monitor's report and the flags. The same values become JSON answers and metrics.
//
// Users know these types by their aliases in package monitor. They are defined
// here so that package model can use them without linking Prometheus.
package wire
