package schedule

// MinWorkers is the number of workers, and of keys in memory, that a Scheduler has room for
// whatever its Memory. With fewer, one slow key would hold up all the rest.
const MinWorkers = 2

// fewKeys is the number of keys up to which each keeps what only saves time: the
// memory of an empty backlog, and the snapshot that its assessment needs.
const fewKeys = 8

// maxWorkers leaves half of the memory to keys, which would otherwise be evicted after every time slice.
func (s *Scheduler) maxWorkers() int {
	fit := s.cfg.Memory / 2 / max(s.cfg.WorkerMemory, 1)
	return int(max(MinWorkers, min(fit, int64(s.cores+extraWorkers))))
}

// weigh updates the memory held by a key that has just been used.
func (s *Scheduler) weigh(e *Entry) {
	e.leave(residentKind)
	bytes := e.key.Bytes()
	s.residentBytes, e.bytes = s.residentBytes+bytes-e.bytes, bytes
	if bytes > 0 {
		e.evicted = false
		s.resident.push(e)
	}
}

// makeRoom evicts the least recently used keys until the rest fit beside the workers.
// What all keys hold wherever they are takes up to three quarters of the memory.
func (s *Scheduler) makeRoom() {
	room := s.cfg.Memory - min(int64(s.keys)*s.cfg.KeyMemory, s.cfg.Memory/4*3)
	for s.residentBytes+int64(len(s.workers))*s.cfg.WorkerMemory > room && s.resident.len > MinWorkers && s.life.Err() == nil {
		e := s.resident.take(anyEntry)
		if e == nil {
			return
		}
		s.residentBytes -= e.bytes
		e.bytes, e.assess, e.evicted, e.busy = 0, nil, true, true
		s.unlocked(e, func() error { return e.key.Evict(s.life) })
		e.busy = false
	}
}
