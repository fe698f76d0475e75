package broker

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// What this file assumes of the server's file store (server/filestore.go):
//
//   - A stream is a directory with its config in meta.inf and meta.sum, and its messages in msgs/N.blk.
//   - A message is written to the last block, or to a new one numbered next, before anyone hears of it.
//   - To free space or change the config, the server renames a new file over an old one, and syncs
//     neither first. On some file systems, such as XFS, a power cut then leaves the file empty.
//     So each file has a spare: a hard link to its last version that is known to be on disk.
//   - msgs/index.db only speeds up the start, and is rebuilt from the blocks if it is missing.
const (
	blocksDir   = "msgs"
	blockSuffix = ".blk"
	indexFile   = "index.db"
	sparesDir   = "synced" // Ours. It lies in the stream's directory, so as to be deleted with it.
	newSuffix   = ".new"   // Of a spare that is not yet on disk.

	// surveyEvery bounds how long a spare holds the space of a file that was replaced or removed,
	// if that fell within one tick of the clock that stamps directories.
	surveyEvery = 10 * time.Second
)

var configFiles = []string{"meta.inf", "meta.sum"}

// streamFiles knows how much of one stream is on disk.
type streamFiles struct {
	root, dir string

	synced   map[string]fs.FileInfo // By name, each file as it was just before its last sync.
	last     int                    // The number of the last block.
	stamps   [2]time.Time           // When the stream's directory and that of its blocks had last changed.
	surveyed time.Time
}

// sync puts on disk all that was written before the call. As a rule only the last block has grown, if anything has.
func (f *streamFiles) sync(now time.Time) error {
	stamps := [2]time.Time{modified(f.dir), modified(filepath.Join(f.dir, blocksDir))}
	name := blockName(f.last)
	last, _ := os.Stat(original(f.dir, name))
	_, errNext := os.Stat(original(f.dir, blockName(f.last+1)))
	switch {
	case stamps != f.stamps || !os.SameFile(last, f.synced[name]) || errNext == nil || now.Sub(f.surveyed) >= surveyEvery:
		f.stamps, f.surveyed = stamps, now
		return f.survey()
	case last.Size() != f.synced[name].Size():
		f.synced[name] = last
		return unlessGone(syncPath(spare(f.dir, name)))
	}
	return nil
}

// survey looks at every file, syncs those that changed, and brings the spares up to date.
func (f *streamFiles) survey() error {
	blocks, err := listBlocks(filepath.Join(f.dir, blocksDir))
	if err != nil {
		return err
	}
	names := slices.Clone(configFiles)
	for _, f.last = range blocks {
		names = append(names, blockName(f.last))
	}
	if err := os.Mkdir(filepath.Join(f.dir, sparesDir), 0o700); err == nil {
		f.synced = nil // The stream is new, though its name may not be.
	} else if !errors.Is(err, fs.ErrExist) {
		return unlessGone(err)
	}

	// Blocks go in order, so that a power cut leaves no hole between them.
	found := make(map[string]fs.FileInfo, len(names))
	for _, name := range names {
		if info, err := syncFile(f.dir, name, f.synced[name]); err == nil {
			found[name] = info
		} else if unlessGone(err) != nil {
			return err
		}
	}
	before := f.synced
	if f.synced = found; maps.EqualFunc(before, found, os.SameFile) {
		return nil
	}
	if err := pruneSpares(f.dir, found); err != nil {
		return err
	}
	dirs := []string{filepath.Join(f.dir, blocksDir), filepath.Join(f.dir, sparesDir), f.dir}
	for dir := f.dir; before == nil && dir != filepath.Dir(f.root); {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	for _, dir := range dirs {
		// The data folder's parent may be closed to us, but then we did not create the folder.
		if err := unlessGone(syncPath(dir)); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}

// syncFile syncs one of a stream's files unless it is as it was, and returns what it synced.
func syncFile(dir, name string, was fs.FileInfo) (fs.FileInfo, error) {
	info, err := os.Stat(original(dir, name))
	switch {
	case err != nil:
		return nil, err
	case os.SameFile(info, was) && info.Size() == was.Size():
		return info, nil
	case os.SameFile(info, was):
		return info, syncPath(spare(dir, name))
	}
	// Linked first and then reached by the link, as the server may replace the file at any time.
	link := spare(dir, name) + newSuffix
	if err := os.Link(original(dir, name), link); err != nil {
		return nil, err
	}
	if info, err = os.Stat(link); err != nil {
		return nil, err
	}
	if err := syncPath(link); err != nil {
		return nil, err
	}
	return info, os.Rename(link, spare(dir, name))
}

func pruneSpares(dir string, keep map[string]fs.FileInfo) error {
	spares, err := os.ReadDir(filepath.Join(dir, sparesDir))
	for _, entry := range spares {
		if keep[entry.Name()] == nil {
			err = cmp.Or(unlessGone(err), os.Remove(spare(dir, entry.Name())))
		}
	}
	return unlessGone(err)
}

// restoreSpares undoes each replacement that was not known to be on disk when the last server ended. The
// older file has every message that anyone has heard of, and at worst some that had been deleted.
func restoreSpares(dir string) error {
	spares, err := os.ReadDir(filepath.Join(dir, sparesDir))
	if err != nil {
		return unlessGone(err)
	}
	configWhole := !slices.ContainsFunc(configFiles, func(name string) bool { return isTorn(original(dir, name)) })
	for _, entry := range spares {
		if configWhole && slices.Contains(configFiles, entry.Name()) {
			continue // The two must match, and their spares may be one change apart.
		}
		from, to := spare(dir, entry.Name()), original(dir, entry.Name())
		kept, errKept := os.Stat(from)
		current, errCurrent := os.Stat(to)
		if err := cmp.Or(errKept, errCurrent); unlessGone(err) != nil {
			return err
		} else if err != nil || os.SameFile(kept, current) {
			continue
		}
		if err := unlessGone(os.Remove(filepath.Join(dir, blocksDir, indexFile))); err != nil {
			return err
		}
		if err := os.Rename(from, to); err != nil {
			return err
		}
		if err := syncPath(filepath.Dir(to)); err != nil {
			return err
		}
	}
	return dropSpares(dir)
}

// isTorn reports whether a text file is empty or holds zeros, as one does whose data never reached the disk.
func isTorn(path string) bool {
	text, _ := os.ReadFile(path)
	return len(text) == 0 || slices.Contains(text, 0)
}

func dropSpares(dir string) error {
	if err := os.RemoveAll(filepath.Join(dir, sparesDir)); err != nil {
		return err
	}
	return syncPath(dir)
}

// original returns the path of a stream's file, and spare that of its spare.
func original(dir, name string) string {
	if strings.HasSuffix(name, blockSuffix) {
		return filepath.Join(dir, blocksDir, name)
	}
	return filepath.Join(dir, name)
}

func spare(dir, name string) string { return filepath.Join(dir, sparesDir, name) }

func blockName(number int) string { return strconv.Itoa(number) + blockSuffix }

// listBlocks returns the numbers of the blocks in a directory, in order.
func listBlocks(dir string) ([]int, error) {
	entries, err := os.ReadDir(dir)
	var numbers []int
	for _, entry := range entries {
		if number, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), blockSuffix)); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, unlessGone(err)
}

// modified returns the zero time for what cannot be seen.
func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return syncOpened(file)
}

// syncOpened is a variable so that tests can see what a power cut would spare.
var syncOpened = (*os.File).Sync
