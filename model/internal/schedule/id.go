package schedule

// ID returns the id that the entry was made with.
func (e *Entry) ID() uint64 { return e.id }
