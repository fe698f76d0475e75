package stream

import "example.com/gibbs/model"

// A replay follows a partition's new owner until its row counts have caught up with
// those of the owner before. The counts resume from a checkpoint, so after a crash
// they start a little lower. Prometheus would take that dip for a restart from zero,
// and so report the whole count as new rows.
type replay struct {
	horizon uint64 // A sequence past which no earlier owner read; 0 until it is known.
	target  int64  // The observations up to the horizon; 0 until it is reached.
	done    bool
}

// over reports whether the replay has ended, given the sequence last read and the
// stream's last sequence, which is 0 until the stream has been opened.
func (p *replay) over(read, last uint64, stats model.Stats) bool {
	if p.horizon == 0 {
		p.horizon = last
	}
	switch {
	case p.done:
		return true
	case read < p.horizon, read > 0 && p.horizon == 0:
		return false
	case p.target == 0:
		p.target = stats.Observations + stats.QueuedRows
	}
	p.done = stats.QueuedRows == 0 || stats.Observations >= p.target
	return p.done
}
