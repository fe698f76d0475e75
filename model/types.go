package model

import (
	"example.com/gibbs/internal/concentration"
	"example.com/gibbs/internal/wire"
)

// The types that answers share with package monitor, which describes them.
type (
	// A Number is a float64 that may be undefined, and is then null in JSON.
	Number = wire.Number
	// A KeyState is the summary of one key's posterior.
	KeyState = wire.KeyState
	// A ModelState is what a model exports as metrics.
	ModelState = wire.ModelState
	// Parameters holds the summary of each parameter.
	Parameters = wire.Parameters
	// A Change says when a key's rows last changed.
	Change = wire.Change
	// A ScoredRow is the row that a surprise event is about.
	ScoredRow = wire.ScoredRow
	// A Law describes the distribution of the rows in a simulation.
	Law = concentration.Law
)
