package broker

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// storeDir is where in the folder the server keeps its streams.
const storeDir = "jetstream"

// ErrLocked means that a live process holds the data folder.
var ErrLocked = errors.New("in use by another updater")

// A Folder is a data folder that this process holds alone. The operating system
// frees it when the process ends, however it ends.
type Folder struct {
	// Name is the same for every process that holds this folder, and differs
	// for a copy of it at another path or on another host.
	Name string

	path string
	lock *flock.Flock
}

// Lock takes the folder at path, creating it if need be.
func Lock(path string) (*Folder, error) {
	f, err := lock(path)
	if err != nil {
		return nil, fmt.Errorf("data folder %s: %w", path, err)
	}
	return f, nil
}

func lock(path string) (*Folder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	f := &Folder{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	if held, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !held {
		return nil, ErrLocked
	}
	if err := f.open(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Folder) open() (err error) {
	if err := checkAccess(filepath.Join(f.path, storeDir)); err != nil {
		return err
	}
	if f.Name, err = name(f.path); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(f.path, urlFile))
}

func name(path string) (string, error) {
	file := filepath.Join(path, "id")
	id, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		id = []byte(rand.Text())
		err = os.WriteFile(file, id, 0o600)
	}
	if err != nil {
		return "", err
	}
	host, err := os.Hostname()
	sum := sha256.Sum256(append(id, path...))
	return fmt.Sprintf("%s-%x", host, sum[:5]), err
}

// Scratch returns an empty directory for files that need not outlive the process.
func (f *Folder) Scratch() (string, error) {
	dir := filepath.Join(f.path, "updater-scratch")
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o700)
}

// Close frees the folder. What root wrote in another user's folder is first given to that user.
func (f *Folder) Close() error { return errors.Join(giveBack(f.path), f.lock.Unlock()) }

// HasStore reports whether an embedded server has kept data in the folder at path.
func HasStore(path string) bool {
	_, err := os.Stat(filepath.Join(path, storeDir))
	return err == nil
}

// URL returns the address of the embedded server that the holder of the folder at path runs.
func URL(path string) (string, error) {
	url, err := os.ReadFile(filepath.Join(path, urlFile))
	return string(url), err
}
