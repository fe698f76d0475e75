// Package schedule decides which key of a model is worked on next, and within what time and memory.
// It knows nothing of posteriors: it reaches a key only through the interface [Key].
//
// Rows wait in their key's backlog. Workers take the keys in turn, each for one time slice,
// in which a key learns rows, refreshes its published answer, or has that answer assessed.
//
// One slow key must not hold up the rest. It could do so in five ways, and each has a file:
//
//   - It keeps a worker. Extra workers start while all are stuck (worker.go).
//   - Its refreshes use up a CPU budget. Work of each order of magnitude has its own (budget.go).
//   - Its backlog fills the memory for rows. It overflows into pages on disk (overflow.go).
//   - It is in mid-step when a checkpoint needs it. A standby copy of its state is saved (checkpoint.go).
//   - It is in mid-step at shutdown. [Scheduler.Wait] gives up on it.
//
// Many keys must cost little each. Those out of memory keep their rows packed until there are enough to be
// worth loading the key for (backlog.go, pile.go), and their small states are saved in bundles (bundle.go).
//
// One mutex guards a Scheduler and all its entries. Unexported methods need it unless they say
// otherwise, and it is released around every call of a Key, a [PageStore] or a save function.
package schedule
