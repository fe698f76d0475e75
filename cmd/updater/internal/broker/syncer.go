package broker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

// A syncer puts the server's streams on disk, in rounds that all who wait share (group commit).
type syncer struct {
	root string // The data folder.

	// Only the round under way touches these.
	streams map[string]*streamFiles // By name.
	failed  error

	wanted chan struct{} // Holds a token if someone waits for the next round.
	ended  chan struct{}

	mu   sync.Mutex
	next *round
}

type round struct {
	done chan struct{}
	err  error
}

func streamsDir(root string) string { return filepath.Join(root, storeDir, "$G", "streams") }

// canShareSyncs reports whether a syncer can work in the folder. It needs hard links, and
// to hold open a file that the server replaces, which Windows forbids.
func canShareSyncs(root string) bool {
	probe := filepath.Join(root, "lock-link")
	_ = os.Remove(probe)
	defer os.Remove(probe)
	return runtime.GOOS != "windows" && os.Link(filepath.Join(root, "lock"), probe) == nil
}

func startSyncer(root string) *syncer {
	s := &syncer{root: root, wanted: make(chan struct{}, 1), ended: make(chan struct{}), next: &round{done: make(chan struct{})}}
	go s.run()
	return s
}

// wait returns once all that the server wrote before the call is on disk.
func (s *syncer) wait() error {
	s.mu.Lock()
	r := s.next
	s.mu.Unlock()
	offer(s.wanted, struct{}{})
	<-r.done
	return r.err
}

// run fails every round after one that failed: the system may then have dropped
// the data, and would report the next sync as a success.
func (s *syncer) run() {
	defer close(s.ended)
	for range s.wanted {
		s.mu.Lock()
		r := s.next
		s.next = &round{done: make(chan struct{})}
		s.mu.Unlock()
		if s.failed == nil {
			s.failed = s.syncStreams(time.Now())
		}
		r.err = s.failed
		close(r.done)
	}
}

func (s *syncer) syncStreams(now time.Time) error {
	dir := streamsDir(s.root)
	names, err := listStreams(dir)
	if err != nil {
		return err
	}
	streams := make(map[string]*streamFiles, len(names))
	for _, name := range names {
		files := s.streams[name]
		if files == nil {
			files = &streamFiles{root: s.root, dir: filepath.Join(dir, name)}
		}
		if err := files.sync(now); err != nil {
			return err
		}
		streams[name] = files
	}
	s.streams = streams
	return nil
}

// close syncs once more, and then needs the spares no longer. Call it once the server has stopped, and nobody waits.
func (s *syncer) close() error {
	close(s.wanted)
	<-s.ended
	if s.failed != nil {
		return s.failed
	}
	if err := s.syncStreams(time.Now().Add(surveyEvery)); err != nil {
		return err
	}
	return eachStream(s.root, dropSpares)
}

// listStreams leaves out those being deleted, which the server has renamed to begin with a dot.
func listStreams(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, unlessGone(err)
}

func eachStream(root string, do func(dir string) error) error {
	names, err := listStreams(streamsDir(root))
	for _, name := range names {
		err = errors.Join(err, do(filepath.Join(streamsDir(root), name)))
	}
	return err
}

// unlessGone forgives a missing file. The server removes only what was purged or deleted.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
